import struct
from collections import Counter
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image, ImageOps, features

from adaptive_depth_ros.errors import RecordingError
from adaptive_depth_ros.recordings.inputs import open_recording
from adaptive_depth_ros.settings import CameraSettings, RangeSettings

SCENE = np.random.default_rng(0).integers(0, 256, (12, 40, 3), np.uint8).repeat(4, 0).repeat(4, 1)


def read(path, **chosen):
    faults = Counter()
    with open_recording(path, CameraSettings(hfov=60)) as recording:
        frames = recording.read(RangeSettings(**chosen), faults)
        return {frame.name: frame.image for frame in frames}, faults


def film(path, codec="libx264", times=range(60)):
    with av.open(str(path), "w", options={"movflags": "faststart"}) as video:
        stream = video.add_stream(codec, 30, options={"g": "10", "sc_threshold": "1000000000"})
        stream.codec_context.width, stream.codec_context.height = 64, 48
        stream.codec_context.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        for n, at in enumerate(times):
            frame = av.VideoFrame.from_ndarray(SCENE[:, n : n + 64].copy(), "rgb24")
            frame.pts, frame.time_base = at, Fraction(1, 30)
            video.mux(stream.encode(frame))
        video.mux(stream.encode())
    return path


def span_of(path, first, last):
    with av.open(str(path)) as video:
        places = [packet.pos for packet in video.demux() if packet.size]
    return places[first], places[last]


FILMS = [("a.mp4", "libx264"), ("a.mp4", "mpeg4"), ("a.mkv", "libx264"), ("a.avi", "mjpeg")]


def test_tags_that_are_not_utf_8_do_no_harm(tmp_path):
    data = (path := film(tmp_path / "a.mkv")).read_bytes()
    assert b"Lavf" in data
    path.write_bytes(data.replace(b"Lavf", b"caf\xe9"))
    assert len(read(path)[0]) == 60


@pytest.mark.parametrize(("name", "codec"), [*FILMS, ("a.ts", "libx264")])
def test_a_video_is_read_past_its_damage(tmp_path, name, codec):
    whole, faults = read(path := film(tmp_path / name, codec))
    assert (len(whole), faults) == (60, {})
    data, (start, end) = path.read_bytes(), span_of(path, 13, 17)
    path.write_bytes(data[:start] + bytes(end - start) + data[end:])
    frames, faults = read(path)
    assert set(whole) - set(frames) <= {f"{n:06d}" for n in range(10, 30)}
    assert faults == {f"lost from {path}, which is damaged or cut short": 60 - len(frames)}
    for number, image in frames.items():
        np.testing.assert_array_equal(image, whole[number])
    assert not read(path, start=1)[1]


@pytest.mark.parametrize(("name", "codec"), FILMS)
def test_the_end_that_a_video_has_lost_is_counted(tmp_path, name, codec):
    path = film(tmp_path / name, codec)
    path.write_bytes(path.read_bytes()[: span_of(path, 30, 30)[0] + 10])
    frames, faults = read(path)
    assert (len(frames), faults.total()) == (30, 30)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_a_varying_frame_rate_is_not_damage(tmp_path, name):
    frames, faults = read(film(tmp_path / name, times=[*range(90, 100), *range(120, 160, 4)]))
    assert (list(frames), faults) == ([f"{n:06d}" for n in range(20)], {})


def test_a_phones_video_is_turned_upright(tmp_path):
    stored = read(path := film(tmp_path / "a.mp4", times=[0]))[0]["000000"]
    data = bytearray(path.read_bytes())
    quarter_clockwise = (0, 1 << 16, 0, -1 << 16, 0, 0, 0, 0, 1 << 30)
    struct.pack_into(">9i", data, data.index(b"tkhd") + 44, *quarter_clockwise)
    path.write_bytes(data)
    np.testing.assert_array_equal(read(path)[0]["000000"], np.rot90(stored, -1))


def test_a_video_over_the_size_limit_is_refused_by_its_header(tmp_path):
    (path := tmp_path / "a.y4m").write_bytes(b"YUV4MPEG2 W9000 H8000 F30:1 C420\nFRAME\n")
    with pytest.raises(RecordingError, match=r"a\.y4m: the picture is 9000x8000; the limit"):
        read(path)


@pytest.mark.parametrize("content", [b"", b"no film"])
def test_what_is_no_video_says_so(tmp_path, content):
    (path := tmp_path / "a.mp4").write_bytes(content)
    with pytest.raises(RecordingError, match=r"cannot open .* as a video"):
        read(path)


def test_pictures_that_are_not_read_are_counted(tmp_path):
    picture = Image.fromarray(SCENE)
    picture.save(tmp_path / "a.JFIF", "JPEG")
    picture.save(tmp_path / "b.gif")
    picture.save(tmp_path / "c", "PNG")
    picture.save(tmp_path / "d.dng", "TIFF")
    for name in ("e.heic", "f.HEIC", "notes.txt", "._a.jpg"):
        (tmp_path / name).write_bytes(b"\0\0\0\x18ftypheic")
    frames, faults = read(tmp_path)
    assert list(frames) == ["a"]
    assert {reason.split()[0]: n for reason, n in faults.items()} == {
        ".gif": 1,
        "pictures": 1,
        ".dng": 1,
        ".heic": 2,
    }
    reason = ".heic pictures are not read; save them as .jpg or .png"
    assert read(tmp_path / "e.heic") == ({}, {reason: 1})


@pytest.mark.parametrize("ending", ["jpg", "png", "tif", "webp", "avif"])
def test_photos_are_turned_as_pillow_turns_them(tmp_path, ending):
    if ending == "avif" and "avif" not in features.get_supported_modules():
        pytest.skip("this Pillow has no AVIF")
    for orientation in range(1, 9):
        (exif := Image.Exif())[274] = orientation
        path = tmp_path / f"{orientation}.{ending}"
        Image.fromarray(SCENE[:16, :24, 0]).convert("RGB").save(path, exif=exif, quality=95)
        with Image.open(path) as picture:
            expected = np.asarray(ImageOps.exif_transpose(picture))
        np.testing.assert_allclose(read(path)[0][path.stem], expected, atol=6)
