"""Exact depth of an endless floor with upright plates, and a rig in a bag."""

import math

import numpy as np
from builders import odometry, tf, write_bag

from adaptive_depth_ros import Camera, Depth
from adaptive_depth_ros.frame import Frame
from adaptive_depth_ros.geometry.ground import Mount
from adaptive_depth_ros.geometry.poses import Odometry, body_from_optical, displacement
from adaptive_depth_ros.obstacles.surroundings import Surroundings
from adaptive_depth_ros.settings import OutputSettings

CAMERA = Camera.from_hfov(320, 240, 80)
MOUNT_M = 0.5
BOX = (1.5, (0.2, 0.5), (0, 0.15))
"""A plate's x, and its spans in y and in height."""
BODY = body_from_optical(0)


def lens(x=0.0, y=0.0, yaw_deg=0.0, pitch_deg=0.0, height_m=MOUNT_M):
    """A camera's pose over a floor with z up."""
    turn = displacement(np.radians([0, 0, yaw_deg]), np.array([x, y, height_m]))
    return turn @ displacement(np.radians([0, pitch_deg, 0]), np.zeros(3)) @ BODY


def view(pose, plates=(BOX,), drop_at_m=math.inf, slope=0.0, at_s=1.0, **changes):
    """A frame and its true depth. Beyond `drop_at_m`, the floor is 15 cm lower."""
    (x, y, z), rays = pose[:3, 3], CAMERA.unproject(np.ones((240, 320), "f4")) @ pose[:3, :3].T
    ahead, left, up = np.moveaxis(rays, -1, 0)
    sinking = (slope * ahead - up).clip(1e-9)
    depth_m = z / sinking
    depth_m = np.where(x + depth_m * ahead > drop_at_m, (z + 0.15) / sinking, depth_m)
    for at_m, (right_m, left_m), (low_m, high_m) in plates:
        along = (at_m - x) / ahead
        aside_m, height_m = y + along * left, z + along * up
        hit = (right_m < aside_m) & (aside_m < left_m) & (low_m < height_m) & (height_m < high_m)
        depth_m = np.where(hit & (along > 0), np.minimum(along, depth_m), depth_m)
    depth_m = np.where(depth_m > 1e3, np.inf, depth_m).astype("f4")
    mount, image = Mount(-pose[2, :3].astype("f4"), z), np.zeros((240, 320, 3), np.uint8)
    at_ns = round(at_s * 1e9)
    frame = Frame("", image, CAMERA, at_ns, logged_ns=at_ns, odometry=Odometry(pose), mount=mount)
    known = {"coarse_error": np.zeros((1, 1), "f4"), "floor": mount.ground, "mount": mount}
    return frame, Depth(depth_m, CAMERA, image, "base", False, 0.0, **known | changes)


def sight(frame, depth, surroundings=None, name="", **settings):
    return (surroundings or Surroundings([""])).see(name, frame, depth, OutputSettings(**settings))


def scan(*shown, **settings):
    return sight(*shown, **settings).within("camera", BODY).scan()


def marks(beams):
    """The x and y, (2, N)."""
    angles, marked = beams.fan.angles_rad, np.isfinite(beams.ranges_m)
    return beams.ranges_m[marked] * np.stack([np.cos(angles), np.sin(angles)])[:, marked]


def write_rig(path, count=3, seed=9_000_001, height_m=0.4):
    """A rendered room from a front and a rear camera, with true depth, odometry and TF."""
    from adaptive_depth_ros.geometry.poses import pose_values
    from adaptive_depth_ros.pretraining.rendering.frames import build
    from adaptive_depth_ros.recordings.bag_writer import BagWriter
    from references.approaches import seen_from

    class Records(BagWriter, list):
        def write(self, *record):
            self.append(record)

    (scene, (x, y, heading)), records = build(seed), Records(None)
    mounts = {name: lens(0, 0, yaw, 8, height_m) for name, yaw in (("front", 0), ("rear", 180))}
    values = {name: pose_values(pose) for name, pose in mounts.items()}
    links = [("base_footprint", f"{name}_optical", v[:3], v[3:]) for name, v in values.items()]
    records.write("/tf_static", 10**9, tf(*links))
    for number in range(count):
        at_ns, turn = 10**9 + number * 200_000_000, np.array([0, 0, heading + 1.57 + 0.1 * number])
        base = displacement(turn, np.array([x, y, 0]))
        message = odometry(at_ns, base[:3, 3], pose_values(base)[3:])
        message.child_frame_id = "base_footprint"
        records.write("/odom", at_ns, message)
        for name, mount in mounts.items():
            frame = seen_from(scene, base @ mount, at_ns)[0]
            like = Frame("", frame.image, frame.camera, at_ns, f"{name}_optical", at_ns)
            records.write_image(f"/{name}/image_raw", like, frame.image, frame.camera)
            records.write_image(f"/{name}/truth/depth", like, frame.truth_m, frame.camera)
    return write_bag(path, records)
