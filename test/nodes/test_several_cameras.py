import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from robot import image_message, values_of
from sensor_msgs.msg import Image, LaserScan

from adaptive_depth_ros import Camera
from adaptive_depth_ros.errors import SettingsError
from adaptive_depth_ros.messages.depth_images import decode_depth
from adaptive_depth_ros.nodes.cameras import camera_values
from adaptive_depth_ros.pretraining.rendering.frames import render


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
