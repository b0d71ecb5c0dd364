"""The node under drivers that send video, hang upside down, or keep their own frames and clocks."""

import array
import re
import time

import numpy as np
import pytest
from builders import (
    LEVEL,
    OPTICAL,
    SECOND,
    compressed,
    encoded,
    image,
    odometry,
    scan_of,
    video_packets,
    write_bag,
)
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from robot import LATCHED, Wires, header, image_message, info_message, tf, values_of
from sensor_msgs.msg import CompressedImage, Image, LaserScan, PointCloud2

from adaptive_depth_ros.geometry.pictures import turned
from adaptive_depth_ros.messages.depth_images import decode_depth
from adaptive_depth_ros.messages.images import ColourDecoder
from adaptive_depth_ros.nodes.message_classes import message_class
from adaptive_depth_ros.recordings.definitions import FFMPEG_PACKET

HERE, UPSIDE_DOWN = (0, 0, 0), (0.5, 0.5, 0.5, 0.5)


def mount(robot, *links):
    """In the robot's namespace, as one of several robots would."""
    message = tf(0, *((parent, child, (*HERE, *turn)) for parent, child, turn in links))
    robot.node.create_publisher(type(message), "tf_static", LATCHED).publish(message)


def test_an_upside_down_camera_is_righted_from_its_first_frame(robot, estimator, drive):
    frame = drive[0]
    mount(robot, ("base_link", "front_optical", UPSIDE_DOWN), ("base_link", "front", (1, 0, 0, 0)))
    robot.start(device="cpu", scan_range=30)
    depths, scans = robot.listen(Image, "depth/image"), robot.listen(LaserScan, "depth/scan")
    robot.show("camera/camera_info", info_message(frame.camera))
    robot.show("camera/image", image_message(turned(frame.image, 2)))
    robot.until(lambda: depths and scans)
    expected_m = turned(estimator(frame.image, frame.camera).metres, 2)
    np.testing.assert_allclose(decode_depth(depths[0], sky=True), expected_m, rtol=1e-3)
    assert "turned by 180 degrees" in robot.diagnosed("publishing depth")["notes"]
    in_its_frame_m = np.array(robot.next("depth/scan").ranges)
    robot.set("depth", scan_frame="base_link")
    in_base_link_m = np.array(robot.next("depth/scan", 3).ranges)
    assert np.isfinite(in_base_link_m).any()
    assert np.mean(np.isclose(in_base_link_m, in_its_frame_m[::-1], 0.1, equal_nan=True)) > 0.8


def test_a_body_frame_gets_no_cloud_and_a_warning(robot, photo):
    mount(robot, ("base_link", "camera_link", LEVEL))
    robot.start(device="cpu", quality="fast", reliable_input=True)
    depths, clouds = robot.listen(Image, "depth/image"), robot.listen(PointCloud2, "depth/points")
    wires, picture = Wires(robot), image_message(photo.image)
    picture.header.frame_id = "camera_link"

    def answered():
        wires.send("camera/camera_info", info_message(photo.camera))
        wires.send("camera/image", picture)
        return len(depths) > 2

    robot.until(answered, step_s=0.2)
    found = robot.diagnosed("x forward")
    assert (found["level"], clouds) == (DiagnosticStatus.WARN, [])
    assert "stamps of zero" in found["notes"]


@pytest.mark.parametrize(
    ("transport", "encoder"), [("compressed", "libx264"), ("ffmpeg", "libx265")]
)
def test_video_is_decoded_whole_though_frames_are_dropped(robot, drive, transport, encoder):
    kind = CompressedImage if transport == "compressed" else message_class(FFMPEG_PACKET)
    if kind is None:
        pytest.skip("ffmpeg_image_transport_msgs is not installed")
    robot.start(device="cpu", hfov=70, reliable_input=True)
    colours, wires = robot.listen(Image, "depth/colour"), Wires(robot)
    robot.until(lambda: robot.node.count_publishers(f"{robot.namespace}/depth/colour"))
    name = {"format" if kind is CompressedImage else "encoding": encoder}
    for number, data in video_packets([frame.image for frame in drive], encoder):
        message = kind(header=header(number + 1), data=array.array("B", data), **name)
        wires.send(f"camera/image/{transport}", message)
    robot.until(lambda: colours and colours[-1].header.stamp.sec == len(drive))
    for message in colours:
        sent = drive[message.header.stamp.sec - 1].image
        assert abs(ColourDecoder()(message) - sent.astype(int)).mean() < 4
    assert robot.diagnosed("publishing depth")["refused"] == "0"


@pytest.mark.parametrize(
    ("camera_s", "scanner_s", "note"), [(0, 37, "37.000 s ahead"), (0.9, 0, "s behind")]
)
def test_a_scanner_on_another_clock_anchors_depth(robot, photo, camera_s, scanner_s, note):
    mount(robot, ("base_link", "camera_optical", OPTICAL), ("base_link", "laser", LEVEL))
    robot.start(device="cpu", quality="fast", range_topic="scan", reliable_input=True)
    states, wires, fields = (
        robot.listen(DiagnosticArray, "depth/state"),
        Wires(robot),
        scan_of(photo),
    )
    fields["ranges"], picture = array.array("f", fields["ranges"]), image_message(photo.image)

    def anchored():
        wires.send("scan", LaserScan(header=header(time.time() + scanner_s, "laser"), **fields))
        picture.header = header(time.time() + camera_s)
        wires.send("camera/camera_info", info_message(photo.camera))
        wires.send("camera/image", picture)
        time.sleep(0.05)
        return sum(int(values_of(state)["range_points"]) > 50 for state in states) > 5

    robot.until(anchored, patience_s=40)
    assert note in robot.diagnosed("publishing depth")["notes"]


def test_a_replayed_camera_that_stamps_late_is_told_from_latency(robot, photo, tmp_path):
    records = []
    for at_ns in range(100 * SECOND, 104 * SECOND, SECOND // 10):
        picture = image(photo.image[::4, ::4], "rgb8", at_ns=at_ns + SECOND // 2)
        records += [("/late/image", at_ns, picture), ("/odom", at_ns, odometry(at_ns, HERE))]
    replayed = {"bag": str(write_bag(tmp_path / "bag", records)), "use_sim_time": True}
    robot.listen(Image, "depth/image")
    robot.start(
        device="cpu", quality="fast", hfov=60, image_topic="", odom_topic="/odom", **replayed
    )
    robot.start("player", loop=True, **replayed)
    notes = robot.until(lambda: values_of(robot.next("/diagnostics")).get("notes"))
    assert float(re.search(r"/odom is (\S+) s behind", notes)[1]) == pytest.approx(0.5, abs=0.1)


def test_named_cameras_find_their_compressed_topics_in_a_bag(robot, photo, tmp_path):
    message = compressed(encoded(photo.image, ".jpg"), "jpeg")
    topics = [f"/{name}/image_raw/compressed" for name in ("front", "rear")]
    bag = write_bag(tmp_path / "bag", [(topic, 1, message) for topic in topics])
    robot.start(device="cpu", cameras="front,rear", bag=str(bag), hfov=60, image_topic="")
    robot.until(lambda: all(map(robot.node.count_subscribers, topics)))
    for topic in topics:
        (listener,) = robot.node.get_subscriptions_info_by_topic(topic)
        assert listener.topic_type == "sensor_msgs/msg/CompressedImage"
