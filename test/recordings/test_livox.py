import numpy as np
import pytest
from builders import SECOND
from hypothesis import given
from hypothesis import strategies as st

from adaptive_depth_ros.messages.clouds import decode_cloud
from adaptive_depth_ros.messages.fields import stamp_ns
from adaptive_depth_ros.recordings.bag_writer import build_header
from adaptive_depth_ros.recordings.definitions import LIVOX_CLOUDS
from adaptive_depth_ros.recordings.livox import decode_livox
from adaptive_depth_ros.recordings.message_types import typestore_for

KIND = LIVOX_CLOUDS[0]


@pytest.mark.parametrize("ros1", [False, True])
@given(st.text("abc_/", max_size=12), st.integers(2, 9))
def test_the_array_agrees_with_the_general_decoder(ros1, frame, count):
    store, rng = typestore_for(KIND, "", ros1=False), np.random.default_rng(count)
    point = store.types[KIND.replace("Msg", "Point")]
    points = [point(n * 10**7, *rng.normal(size=3), 9, 1, 2) for n in range(count)]
    header = build_header(5 * SECOND + 7, frame)
    data = store.serialize_cdr(
        store.types[KIND](header, 1, count, 0, np.zeros(3, "u1"), points), KIND
    )
    expected = decode_cloud(store.deserialize_cdr(data, KIND))
    data = bytes(store.cdr_to_ros1(data, KIND) if ros1 else data)
    found = decode_livox(data, ros1=ros1)
    assert (found.header.frame_id, stamp_ns(found)) == (frame, 5 * SECOND + 7)
    np.testing.assert_equal(decode_cloud(found), expected)
    assert decode_livox(data[:-9], ros1=ros1) is None
