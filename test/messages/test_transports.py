import gzip
import struct
from collections import Counter
from contextlib import suppress
from itertools import product

import cv2
import numpy as np
import pytest
import zstandard
from builders import (
    SECOND,
    compressed,
    encoded,
    image,
    noise,
    read_bag,
    video_packets,
    write_foreign_bag,
)
from hypothesis import given
from hypothesis import strategies as st

from adaptive_depth_ros.errors import DecodeError
from adaptive_depth_ros.geometry.calibration import LensSource
from adaptive_depth_ros.messages.depth_images import decode_depth
from adaptive_depth_ros.messages.images import ColourDecoder
from adaptive_depth_ros.recordings.bag import open_bag
from adaptive_depth_ros.recordings.bag_frames import BagFrames
from adaptive_depth_ros.recordings.bag_writer import build_header
from adaptive_depth_ros.recordings.definitions import EXTRA_TYPES, FFMPEG_PACKET
from adaptive_depth_ros.recordings.media import read_photo
from adaptive_depth_ros.recordings.topics import choose_camera
from adaptive_depth_ros.settings import CameraSettings, RangeSettings

WIDE = np.hstack([noise(seed) for seed in range(8)])
PAN = [WIDE[:, number : number + 64] for number in range(340)]
JPEG = encoded(np.random.default_rng(0).integers(0, 256, (96, 128, 3), np.uint8), ".jpg")


def decode(message):
    return ColourDecoder()(message)


@pytest.mark.parametrize("bits", [10, 12, 14, 16])
def test_any_number_of_bits_in_sixteen_gives_the_same_picture(tmp_path, bits):
    wide = noise().astype(np.uint16) << bits - 8
    (path := tmp_path / "photo.png").write_bytes(encoded(wide[..., ::-1]))
    opaque = np.dstack([wide, np.full((48, 64), 65535, np.uint16)])
    for picture in (
        decode(image(wide, "rgb16")),
        decode(image(opaque, "rgba16")),
        decode(compressed(path.read_bytes(), "png")),
        read_photo(path, LensSource(hfov_deg=60)).image,
    ):
        np.testing.assert_array_equal(picture, noise())


def test_a_dark_frame_does_not_brighten():
    decoder, wide = ColourDecoder(), noise().astype(np.uint16) << 4
    decoder(image(wide, "rgb16"))
    np.testing.assert_array_equal(decoder(image(wide >> 3, "rgb16")), noise() >> 3)


@pytest.mark.parametrize("step", [64, 192])
def test_nv24_agrees_with_the_other_yuv_encodings(step):
    rng = np.random.default_rng(0)
    y, uv = rng.integers(16, 236, (48, 64), np.uint8), rng.integers(16, 241, (48, 32, 2), np.uint8)
    planes = np.vstack([y, uv.repeat(2, 1).reshape(96, 64)])
    message = image(planes, "nv24", height=48)
    message.step = step
    packed = image(np.dstack([y, uv.reshape(48, 64)]), "yuyv")
    np.testing.assert_allclose(decode(message), decode(packed).astype(int), atol=1)


def zstd(raw, compress):
    fields = (raw.height, raw.width, raw.is_bigendian, raw.step, len(raw.encoding))
    data = struct.pack("<IIBII", *fields) + raw.encoding.encode() + compress(raw.data.tobytes())
    return compressed(data, "zstd")


@pytest.mark.parametrize("compress", [gzip.compress, zstandard.compress])
def test_the_zstd_transport_carries_colour_and_depth(compress):
    np.testing.assert_array_equal(
        decode(zstd(image(noise(), "rgb8", padding=2), compress)), noise()
    )
    depth = zstd(image(np.full((2, 3), 1500, np.uint16), "16UC1"), compress)
    np.testing.assert_array_equal(decode_depth(depth), np.full((2, 3), 1.5))
    with pytest.raises(DecodeError):
        decode(zstd(image(noise(), "rgb8"), lambda data: compress(data)[:300]))


@given(st.integers(700, len(JPEG) - 200), st.sampled_from([b"", b"\xff\xd9", bytes(20_000)]))
def test_a_jpeg_that_lost_its_end_is_refused(length, ending):
    with pytest.raises(DecodeError, match="lost data"):
        decode(compressed(JPEG[:length] + ending, "jpeg"))


@pytest.mark.parametrize("ending", [b"", b"\xff\xd9", bytes(100)], ids=["cut", "ended", "padded"])
def test_a_jpeg_that_lost_its_last_bytes_differs_in_its_last_block_at_most(ending):
    whole, passed = decode(compressed(JPEG, "jpeg")), 0
    for length in range(len(JPEG) - 200, len(JPEG) - 2):
        with suppress(DecodeError):
            differs = decode(compressed(JPEG[:length] + ending, "jpeg")) != whole
            # Colour is interpolated, so the block reaches one pixel farther.
            differs[-17:, -17:] = False
            assert not differs.any()
            passed += 1
    # A zero of padding cannot be told from a last zero of data.
    assert bool(passed) == ending.startswith(b"\0")


def test_a_jpeg_that_lost_its_middle_is_refused():
    with pytest.raises(DecodeError, match="lost data"):
        decode(compressed(JPEG[:3000] + JPEG[4400:], "jpeg"))


@given(st.integers(700, len(JPEG) - 1500), st.integers(32, 1400))
def test_a_jpeg_with_a_stretch_of_zeros_is_refused(start, lost):
    with pytest.raises(DecodeError, match="lost data"):
        decode(compressed(JPEG[:start] + bytes(lost) + JPEG[start + lost :], "jpeg"))


@pytest.mark.parametrize("flag", [cv2.IMWRITE_JPEG_OPTIMIZE, cv2.IMWRITE_JPEG_PROGRESSIVE])
@pytest.mark.parametrize("wanted", [0, 1])
def test_a_mostly_black_jpeg_is_whole(flag, wanted):
    picture = np.pad(noise(), ((400, 400), (0, 500), (0, 0)))
    data = cv2.imencode(".jpg", picture, [flag, wanted])[1]
    expected = cv2.imdecode(data, cv2.IMREAD_COLOR)[..., ::-1]
    np.testing.assert_array_equal(decode(compressed(data.tobytes(), "jpeg")), expected)


@pytest.mark.parametrize(
    "data",
    [
        JPEG[:-2],
        JPEG + bytes(99),
        JPEG[:-2] + bytes(99) + JPEG[-2:],
        JPEG[:-2] + b"extra bytes" + JPEG[-2:],
        JPEG[:20] + bytes(2) + JPEG[20:],
        JPEG[: JPEG.index(b"\xff\xc4")] + JPEG[JPEG.index(b"\xff\xda") :],
    ],
    ids=["no end", "padded", "padded inside", "stray at end", "stray in header", "no tables"],
)
def test_a_webcams_harmless_quirks_pass(data):
    expected = cv2.imdecode(np.frombuffer(JPEG, np.uint8), cv2.IMREAD_COLOR)[..., ::-1]
    np.testing.assert_array_equal(decode(compressed(data, "jpeg")), expected)


def test_jpeg_bytes_under_a_raw_encoding_are_decoded():
    raw = image(np.zeros((96, 128, 2), np.uint8), "yuv422")
    raw.data[: len(JPEG)] = np.frombuffer(JPEG, np.uint8)
    np.testing.assert_array_equal(decode(raw), decode(compressed(JPEG, "jpeg")))


def records_of(packets, form):
    for sent, (number, data) in enumerate(packets):
        message = compressed(data, form, SECOND + number * SECOND // 10)
        yield "/camera/image/compressed", SECOND + (sent + 3) * SECOND // 10, message


def numbers_of(frames):
    """Which pictures these are by their stamps, having checked that their pixels agree."""
    numbers = [(frame.stamp_ns - SECOND) * 10 // SECOND for frame in frames]
    for number, frame in zip(numbers, frames, strict=True):
        errors = [
            abs(frame.image - one.astype(int)).mean()
            for one in PAN[max(number - 1, 0) : number + 2]
        ]
        assert np.argmin(errors) == min(number, 1)
    return numbers


@pytest.mark.parametrize(
    ("encoder", "form", "options"),
    [
        ("libx264", "h264", {}),
        ("libx264", "h264", {"tune": "film", "x264-params": "cqm=jvt"}),
        ("libx265", "h265", {}),
        ("libx265", "hevc", {"tune": "grain"}),
    ],
)
def test_video_gives_each_picture_under_its_own_stamp(tmp_path, encoder, form, options):
    records = records_of(video_packets(PAN[:20], encoder, **options), form)
    frames, faults, _ = read_bag(tmp_path / "bag", records, hfov=60)
    assert (numbers_of(frames), faults) == (list(range(20)), {})


@pytest.mark.parametrize(
    ("form", "harm"), [*product(["h264", "h265"], ["lost", "joined late"]), ("h264", "cut")]
)
def test_after_a_loss_video_is_refused_until_the_next_keyframe(tmp_path, form, harm):
    packets = video_packets(PAN[:12], form.replace("h", "libx"))
    cut = [(0, packets[0][1][:-150])]
    kept = {"lost": packets[:3] + packets[4:], "cut": cut + packets[1:], "joined late": packets[2:]}
    frames, faults, _ = read_bag(tmp_path / "bag", records_of(kept[harm], form), hfov=60)
    assert numbers_of(frames) == [0, 1, 2] * (harm == "lost") + [8, 9, 10, 11]
    assert len(frames) + faults.total() == len(kept[harm])
    assert "H.26" in next(iter(faults))


def test_ffmpeg_packets_are_found_and_can_be_sampled(tmp_path):
    def packet(number, data):
        return lambda types: types[FFMPEG_PACKET](
            header=build_header(SECOND + number * SECOND // 10, "camera"),
            width=64,
            height=48,
            encoding="h264;yuv420p;bgr8;rgb8",
            pts=number,
            flags=0,
            is_bigendian=False,
            data=np.frombuffer(data, np.uint8),
        )

    records = [
        ("/front/image/ffmpeg", SECOND + n * SECOND // 10, packet(n, data))
        for n, data in video_packets(PAN)
    ]
    with open_bag(write_foreign_bag(tmp_path / "bag", records, EXTRA_TYPES)) as bag:
        assert choose_camera(bag, "/front/image") == "/front/image/ffmpeg"
        source = BagFrames(bag, CameraSettings(hfov=60))
        frames = list(source.read(RangeSettings(start=0.5, every=330), faults := Counter()))
    assert (numbers_of(frames), faults) == ([5, 335], {})
