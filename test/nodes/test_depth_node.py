import array
import signal
import subprocess
import sys
import threading
from contextlib import ExitStack, closing
from functools import partial

import numpy as np
from builders import encoded, scaled_domain
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from lifecycle_msgs.msg import Transition
from rcl_interfaces.srv import DescribeParameters
from rclpy.qos import DurabilityPolicy, QoSProfile
from robot import image_message, info_message, values_of
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, PointCloud2
from std_srvs.srv import Trigger

from adaptive_depth_ros.bank.bank import Bank
from adaptive_depth_ros.declarations import specs
from adaptive_depth_ros.estimator import DepthEstimator
from adaptive_depth_ros.messages.clouds import decode_cloud
from adaptive_depth_ros.messages.depth_images import decode_depth
from adaptive_depth_ros.messages.images import ColourDecoder
from adaptive_depth_ros.nodes.obstacle_outputs import ObstacleOutputs
from adaptive_depth_ros.nodes.outputs import Outputs
from adaptive_depth_ros.nodes.pose_feed import PoseFeed
from adaptive_depth_ros.nodes.stream import Stream
from adaptive_depth_ros.nodes.turns import Turns
from adaptive_depth_ros.settings import NODE_SETTINGS


def test_a_best_effort_camera_reaches_reliable_subscribers(robot, photo, estimator):
    process = robot.start(device="cpu")
    robot.show_frame(photo)
    assert robot.diagnosed("idle until")["published"] == "0"
    kinds = {"camera_info": CameraInfo, "points": PointCloud2, "state": DiagnosticArray}
    kinds |= dict.fromkeys(("image", "image_raw", "uncertainty", "preview", "colour"), Image)
    heard = {name: robot.listen(kind, f"depth/{name}") for name, kind in kinds.items()}
    stamp = robot.until(
        lambda: set.intersection(*({m.header.stamp.sec for m in ms} for ms in heard.values()))
    ).pop()
    out = {name: next(m for m in ms if m.header.stamp.sec == stamp) for name, ms in heard.items()}

    assert {(m.header.frame_id, m.header.stamp.nanosec) for m in out.values()} == {
        ("front_optical", 7)
    }
    expected = estimator(photo.image, photo.camera)
    assert [out[name].encoding for name in ("image", "image_raw", "preview")] == [
        "32FC1",
        "16UC1",
        "rgb8",
    ]
    np.testing.assert_array_equal(decode_depth(out["image"]), expected.metres)
    np.testing.assert_allclose(decode_depth(out["image_raw"]), expected.metres, atol=6e-4)
    np.testing.assert_array_equal(decode_depth(out["uncertainty"]), expected.uncertainty)
    np.testing.assert_array_equal(ColourDecoder()(out["colour"]), photo.image)
    info = out["camera_info"]
    assert (info.width, info.height) == (741, 500)
    np.testing.assert_array_equal(
        [info.k.reshape(3, 3), info.p.reshape(3, 4)[:, :3]], [photo.camera.matrix] * 2
    )
    projected = photo.camera.project(decode_cloud(out["points"])[0])
    assert np.isfinite(projected).sum() > 15_000
    assert np.nanmax(abs(projected - expected.metres)) == 0
    assert values_of(out["state"])["domain"] == expected.domain

    process.send_signal(signal.SIGINT)
    assert process.wait(10) == 0


def test_each_fault_is_named_and_the_node_recovers(robot, photo):
    robot.start()
    depths = robot.listen(Image, "depth/image")
    robot.show("other/image", image_message(photo.image[:8, :8]))
    assert f"{robot.namespace}/other/image" in robot.diagnosed("nothing publishes")["message"]

    good = CompressedImage(format="jpeg", data=array.array("B", encoded(photo.image, ".jpg")))
    robot.show("camera/image/compressed", good)
    assert "hfov:=" in robot.diagnosed("no CameraInfo")["message"]
    latched = robot.node.create_publisher(
        CameraInfo,
        "camera/camera_info",
        QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL),
    )
    latched.publish(CameraInfo(width=741, height=500))
    assert robot.diagnosed("fx is 0")["level"] == DiagnosticStatus.ERROR
    robot.show(
        "camera/image/compressed", CompressedImage(format="jpeg", data=array.array("B", b"junk"))
    )
    latched.publish(info_message(photo.camera))
    assert int(robot.diagnosed("not a JPEG")["refused"]) > 0
    robot.show(
        "camera/image/compressed", CompressedImage(data=array.array("B", encoded(photo.image * 0)))
    )
    robot.diagnosed("blank")
    assert not depths

    robot.show("camera/image/compressed", good)
    assert robot.diagnosed("publishing depth")["level"] == DiagnosticStatus.OK
    robot.showing.clear()
    figures = robot.diagnosed("no frames arrive")
    assert int(figures["received"]) == sum(
        int(figures[n]) for n in ("published", "dropped", "refused", "unwanted")
    )
    assert len({depth.header.stamp.sec for depth in depths}) == len(depths)


def test_a_slow_node_works_on_the_newest_frame(robot, photo):
    robot.start(device="cpu", runtime="torch", quality="accurate", threads=1, hfov=41)
    states = robot.listen(DiagnosticArray, "depth/state")
    robot.pace(30)
    robot.show("camera/image", image_message(photo.image))
    robot.next("depth/state", 6)
    stamps = [state.header.stamp.sec for state in states]
    assert min(np.diff(stamps)[1:]) > 1
    assert int(values_of(robot.next("/diagnostics"))["dropped"]) > 0


def test_lifecycle_parameters_and_the_bank(robot, photo, estimator):
    change = robot.change_state

    def settles_on(name):
        robot.until(lambda: values_of(robot.next("depth/state"))["domain"] == name)

    robot.start(autostart=False, domain="missing")
    robot.show_frame(photo)
    states = robot.listen(DiagnosticArray, "depth/state")
    assert not change(Transition.TRANSITION_CONFIGURE)
    robot.diagnosed("no domain 'missing'")
    assert robot.set("depth", domain="driving", hfov=41).successful
    assert change(Transition.TRANSITION_CONFIGURE)
    robot.diagnosed("not active")
    assert not states
    assert change(Transition.TRANSITION_ACTIVATE)
    settles_on("driving")

    for values, reason in (
        ({"domain": "x"}, "no domain"),
        ({"quality": 3.5}, "type str"),
        ({"device": "cpu"}, "unconfigured"),
    ):
        assert reason in robot.set("depth", **values).reason
    (threads,) = robot.call(
        DescribeParameters, "depth/describe_parameters", names=["threads"]
    ).descriptors
    assert (threads.description[:11], threads.integer_range[0].to_value) == ("CPU threads", 256)

    assert robot.set("depth", domain="").successful
    empty_hash = robot.diagnosed("publishing")["bank"]
    Bank(robot.bank).add(scaled_domain(estimator, "garage", 2, photo))
    settles_on("garage")
    assert robot.diagnosed("publishing")["bank"] != empty_hash
    assert robot.set("depth", watch_bank=False).successful
    Bank(robot.bank).remove("garage")
    assert values_of(robot.next("depth/state", 15))["domain"] == "garage"
    assert robot.call(Trigger, "depth/reload").success
    assert robot.set("depth", domains="base").successful
    settles_on("base")
    assert "record a bag" in robot.diagnosed("fits no known domain")["message"]

    assert change(Transition.TRANSITION_DEACTIVATE)
    assert change(Transition.TRANSITION_CLEANUP)
    assert change(Transition.TRANSITION_CONFIGURE)
    assert change(Transition.TRANSITION_ACTIVATE)
    settles_on("base")


def test_every_problem_is_listed_with_the_worst_first(robot, photo, estimator):
    Bank(robot.bank).add(scaled_domain(estimator, "garage", 2, photo))
    Bank(robot.bank).path("broken").write_bytes(b"junk")
    robot.start(domain="garage", domains="base")
    robot.listen(DiagnosticArray, "depth/state")
    robot.show_frame(photo)
    robot.next("depth/state")
    Bank(robot.bank).remove("garage")
    problems = robot.diagnosed("fits no known domain")["message"].split(" | ")
    expected = ["camera frozen", "broken.safetensors", "has left the bank", "fits no known"]
    assert all(words in problem for words, problem in zip(expected, problems, strict=True))

    Bank(robot.bank).add(scaled_domain(estimator, "yard", 2, photo))
    robot.until(lambda: robot.set("depth", domain="yard").successful)
    robot.showing.clear()
    silent = robot.diagnosed("no frames arrive")
    assert silent["level"] == DiagnosticStatus.ERROR
    assert "broken.safetensors" in silent["message"].split(" | ")[1]


def test_a_stalled_worker_is_an_error(robot, photo, estimator):
    with ExitStack() as stack:
        values = {spec.name: spec.default for spec in specs(*NODE_SETTINGS["depth"])}
        values["image_topic"] = "camera/image"
        turns, release = Turns(), threading.Event()
        mine, outputs = DepthEstimator(sharing=estimator), Outputs(robot.node, "", values)
        shared = (turns, partial(PoseFeed, robot.node), ObstacleOutputs(robot.node, values))
        stream = Stream(robot.node, "", values, mine, outputs, *shared, lambda: None)
        stack.enter_context(closing(stream))
        stack.callback(release.set)
        turns.submit(DepthEstimator(sharing=estimator).admit(photo, stream=False), release.wait)
        robot.listen(Image, "depth/image")
        robot.show_frame(photo)
        robot.until(lambda: "stalled" in stream.diagnose([])[0].message)
        assert stream.diagnose([])[0].level == DiagnosticStatus.ERROR
        release.set()
        robot.next("depth/image", 2)
        assert stream.diagnose([])[0] == (DiagnosticStatus.OK, "publishing depth")


def test_a_misspelt_parameter_stops_the_node_with_the_nearest_name(ros):  # noqa: ARG001
    command = [
        sys.executable,
        "-m",
        "adaptive_depth_ros.nodes.depth",
        "--ros-args",
        "-p",
        "qualty:=fast",
    ]
    result = subprocess.run(command, capture_output=True, text=True, check=False, timeout=60)
    assert (result.returncode, result.stderr.strip()) == (
        1,
        "error: unknown setting 'qualty'; did you mean 'quality'?",
    )


def test_the_demo_runs_the_real_nodes(ros, tmp_path):  # noqa: ARG001
    options = ["--out", tmp_path / "demo.png", "--bank", tmp_path]
    command = [sys.executable, "-m", "adaptive_depth_ros.cli", "demo", *options]
    text = subprocess.check_output(command, text=True, timeout=300)
    alone, anchored = (
        np.array(text.partition(f"AbsRel, {name}")[2].split()[:2], float)
        for name in ("camera only", "with odometry")
    )
    assert (anchored < 0.9 * alone).all()
    assert anchored[1] < 0.07
    assert (tmp_path / "demo.png").stat().st_size > 100_000
