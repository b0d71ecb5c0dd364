"""A robot that moves: odometry and TF on their own clocks, and sensors that arrive late."""

import array
import time
from dataclasses import replace

import numpy as np
import pytest
from builders import scan_of
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from geometry_msgs.msg import Point, Pose
from nav_msgs.msg import Odometry
from robot import LATCHED, Wires, header, image_message, info_message, parts, tf, values_of
from sensor_msgs.msg import Image, LaserScan

from adaptive_depth_ros.evaluation.metrics import score
from adaptive_depth_ros.geometry.poses import pose_values
from adaptive_depth_ros.messages.depth_images import decode_depth
from references import odometry


def wheels(at_s, values):
    message, (position, turn) = Odometry(header=header(at_s, "odom")), parts(Point, values)
    message.child_frame_id, message.pose.pose = (
        "camera_optical",
        Pose(position=position, orientation=turn),
    )
    return message


def pictures(frame, at_s):
    for topic, message in (
        ("camera_info", info_message(frame.camera)),
        ("image", image_message(frame.image)),
    ):
        message.header = header(at_s)
        yield f"camera/{topic}", message


@pytest.mark.parametrize("source", ["wheels/pose", "/tf"])
def test_odometry_is_found_used_and_its_fault_is_named(robot, drive, source):
    build = wheels if source != "/tf" else lambda at, v: tf(at, ("odom", "camera_optical", v))
    build(1, [0] * 7)
    robot.start(device="cpu", reliable_input=True)
    depths, states = (
        robot.listen(Image, "depth/image"),
        robot.listen(DiagnosticArray, "depth/state"),
    )
    wires, frames = Wires(robot), odometry.faulty(drive[:18], "stuck", 12)
    robot.diagnosed("")
    # One frame at a time, since how many are dropped depends on the machine.
    for number, frame in enumerate([replace(frames[0], stamp_ns=9 * 10**8), *frames]):
        wires.send(source, build(frame.stamp_ns / 1e9, pose_values(frame.odometry.pose)))
        time.sleep(0.02)
        for topic, message in pictures(frame, frame.stamp_ns / 1e9):
            wires.send(topic, message)
        robot.until(lambda n=number: min(len(states), len(depths)) > n)
    assert score(decode_depth(depths[12]), drive[11].truth_m)["abs_rel"] < 0.13
    assert int(values_of(states[12])["motion_points"]) > 50
    assert float(values_of(states[12])["motion_scale"]) == pytest.approx(0.6, rel=0.2)
    found = robot.diagnosed("is it stuck")
    assert (found["level"], found["odometry"]) == (DiagnosticStatus.WARN, "pose")


@pytest.mark.parametrize("scan_hz", [5.5, 10])
def test_a_scan_that_arrives_a_period_late_anchors_nearly_every_frame(robot, photo, scan_hz):
    level, optical = (0, 0, 0, 0, 0, 0, 1), (0, 0, 0, -0.5, 0.5, -0.5, 0.5)
    mounts = tf(0, ("base_link", "camera_optical", optical), ("base_link", "laser", level))
    robot.node.create_publisher(type(mounts), "/tf_static", LATCHED).publish(mounts)
    robot.start(device="cpu", quality="fast", range_topic="scan", reliable_input=True)
    states, wires, fields = (
        robot.listen(DiagnosticArray, "depth/state"),
        Wires(robot),
        scan_of(photo),
    )
    fields |= {"ranges": array.array("f", fields["ranges"]), "scan_time": 1 / scan_hz}

    def events(start_s, length_s):
        """When each message is sent. TF is 15 ms late, a picture 30 ms, and a scan its period."""
        for at_s in np.arange(start_s, start_s + length_s, 0.02):
            yield at_s + 0.015, "/tf", tf(at_s, ("odom", "base_link", (0.5 * at_s, *level[1:])))
        for at_s in np.arange(start_s, start_s + length_s - 0.2, 1 / scan_hz):
            yield (
                at_s + 1 / scan_hz + 0.02,
                "scan",
                LaserScan(header=header(at_s, "laser"), **fields),
            )
        for at_s in np.arange(start_s + 0.3, start_s + length_s, 1 / 15):
            yield from ((at_s + 0.03, *one) for one in pictures(photo, at_s))

    def play(start_s, length_s):
        timed, began_s = sorted(events(start_s, length_s), key=lambda e: e[0]), time.monotonic()
        for due_s, topic, message in timed:
            robot.until(
                lambda due_s=due_s: time.monotonic() - began_s >= due_s - start_s, step_s=0.002
            )
            wires.send(topic, message)

    play(10, 1)
    robot.until(lambda: states)
    play(20, 4)
    points = [int(values_of(s)["range_points"]) for s in states if s.header.stamp.sec >= 20]
    assert len(points) > 10
    assert np.mean(np.array(points) > 50) >= 0.95, points
