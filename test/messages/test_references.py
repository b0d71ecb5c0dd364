"""Our messages through ROS's own readers, and theirs through ours, where those are installed."""

import array

import numpy as np
import pytest
from builders import CAMERA, noise
from sensor_msgs.msg import Image, PointCloud2, PointField
from std_msgs.msg import Header

from adaptive_depth_ros.messages.clouds import (
    cloud_fields,
    cloud_points,
    decode_cloud,
)
from adaptive_depth_ros.messages.depth_images import decode_depth
from adaptive_depth_ros.messages.images import ColourDecoder, image_fields

DEPTH_M = np.linspace(1, 2, 48 * 64, dtype="f4").reshape(48, 64)


@pytest.fixture
def bridge():
    if np.lib.NumpyVersion(np.__version__) >= "2.0.0":
        pytest.skip("cv_bridge is built against numpy 1")
    return pytest.importorskip("cv_bridge").CvBridge()


def message(kind, fields):
    return kind(**fields | {"data": array.array("B", fields["data"].tobytes())})


@pytest.mark.parametrize("picture", [DEPTH_M, (DEPTH_M * 1000).astype("u2"), noise()])
def test_cv_bridge_reads_our_images(bridge, picture):
    read = bridge.imgmsg_to_cv2(message(Image, image_fields(picture)))
    np.testing.assert_array_equal(read, picture, strict=True)


@pytest.mark.parametrize(
    ("encoding", "channels"),
    [("bgr8", 3), ("rgba8", 4), ("mono8", 1), ("yuv422", 2)]
    + [(f"bayer_{pattern}8", 1) for pattern in ("rggb", "bggr", "gbrg", "grbg")],
)
def test_we_read_cv_bridges_images_as_it_does(bridge, encoding, channels):
    samples = np.random.default_rng(0).integers(0, 256, (48, 64, channels), np.uint8).squeeze()
    theirs = bridge.cv2_to_imgmsg(samples, encoding)
    np.testing.assert_array_equal(ColourDecoder()(theirs), bridge.imgmsg_to_cv2(theirs, "rgb8"))


def test_we_read_cv_bridges_depth_and_png(bridge):
    np.testing.assert_array_equal(decode_depth(bridge.cv2_to_imgmsg(DEPTH_M, "32FC1")), DEPTH_M)
    png = bridge.cv2_to_compressed_imgmsg(noise()[..., ::-1].copy(), "png")
    np.testing.assert_array_equal(ColourDecoder()(png), noise())


def test_clouds_both_ways_with_sensor_msgs_py():
    theirs = pytest.importorskip("sensor_msgs_py.point_cloud2")
    points = cloud_points(DEPTH_M, noise(), CAMERA)
    ours = message(PointCloud2, cloud_fields(points, PointField))
    np.testing.assert_array_equal(theirs.read_points_numpy(ours, skip_nans=True), points)
    made = theirs.create_cloud_xyz32(Header(), points[:, :3].copy())
    np.testing.assert_array_equal(decode_cloud(made)[0], points[:, :3])
