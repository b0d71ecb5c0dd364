import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from robot import LATCHED, image_message, tf, values_of
from sensor_msgs.msg import Image, LaserScan, PointCloud2
from worlds import lens

from adaptive_depth_ros import Camera
from adaptive_depth_ros.cameras import camera_values
from adaptive_depth_ros.errors import SettingsError
from adaptive_depth_ros.geometry.poses import pose_values
from adaptive_depth_ros.messages.clouds import decode_cloud
from adaptive_depth_ros.messages.depth_images import decode_depth
from adaptive_depth_ros.pretraining.rendering.frames import render
from references.approaches import add_box_and_pole, approach
from references.covers import covered


def test_cameras_take_turns_each_under_its_own_settings(robot, photo, estimator):
    own = {
        "front.image_topic": "front/image",
        "front.domain": "base",
        "rear.image_topic": "rear/image",
        "rear.method": "dorn",
        "rear.mask": "0,0.8 1,0.8 1,1 0,1",
        "rear.frame_id": "rear_optical",
    }
    robot.start(cameras="front, rear", hfov=41, device="cpu", threads=1, **own)
    robot.pace(30)
    front, rear = (robot.listen(Image, f"{name}/depth/image") for name in ("front", "rear"))
    states = [robot.listen(DiagnosticArray, f"{name}/depth/state") for name in ("front", "rear")]
    robot.show("front/image", image_message(photo.image))
    robot.show("rear/image", image_message(photo.image[:, ::-1]))
    robot.until(lambda: front and rear)
    counts = len(front), len(rear)
    robot.next("front/depth/image", 15)
    assert abs((len(front) - counts[0]) - (len(rear) - counts[1])) <= 4

    estimator.change(domain="base")
    expected = estimator(photo.image, Camera.from_hfov(741, 500, 41)).metres
    estimator.change(domain="")
    np.testing.assert_allclose(decode_depth(front[-1]), expected, rtol=0.02)
    hidden = np.isnan(decode_depth(rear[-1]))
    assert (hidden[:399].any(), hidden[401:].all()) == (False, True)
    assert [heard[-1].header.frame_id for heard in (front, rear)] == [
        "front_optical",
        "rear_optical",
    ]
    assert ["updates" in values_of(heard[-1]) for heard in states] == [False, True]
    assert robot.set("depth", **{"front.domain": "indoor"}).successful
    robot.until(lambda: values_of(robot.next("front/depth/state"))["domain"] == "indoor")
    refused = robot.set("depth", **{"front.domain": "driving", "rear.domain": "missing"})
    assert "no domain 'missing'" in refused.reason
    assert values_of(robot.next("front/depth/state", 5))["domain"] == "indoor"
    for changes, name in (
        ({"domain": "base"}, "base"),
        ({"rear.domain": "driving", "rear.scan_range": 9}, "driving"),
        ({"rear.domain": "indoor", "rear.scan_range": 9.5}, "indoor"),
    ):
        assert robot.set("depth", **changes).successful
        robot.until(lambda n=name: values_of(robot.next("rear/depth/state"))["domain"] == n)
    for name, reason in (
        ("side.quality", "does not list 'side'"),
        ("rear.qualty", "did you mean 'quality'"),
        ("rear.info_topic", "unconfigured"),
    ):
        assert reason in robot.set("depth", **{name: "fast"}).reason
    del robot.showing["rear/image"]
    robot.until(
        lambda: (
            {
                m.status[0].name.rpartition(" ")[2]
                for m in robot.heard["/diagnostics"][-2:]
                if m.status[0].level == DiagnosticStatus.ERROR
            }
            == {"rear"}
        )
    )
    robot.next("front/depth/image")


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"cameras": "a,a"}, "different names"),
        ({"cameras": "a", "b.hfov": 60}, "does not list 'b'"),
        ({"cameras": "a", "a.device": "cpu"}, "share one device"),
    ],
)
def test_bad_camera_lists(values, message):
    with pytest.raises(SettingsError, match=message):
        camera_values(values)


def test_a_rig_is_one_scan_that_a_cover_or_a_dead_camera_leaves_unknown(robot):
    mounts = {"front": lens(0.1, 0, 0, 10), "rear": lens(-0.1, 0, 180, 10)}
    links = [("base_footprint", f"{name}_optical", pose_values(mounts[name])) for name in mounts]
    static = tf(1, *links)
    robot.node.create_publisher(type(static), "tf_static", LATCHED).publish(static)
    own = {f"{name}.image_topic": f"{name}/image" for name in mounts}
    robot.start(
        cameras="front,rear", hfov=70, quality="fast", **own, **{"rear.frame_id": "rear_optical"}
    )
    scans, clouds = (
        robot.listen(LaserScan, "depth/scan"),
        robot.listen(PointCloud2, "depth/obstacles"),
    )
    image = approach(9_000_000, 0.5, add_box_and_pole).frames[-1].image
    for name in mounts:
        robot.show(f"{name}/image", image_message(image))

    def known(degrees):
        return bool(scans) and not np.isnan(scans[-1].ranges[180 + degrees])

    robot.until(lambda: known(0) and known(-180) and known(25) and clouds)
    assert (scans[-1].header.frame_id, known(90)) == ("base_footprint", False)
    assert set(np.sign(decode_cloud(clouds[-1])[0][:, 0])) == {-1, 1}

    robot.heard["/diagnostics"].clear()
    robot.show("front/image", image_message(covered(image, "white", "left")[0]))
    warning = robot.until(
        lambda: [m for m in robot.heard["/diagnostics"] if "covered" in m.status[0].message]
    )[0]
    assert (warning.status[0].name[-5:], values_of(warning)["floor"]) == ("front", "known")
    robot.until(lambda: not known(25) and known(-25))
    del robot.showing["rear/image"]
    robot.until(lambda: not known(-180) and known(-25))


def test_a_scan_a_frozen_picture_and_time_that_starts_again(robot):
    robot.start(use_sim_time=True)
    scans, frame = robot.listen(LaserScan, "depth/scan"), render(1_000_001, 0.5)
    robot.show_frame(frame)
    scan = robot.next("depth/scan", 3)
    assert (scan.header.frame_id, scan.range_max) == ("front", 5)
    assert scan.angle_max == pytest.approx(np.arctan(frame.camera.cx / frame.camera.fx), abs=0.01)
    assert np.isfinite(scan.ranges).any()
    assert robot.diagnosed("same pixels")["level"] == DiagnosticStatus.WARN

    last = scans[-1].header.stamp.sec
    robot.count = 0
    robot.show_frame(render(1_000_002, 0.5))
    robot.until(lambda: scans[-1].header.stamp.sec < last)
    robot.until(lambda: values_of(robot.next("/diagnostics"))["level"] == DiagnosticStatus.OK)
