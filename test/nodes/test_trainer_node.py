import os

import numpy as np
import psutil
from builders import place_frames
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.qos import DurabilityPolicy, QoSProfile
from robot import values_of
from rosbags.rosbag2.storage_mcap import zstd
from std_srvs.srv import Trigger

from adaptive_depth_ros.recordings.bag_writer import write_recording

LATCHED = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def reaches(robot, *stages, patience_s=90):
    updates = robot.heard["trainer/progress"]
    robot.until(lambda: updates and values_of(updates[-1])["stage"] in stages, patience_s)
    return values_of(updates[-1])


def test_the_stream_switches_to_a_domain_learned_on_command(robot, place):
    robot.start(quality="fast", threads=1)
    robot.start("trainer", bank=str(robot.bank))
    robot.pace(1)
    robot.show_frame(list(place_frames(count=7))[3])
    states = robot.listen(DiagnosticArray, "depth/state")
    robot.listen(DiagnosticArray, "trainer/progress", LATCHED)
    robot.next("depth/state", 3)
    assert robot.set("trainer", bag=str(place), domain="garage").successful
    assert robot.call(Trigger, "trainer/learn").success
    assert "is being learned" in robot.call(Trigger, "trainer/learn").message
    assert {"loss", "done", "total", "stage_seconds_left"} <= set(reaches(robot, "training"))
    ending = reaches(robot, "done", "failed", patience_s=500)
    assert ending["stage"] == "done", ending
    robot.until(lambda: values_of(robot.next("depth/state"))["domain"] == "garage")
    assert np.diff([state.header.stamp.sec for state in states]).max() <= 2


def test_refusals_cancelling_and_deaths_leave_the_trainer_ready(robot, place, tmp_path):
    trainer = psutil.Process(robot.start("trainer", bank=str(robot.bank)).pid)
    robot.listen(DiagnosticArray, "trainer/progress", LATCHED)
    reaches(robot, "idle")
    assert not any("torch" in mapping.path for mapping in trainer.memory_maps())
    for values, reason in (
        ({}, "set the bag"),
        ({"bag": str(place), "domain": "../a"}, "cannot name"),
        ({"bag": "/nowhere", "domain": "a"}, "does not exist"),
    ):
        robot.set("trainer", **values)
        assert reason in robot.call(Trigger, "trainer/learn").message

    robot.set("trainer", bag=str(tmp_path))
    assert robot.call(Trigger, "trainer/learn").success
    assert "no true depth" in reaches(robot, "failed")["message"]

    robot.set("trainer", bag=str(place))
    assert robot.call(Trigger, "trainer/learn").success
    reaches(robot, "checking", "training")
    threads = trainer.children()[0].threads()
    assert {os.sched_getscheduler(one.id) for one in threads} == {os.SCHED_IDLE}
    assert robot.call(Trigger, "trainer/cancel").success
    reaches(robot, "cancelled")
    assert not trainer.children()

    assert robot.call(Trigger, "trainer/learn").success
    trainer.children()[0].kill()
    assert reaches(robot, "failed")["level"] == DiagnosticStatus.ERROR

    assert robot.call(Trigger, "trainer/learn").success
    (worker,) = trainer.children()
    trainer.kill()
    robot.until(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)
    assert not list(robot.bank.glob("*.safetensors"))


def test_a_cancelled_job_leaves_no_unpacked_bag(robot, drive, tmp_path, monkeypatch):
    (plain,) = write_recording(tmp_path / "bag", drive).glob("*.mcap")
    (packed := tmp_path / "drive.mcap.zstd").write_bytes(zstd.compress(plain.read_bytes()))
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    trainer = psutil.Process(
        robot.start("trainer", bag=str(packed), domain="a", bank=str(robot.bank)).pid
    )
    robot.listen(DiagnosticArray, "trainer/progress", LATCHED)
    assert robot.call(Trigger, "trainer/learn").success
    robot.until(
        lambda: any(files for _, _, files in os.walk(scratch) if "drive.mcap" in files),
        step_s=0.001,
    )
    trainer.children()[0].suspend()
    assert robot.call(Trigger, "trainer/cancel").success
    reaches(robot, "cancelled")
    assert not list(scratch.rglob("*.mcap"))
