import struct

import cv2
import numpy as np
import pytest
from builders import compressed, encoded, image, noise
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from adaptive_depth_ros.errors import DecodeError
from adaptive_depth_ros.messages.depth_images import decode_depth, decode_rvl, to_millimetres
from adaptive_depth_ros.messages.images import ColourDecoder

ORANGE = np.full((8, 12, 3), (220, 120, 30), np.uint8)
pictures = arrays(np.uint8, st.tuples(st.integers(1, 6), st.integers(1, 6), st.just(3)))
codes = arrays(np.uint16, array_shapes(min_dims=2, max_dims=2, max_side=9))


@given(
    pictures,
    st.sampled_from(["rgb", "bgr", "rgba", "bgra"]),
    st.sampled_from([8, 16]),
    st.integers(0, 5),
    st.booleans(),
)
def test_every_lossless_form_gives_the_same_picture(rgb, order, bits, padding, big_endian):
    rgb[0, 0, 0] = 255
    planes = np.dstack([rgb[..., "rgb".find(channel)] for channel in order])
    planes = planes.astype(np.uint16) * 257 if bits == 16 else planes
    np.testing.assert_array_equal(
        ColourDecoder()(image(planes, f"{order}{bits}", padding=padding, big_endian=big_endian)),
        rgb,
    )


@pytest.mark.parametrize("pattern", ["rggb", "bggr", "gbrg", "grbg"])
def test_bayer_patterns_are_read_from_the_first_row(pattern):
    mosaic = np.tile(
        np.uint8([ORANGE[0, 0, "rgb".index(c)] for c in pattern]).reshape(2, 2), (4, 6)
    )
    np.testing.assert_array_equal(ColourDecoder()(image(mosaic, f"bayer_{pattern}8")), ORANGE)
    np.testing.assert_array_equal(
        ColourDecoder()(compressed(encoded(mosaic), f"bayer_{pattern}8; png compressed")), ORANGE
    )


@pytest.mark.parametrize("encoding", ["yuv422", "yuv422_yuy2", "nv12", "nv21"])
def test_yuv_orders(encoding):
    y, u, v = 136, 74, 178
    layouts = {
        "yuv422": np.tile([[u, y], [v, y]], (8, 6, 1)),
        "yuv422_yuy2": np.tile([[y, u], [y, v]], (8, 6, 1)),
        "nv12": np.vstack([np.full((8, 12), y), np.tile([u, v], (4, 6))]),
        "nv21": np.vstack([np.full((8, 12), y), np.tile([v, u], (4, 6))]),
    }
    np.testing.assert_allclose(
        ColourDecoder()(image(layouts[encoding].astype(np.uint8), encoding, height=8)),
        ORANGE,
        atol=2,
    )


@pytest.mark.parametrize("form", ["png", "rgb8; png compressed bgr8", ""])
def test_compressed_channels_are_trusted_over_the_format(form):
    np.testing.assert_array_equal(
        ColourDecoder()(compressed(encoded(noise()[..., ::-1]), form)), noise()
    )


def test_bad_images_name_their_fault():
    short, huge = image(noise(), "rgb8"), bytearray(encoded(noise(), ".jpg"))
    short.data = short.data[:-1]
    struct.pack_into(">HH", huge, huge.index(b"\xff\xc0") + 5, 9000, 9000)
    for message, fault in (
        (short, "cannot hold 48 rows"),
        (image(noise(), "hsv8"), "'hsv8' is not one of"),
        (compressed(b"junk", "jpeg"), "not a JPEG or PNG"),
        (compressed(encoded(noise(), ".jpg")[:900], "jpeg"), "cut short"),
        (compressed(bytes(huge), "jpeg"), "9000x9000; the limit"),
    ):
        with pytest.raises(DecodeError, match=fault):
            ColourDecoder()(message)


def encode_rvl(values):
    flat, numbers, previous = values.ravel().tolist(), [], 0
    while flat:
        zeros = next((i for i, value in enumerate(flat) if value), len(flat))
        flat = flat[zeros:]
        others = next((i for i, value in enumerate(flat) if not value), len(flat))
        numbers += [zeros, others]
        for value in flat[:others]:
            numbers.append(
                2 * (value - previous) if value >= previous else 2 * (previous - value) - 1
            )
            previous = value
        flat = flat[others:]
    digits = ""
    for number in numbers:
        *first, last = map(int, reversed(f"{number:o}"))
        digits += "".join(f"{digit + 8:x}" for digit in first) + str(last)
    words = [int(digits[i : i + 8].ljust(8, "0"), 16) for i in range(0, len(digits), 8)]
    return struct.pack(f"<II{len(words)}I", *values.shape[::-1], *words)


def test_rvl_against_a_word_worked_out_by_hand():
    # One zero, two values; +5 is zigzag 10 (nibbles a, 1); -1 is zigzag 1.
    assert decode_rvl(struct.pack("<III", 3, 1, 0x12A11000)).tolist() == [[0, 5, 4]]


@given(codes, st.booleans())
def test_millimetre_forms_agree(values, big_endian):
    expected = np.where((values > 0) & (values < 65535), values / np.float32(1000), np.nan)
    for message in (
        image(values, "16UC1", padding=3, big_endian=big_endian),
        image(values, "mono16"),
        image(expected.astype("f4"), "32FC1", big_endian=big_endian),
        compressed(bytes(12) + encoded(values), "16UC1; compressedDepth png"),
        compressed(bytes(12) + encode_rvl(values), "16UC1; compressedDepth rvl"),
    ):
        np.testing.assert_allclose(decode_depth(message), expected, rtol=1e-6)


@given(st.binary(max_size=40))
def test_damaged_rvl_is_refused_or_has_its_stated_size(body):
    try:
        shape = decode_rvl(struct.pack("<II", 5, 4) + body).shape
    except DecodeError:
        return
    assert shape == (4, 5)


def test_compressed_float_depth_is_quantised_inverse_depth():
    data = struct.pack("<iff", 0, 10100.0, -1009.0) + encoded(np.uint16([[0, 4041, 1]]))
    np.testing.assert_allclose(
        decode_depth(compressed(data, "32FC1; compressedDepth")), [[np.nan, 2, 10]]
    )


def test_eight_bit_depth_is_refused():
    grey = cv2.cvtColor(noise(), cv2.COLOR_RGB2GRAY)
    for message in (
        image(grey, "mono8"),
        compressed(bytes(12) + encoded(grey), "16UC1; compressedDepth"),
    ):
        with pytest.raises(DecodeError, match="not metric depth"):
            decode_depth(message)


def test_millimetres_are_zero_where_they_cannot_be_told():
    assert to_millimetres(np.float32([1.2344, 65.535, 65.6, np.inf, np.nan])).tolist() == [
        1234,
        65535,
        0,
        0,
        0,
    ]
