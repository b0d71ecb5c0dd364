import cv2
import numpy as np
import platformdirs
import pytest
from builders import (
    CAMERA,
    SECOND,
    camera_records,
    encoded,
    image,
    info,
    small_domain,
    write_bag,
    write_motorcycle_bag,
)

from adaptive_depth_ros.bank.bank import Bank
from adaptive_depth_ros.messages.depth_images import decode_depth
from adaptive_depth_ros.messages.fields import stamp_ns
from adaptive_depth_ros.recordings.bag import open_bag
from adaptive_depth_ros.recordings.bag_writer import write_recording
from adaptive_depth_ros.recordings.folder import FrameFolder


def test_a_bag_gives_one_depth_and_one_camera_info_a_frame(cli, tmp_path):
    black = image(np.zeros((48, 64, 3), np.uint8), "rgb8", at_ns=11 * SECOND)
    source = write_bag(
        tmp_path / "in", [*camera_records(3), ("/camera/image_raw", 11 * SECOND, black)]
    )
    assert "1 frame: the picture is blank" in cli("run", source, "--out", tmp_path / "out")
    with open_bag(tmp_path / "out") as bag:
        depths, infos = (
            [*map(bag.decode, bag.records([f"/depth/{name}"]))] for name in ("image", "camera_info")
        )
    stamps = [10 * SECOND, 101 * SECOND // 10, 102 * SECOND // 10, 11 * SECOND]
    assert list(map(stamp_ns, depths)) == list(map(stamp_ns, infos)) == stamps
    assert (depths[0].encoding, depths[0].header.frame_id) == ("32FC1", "camera")
    np.testing.assert_array_equal(infos[0].p.reshape(3, 4)[:, :3], CAMERA.matrix)
    assert [np.isfinite(decode_depth(depth)).any() for depth in depths] == [True, True, True, False]


def test_a_frame_folder_gives_what_python_gives(cli, place, estimator, tmp_path):
    cli("run", place, "--out", tmp_path / "out", "--every", 10, "--device", "cpu")
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [
        "000.npy",
        "010.npy",
        "020.npy",
    ]
    frame = FrameFolder(place)[10]
    np.testing.assert_array_equal(
        np.load(tmp_path / "out/010.npy"), estimator(frame.image, frame.camera).metres
    )
    assert "exists already" in cli("run", place, "--out", tmp_path / "out", fails=True)


def test_photos_need_a_lens_and_get_previews(cli, photo, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(platformdirs.user_cache_path()))
    monkeypatch.setenv("HOME", str(tmp_path))
    (folder := tmp_path / "my [red] photos").mkdir()
    (folder / "é.jpg").write_bytes(encoded(photo.image, ".jpg"))
    (folder / "broken.jpg").write_bytes(b"junk")
    assert "--hfov" in cli("run", folder, "--out", tmp_path / "out", fails=True)
    assert "my [red] photos/broken.jpg" in cli(
        "run", "~/my [red] photos", "--out", "~/out", "--hfov", 40
    )
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["é.npy", "é.preview.jpg"]
    (folder / "é.png").write_bytes(encoded(photo.image))
    assert "two images are named é" in cli(
        "run", folder, "--out", tmp_path / "again", "--hfov", 40, fails=True
    )
    assert not (tmp_path / "again").exists()


def test_a_video_gives_arrays_and_a_preview_video(cli, photo, tmp_path):
    writer = cv2.VideoWriter(
        str(tmp_path / "in.mp4"), cv2.VideoWriter.fourcc(*"mp4v"), 10, (320, 240)
    )
    for step in range(10):
        writer.write(photo.image[100:340, 10 * step : 10 * step + 320, ::-1].copy())
    writer.release()
    cli(
        "run",
        tmp_path / "in.mp4",
        "--out",
        tmp_path / "out",
        "--hfov",
        30,
        "--start",
        0.4,
        "--every",
        2,
    )
    assert sorted(path.stem for path in (tmp_path / "out").glob("*.npy")) == [
        "000004",
        "000006",
        "000008",
    ]
    assert cv2.VideoCapture(str(tmp_path / "out/preview.mp4")).get(cv2.CAP_PROP_FRAME_COUNT) == 3


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--quality", "best"], "allowed: fast"),
        (["--domain", "x"], "no domain 'x'"),
        (["--model", "/nowhere"], "written by pretrain"),
        (["--outputs", "cloud"], "give some of depth,uncertainty,points,scan"),
        (["--outputs", "scan"], "need a bag"),
    ],
)
def test_bad_flags_end_with_a_message(cli, place, tmp_path, flags, message):
    assert message in cli("run", place, "--out", tmp_path / "out", *flags, fails=True)


def test_inspect_says_what_is_there_and_draws_the_truth(cli, tmp_path):
    write_motorcycle_bag(tmp_path / "bag", frames=4)
    text = cli("inspect", tmp_path / "bag", "--out", tmp_path / "pictures")
    assert "/camera/image_raw: 741x500 rgb8 in camera_optical, 41 degrees wide" in text
    assert "learn: ready" in text
    assert len(list((tmp_path / "pictures").glob("*.png"))) == 4


def test_inspect_says_what_is_missing(cli, tmp_path):
    assert "learn: not ready: no truth topic" in cli(
        "inspect", write_bag(tmp_path / "a", camera_records())
    )
    zeros = ("/camera/camera_info", 0, info(k=np.zeros(9), p=np.zeros(12)))
    text = cli("inspect", write_bag(tmp_path / "b", [next(camera_records()), zeros]))
    assert "run: not ready: unusable intrinsics: fx is 0" in text


def test_domains_are_listed_shown_removed_and_rolled_back(cli, tmp_path):
    for seed in (1, 2):
        Bank(tmp_path / "bank").add(small_domain("yard", seed))
    assert all(name in cli("domains") for name in ("indoor", "driving", "yard"))
    cli("domains", "rollback", "yard")
    assert '"seed": 1' in cli("domains", "show", "yard")
    cli("domains", "remove", "yard")
    assert "yard" not in cli("domains")
    assert "no domain 'indoor' in" in cli("domains", "remove", "indoor", fails=True)


def test_a_bag_gets_each_output_that_is_asked_for(cli, drive, tmp_path):
    write_recording(tmp_path / "in", drive[:3])
    names = ("image", "uncertainty", "points", "scan")
    outputs = ("--outputs", "depth, Uncertainty,points,scan", "--camera-height", 1.0)
    cli("run", tmp_path / "in", "--out", tmp_path / "out", *outputs)
    with open_bag(tmp_path / "out") as bag:
        depths, errors, clouds, scans = topics = [
            [*map(bag.decode, bag.records([f"/depth/{name}"]))] for name in names
        ]
    assert all([*map(stamp_ns, one)] == [f.stamp_ns for f in drive[:3]] for one in topics)
    depth_m, error = (one[0].data.view("f4") for one in (depths, errors))
    np.testing.assert_array_equal(np.isfinite(error), np.isfinite(depth_m))
    assert 0.02 < np.nanmedian(error) < 0.5
    z_m = clouds[0].data.view("f4").reshape(-1, clouds[0].point_step // 4)[:, 2]
    assert np.nanmedian(z_m) == pytest.approx(np.median(depth_m[np.isfinite(depth_m)]), rel=0.05)
    assert np.isfinite(scans[-1].ranges).any()


def test_a_frame_folder_gets_uncertainty_beside_depth(cli, place, estimator, tmp_path):
    cli("run", place, "--out", tmp_path / "out", "--max-frames=1", "--outputs=depth,uncertainty")
    frame = FrameFolder(place)[0]
    np.testing.assert_allclose(
        np.load(tmp_path / "out/000.uncertainty.npy"),
        estimator(frame.image, frame.camera).uncertainty,
        rtol=0.1,
    )
