"""Each reader on a miniature of its dataset. The expected values are worked out on paper."""

import json
import os
import shutil
from collections import Counter
from dataclasses import astuple

import cv2
import h5py
import numpy as np
import pytest
import scipy.io

from adaptive_depth_ros.cli.pretrain import _by_name
from adaptive_depth_ros.errors import CalibrationError, NoTruthError, RecordingError
from adaptive_depth_ros.recordings.datasets.recognition import find_clips
from adaptive_depth_ros.recordings.inputs import open_recording
from adaptive_depth_ros.settings import CameraSettings, RangeSettings, TruthSettings

NAN = np.nan
DRIVE = "2011_09_26_drive_0001_sync"
RAW = f"raw_data/2011_09_26/{DRIVE}"
TUM = "rgbd_dataset_freiburg1_xyz"
SEQUENCE = "2018-10-25-07-37-26"
SHOT = f"{SEQUENCE}_2018-10-25-07-41-58-446"
MAT = "nyu_depth_v2_labeled.mat"


@pytest.fixture
def root(tmp_path):
    """Deep enough that no reader finds another test's files nearby."""
    return tmp_path / "a/b/c/data"


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)


def red(path, width, height):
    picture = np.full((height, width, 3), (0, 0, 255), np.uint8)
    put(path, cv2.imencode(path.suffix, picture)[1].tobytes())


def codes(path, *row):
    put(path, cv2.imencode(".png", np.uint16([row]))[1].tobytes())


def kitti_raw(root, drive=DRIVE):
    day = root / "raw_data/2011_09_26"
    put(
        day / "calib_cam_to_cam.txt",
        "calib_time: 09-Jan-2012 13:57:47\nR_rect_00: 0 -1 0 1 0 0 0 0 1\n"
        "S_rect_02: 4.0e+01 2.0e+01\nP_rect_02: 50 0 20 25 0 50 10 0 0 0 1 0\n"
        "S_rect_03: 40 20\nP_rect_03: 50 0 21 -25 0 50 10 0 0 0 1 0\n",
    )
    put(day / "calib_velo_to_cam.txt", "R: 0 0 -1 0 1 0 1 0 0\nT: 0.2 0 -1\n")
    for number in (4, 5):
        for camera in ("image_02", "image_03"):
            red(day / drive / camera / f"data/{number:010d}.png", 40, 20)
        scan = np.float32([[11, 1.5, -0.4, 0.3], [-11, 0, 0, 0.3]])
        put(day / drive / f"velodyne_points/data/{number:010d}.bin", scan.tobytes())


def kitti_depth(root):
    kitti_raw(root)
    maps = root / f"data_depth_annotated/val/{DRIVE}/proj_depth/groundtruth/image_02"
    codes(maps / "0000000005.png", 0, 640)


def kitti_selection(root):
    folder = root / "depth_selection/val_selection_cropped"
    stem = DRIVE + "_{}_0000000005_image_02"
    red(folder / f"image/{stem.format('image')}.png", 152, 44)
    put(folder / f"intrinsics/{stem.format('image')}.txt", "720 0 599.5 0 720 151.5 0 0 1 \n")
    codes(folder / f"groundtruth_depth/{stem.format('groundtruth_depth')}.png", 0, 640)


def virtual_kitti_1(root):
    red(root / "vkitti_1.3.1_rgb/0001/15-deg-left/00000.png", 414, 125)
    codes(root / "vkitti_1.3.1_depthgt/0001/15-deg-left/00000.png", 65535, 250)


def virtual_kitti_2(root, archive="vkitti_2.0.3_{}/"):
    rgb, depth, text = (
        root / f"{archive.format(kind)}Scene01/fog" for kind in ("rgb", "depth", "textgt")
    )
    for camera in ("Camera_0", "Camera_1"):
        red(rgb / f"frames/rgb/{camera}/rgb_00000.jpg", 414, 125)
        codes(depth / f"frames/depth/{camera}/depth_00000.png", 65535, 250)
    header = "frame cameraID K[0,0] K[1,1] K[0,2] K[1,2]\n"
    put(text / "intrinsic.txt", header + "0 0 720 726 620.5 187\n0 1 600 600 620.5 187\n")


def cityscapes(root):
    scene = "val/ulm/ulm_000001_000019"
    for folder, ending in (
        ("leftImg8bit_trainvaltest/leftImg8bit", ""),
        ("leftImg8bit_foggy", "_foggy_beta_0.01"),
        ("leftImg8bit_rain", "_rain_alpha_0.01_beta_0.005_dropsize_0.01_pattern_1"),
    ):
        red(root / f"{folder}/{scene}_leftImg8bit{ending}.png", 64, 32)
    lens = {"fx": 2240, "fy": 2208, "u0": 1023.5, "v0": 527.5}
    content = {"intrinsic": lens, "extrinsic": {"baseline": 0.25}}
    put(root / f"camera_trainvaltest/camera/{scene}_camera.json", json.dumps(content))
    codes(root / f"disparity/{scene}_disparity.png", 0, 1, 56 * 256 + 1)


def driving_stereo(root):
    for folder in (f"train-{{}}/{SEQUENCE}", "foggy/{}-half-size"):
        red(root / folder.format("left-image") / f"{SHOT}.jpg", 44, 20)
        red(root / folder.format("right-image") / f"{SHOT}.jpg", 44, 20)
        codes(root / folder.format("depth-map") / f"{SHOT}.png", 0, 640)
    put(
        root / f"calib/half-image-calib/{SEQUENCE}.txt",
        "S_rect_101: 4.4e+1 2.0e+1\nP_rect_101: 50 0 22 0 0 51 9 0 0 0 1 0\n",
    )


def tum(root):
    for stamp in ("1305031102.175304", "1305031102.275304"):
        red(root / TUM / f"rgb/{stamp}.png", 64, 48)
    for stamp, code in (("160407", 1), ("180000", 12500), ("300000", 1)):
        codes(root / TUM / f"depth/1305031102.{stamp}.png", 0, code)
    put(root / TUM / "rgb.txt", "# color images\n")


def scannet(root):
    scene = root / "scans/scene0000_00"
    for number in (10, 2):
        red(scene / f"color/{number}.jpg", 162, 121)
        codes(scene / f"depth/{number}.png", 0, 2500)
    put(
        scene / "intrinsic/intrinsic_color.txt",
        "1168 0 647.5 0\n0 1160 483.5 0\n0 0 1 0\n0 0 0 1\n",
    )


def scannet_flat(root):
    scene = root / "scene0000_00"
    red(scene / "frame-000000.color.jpg", 64, 48)
    put(scene / "frame-000000.depth.pgm", b"P5\n# 16-bit\n2 1\n65535\n\x00\x00\x09\xc4")
    put(scene / "_info.txt", "m_calibrationColorIntrinsic = 580 0 319.5 0 0 570 239.5" + " 0" * 9)


def scenenet(root):
    red(root / "val/0/223/photo/25.jpg", 320, 240)
    codes(root / "val/0/223/depth/25.png", 0, 2600)


def nyu_exported(root):
    red(root / "test/bathroom/rgb_00045.jpg", 640, 480)
    codes(root / "test/bathroom/sync_depth_00045.png", 0, 2500)


def nyu_labelled(root):
    root.mkdir(parents=True)
    with h5py.File(root / MAT, "w", userblock_size=512) as file:
        file["images"] = np.zeros((3, 3, 64, 48), np.uint8)
        file["images"][:, 0] = 255
        file["rawDepths"] = np.float32([[[0], [2.5]], [[1], [1]], [[0], [3]]])
    scipy.io.savemat(root / "splits.mat", {"trainNdxs": [[1], [2]], "testNdxs": [[3]]})


def read(path, *, truth=True, faults=None, **camera):
    settings = TruthSettings() if truth else None
    with open_recording(path, CameraSettings(**camera), settings) as recording:
        return list(recording.read(RangeSettings(), Counter() if faults is None else faults))


def is_stream(path):
    with open_recording(path, CameraSettings()) as recording:
        return recording.is_stream


USUAL = [NAN, 2.5]
VIRTUAL = (725 / 3, 725 / 3, 206.5, 62)
# The builder, the folders that all name the same first frame, and its name, lens and depth.
CASES = [
    (
        kitti_depth,
        ["", "data_depth_annotated", f"data_depth_annotated/val/{DRIVE}"],
        (f"{DRIVE}_0000000005", (50, 50, 20, 10), USUAL),
    ),
    (
        kitti_selection,
        ["", "depth_selection/val_selection_cropped"],
        (f"{DRIVE}_image_0000000005_image_02", (90, 90, 74.5, 18.5), USUAL),
    ),
    (
        virtual_kitti_1,
        ["", "vkitti_1.3.1_rgb", "vkitti_1.3.1_rgb/0001/15-deg-left"],
        ("0001_15-deg-left_00000", VIRTUAL, USUAL),
    ),
    (
        virtual_kitti_2,
        ["", "vkitti_2.0.3_rgb/Scene01", "vkitti_2.0.3_rgb/Scene01/fog/frames/rgb/Camera_0"],
        ("Scene01_fog_rgb_00000", (240, 242, 206.5, 62), USUAL),
    ),
    (
        cityscapes,
        ["", "leftImg8bit_trainvaltest/leftImg8bit/val"],
        ("ulm_000001_000019_leftImg8bit", (70, 69, 31.5, 16), [NAN, NAN, 10]),
    ),
    (
        cityscapes,
        ["leftImg8bit_foggy", "leftImg8bit_foggy/val/ulm"],
        ("ulm_000001_000019_leftImg8bit_foggy_beta_0.01", (70, 69, 31.5, 16), [NAN, NAN, 10]),
    ),
    (
        cityscapes,
        ["leftImg8bit_rain"],
        (
            "ulm_000001_000019_leftImg8bit_rain_alpha_0.01_beta_0.005_dropsize_0.01_pattern_1",
            (70, 69, 31.5, 16),
            [NAN, NAN, 10],
        ),
    ),
    (driving_stereo, ["", "foggy"], (f"foggy_{SHOT}", (50, 51, 22, 9), USUAL)),
    (driving_stereo, [f"train-left-image/{SEQUENCE}"], (SHOT, (50, 51, 22, 9), USUAL)),
    (tum, ["", TUM, f"{TUM}/rgb"], (f"{TUM}_1305031102.175304", (52.5, 52.5, 31.5, 23.5), USUAL)),
    (scannet, ["", "scans/scene0000_00"], ("scene0000_00_2", (146, 145, 80.5, 60), USUAL)),
    (
        scannet_flat,
        ["", "scene0000_00"],
        ("scene0000_00_frame-000000.color", (58, 57, 31.5, 23.5), USUAL),
    ),
    # The right one of two pixels looks along x/z = tan(30 degrees) / 2, a ray of sqrt(13 / 12).
    (
        scenenet,
        ["", "val", "val/0/223"],
        ("val_0_223_25", (277.128, 289.706, 159.5, 119.5), [NAN, 2.498]),
    ),
    (
        nyu_exported,
        ["", "test", "test/bathroom"],
        ("bathroom_rgb_00045", (518.858, 519.470, 325.582, 253.736), USUAL),
    ),
    (nyu_labelled, ["", MAT, f"{MAT}/train"], ("00000", (51.886, 51.947, 32.108, 24.924), USUAL)),
    (nyu_labelled, [f"{MAT}/test"], ("00002", (51.886, 51.947, 32.108, 24.924), [NAN, 3])),
]


@pytest.mark.parametrize(("build", "places", "expected"), CASES)
def test_each_layout_from_its_root_and_from_inside(root, build, places, expected):
    build(root)
    name, lens, depth_m = expected
    for place in places:
        frames = read(root / place)
        frame = frames[0]
        assert len({one.name for one in frames}) == len(frames)
        assert frame.name == name
        assert astuple(frame.camera)[2:6] == pytest.approx(lens, abs=1e-3)
        np.testing.assert_allclose(frame.image[0, 0], (255, 0, 0), atol=2)
        np.testing.assert_allclose(frame.truth_m, [depth_m], atol=1e-3)
        assert frame.truth_m.dtype == np.float32


def test_a_velodyne_scan_lands_in_either_colour_camera(root):
    # (11, 1.5, -0.4) is (0.6, 1.5, 10) for camera 0, and (-1.5, 0.6, 10) once rectified.
    kitti_raw(root)
    for place, column in (("", 15), (RAW, 15), (f"{RAW}/image_03", 11)):
        truth_m = read(root / place)[0].truth_m
        assert np.argwhere(np.isfinite(truth_m)).tolist() == [[13, column]]
        assert truth_m[13, column] == pytest.approx(10)


def test_the_far_plane_is_sky_with_the_archives_in_one_tree(root):
    virtual_kitti_2(root, archive="")
    (frame,) = read(root / "Scene01/fog/frames/rgb/Camera_1")
    assert frame.sky.tolist() == [[1, 0]]
    assert frame.camera.fx == pytest.approx(200)


def test_only_a_single_video_is_a_stream(root):
    kitti_raw(root)
    kitti_raw(root, DRIVE.replace("0001", "0002"))
    cityscapes(root / "city")
    assert [is_stream(root / place) for place in (RAW, "", "city")] == [True, False, False]
    assert len({frame.name for frame in read(root)}) == 4


def test_frames_without_truth_are_counted_or_kept_when_none_is_needed(root):
    tum(root)
    faults = Counter()
    assert len(read(root, faults=faults)) == 1
    assert faults == {"left out of TUM RGB-D for having no true depth": 1}
    assert [frame.truth_m for frame in read(root, truth=False)] == [None, None]


@pytest.mark.parametrize(
    ("build", "part", "message"),
    [
        (kitti_raw, f"{RAW}/velodyne_points", "velodyne_points"),
        (kitti_selection, "depth_selection/*/groundtruth_depth", "groundtruth_depth"),
        (virtual_kitti_1, "*_depthgt", "depthgt.tar"),
        (virtual_kitti_2, "*_depth", "depth.tar"),
        (cityscapes, "disparity", "disparity and camera"),
        (driving_stereo, "**/*depth-map*", "depth-map"),
        (tum, "*/depth", "depth folder"),
        (scannet, "scans/*/depth", "export_depth_images"),
    ],
)
def test_missing_depth_stops_only_what_needs_it(root, build, part, message):
    build(root)
    for folder in list(root.glob(part)):
        shutil.rmtree(folder)
    assert read(root, truth=False)
    with pytest.raises(NoTruthError, match=f"{root}.*no true depth.*{message}"):
        read(root)


@pytest.mark.parametrize(
    ("build", "part"),
    [
        (kitti_raw, "calib_cam_to_cam.txt"),
        (kitti_depth, "calib_cam_to_cam.txt"),
        (kitti_selection, "*.txt"),
        (virtual_kitti_2, "intrinsic.txt"),
        (cityscapes, "*.json"),
        (driving_stereo, "*.txt"),
        (scannet, "intrinsic_color.txt"),
        (scannet_flat, "_info.txt"),
    ],
)
def test_a_bad_or_missing_calibration_is_named_and_can_be_overridden(root, build, part):
    build(root)
    (file,) = root.rglob(part)
    for content in (b"", b"[1,\n2 x]", b"\xff\xfe"):
        file.write_bytes(content)
        with pytest.raises(CalibrationError, match=f"cannot use {file}"):
            read(root, truth=False)
    file.unlink()
    with pytest.raises(CalibrationError, match=r"calibration is missing.*--hfov"):
        read(root, truth=False)
    camera = read(root, truth=False, hfov=90)[0].camera
    assert camera.fx == pytest.approx(camera.width / 2)


def test_other_missing_parts(root):
    kitti_depth(root / "kitti")
    shutil.rmtree(root / "kitti/raw_data")
    put(root / "scannet/scans/scene0000_00/scene0000_00.sens", "")
    nyu_labelled(root / "nyu")
    (root / "nyu/splits.mat").unlink()
    put(root / "other.mat", "not HDF5")
    for place, message in (
        ("kitti", "unpack the raw drives"),
        ("scannet", "export its .sens file"),
        (f"nyu/{MAT}/test", "put the dataset's splits.mat there"),
        ("other.mat", f"download {MAT}"),
    ):
        with pytest.raises(RecordingError, match=message):
            read(root / place)


def test_a_cut_scan_costs_one_frame(root):
    kitti_raw(root)
    put(root / RAW / "velodyne_points/data/0000000004.bin", bytes(20))
    faults = Counter()
    assert len(read(root, faults=faults)) == 1
    assert "as a Velodyne scan" in next(iter(faults))


def test_another_camera_in_the_tum_layout_does_not_get_the_kinect_lens(root):
    tum(root)
    with pytest.raises(CalibrationError, match="its camera is unknown"):
        read((root / TUM).rename(root / "my robot"))
    assert read(root / "my robot", hfov=60)[0].name.startswith("my_robot_")


def test_two_copies_of_a_frame_are_refused(root):
    cityscapes(root)
    shutil.copytree(root / "leftImg8bit_trainvaltest/leftImg8bit", root / "leftImg8bit")
    with pytest.raises(RecordingError, match="both hold ulm_000001_000019"):
        read(root)


@pytest.mark.parametrize(
    "photo",
    ["color/1.jpg", "photo/0.jpg", "2024/photo/25.jpg", "rgb/1.5.png", "a/rgb_00001.jpg"],
)
def test_photos_are_no_dataset(root, photo):
    red(root / photo, 8, 6)
    assert not find_clips(root)
    with open_recording((root / photo).parent, CameraSettings()) as recording:
        assert recording.kind == "photos"


def test_photos_beside_a_dataset_stay_photos(root):
    tum(root)
    red(root / "cat.jpg", 8, 6)
    assert not find_clips(root)


def test_recognition_stays_out_of_unrelated_folders(root, monkeypatch):
    (root / "holiday/beach/monday").mkdir(parents=True)
    listed, listdir = set(), os.listdir
    monkeypatch.setattr(os, "listdir", lambda path: listed.add(path.name) or listdir(path))
    assert not find_clips(root)
    assert listed <= {"data", "holiday"}


def test_a_dataset_is_found_through_a_link_or_a_dot(root, monkeypatch):
    kitti_raw(root)
    (root / "link").symlink_to(root / RAW)
    monkeypatch.chdir(root / RAW / "image_02")
    assert len(read(root / "link")) == len(read(type(root)(".."))) == 2


def test_pretraining_gets_lazy_sequences_with_truth(root):
    scenenet(root / "one")
    kitti_depth(root / "two")
    named = _by_name([root / "one/val", root / "two/data_depth_annotated/val"])
    assert list(named) == ["SceneNet_RGB-D_val", "KITTI_depth_val"]
    for frames in named.values():
        assert frames[-1].has_truth
        assert len(list(frames)) == len(frames) == 1
    with pytest.raises(RecordingError, match="no known dataset"):
        _by_name([root])


def test_nyu_scenes_of_every_kind_of_name(root):
    scenes = ["bathroom", "kitchen_0028b", "nyu_office_0", "nyu_office_1"]
    for scene in scenes:
        red(root / "sync" / scene / "rgb_00000.jpg", 640, 480)
        codes(root / "sync" / scene / "sync_depth_00000.png", 0, 2500)
    assert [frame.name for frame in read(root)] == [f"{scene}_rgb_00000" for scene in scenes]
