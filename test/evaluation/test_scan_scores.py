import numpy as np
import pytest
from worlds import BODY, lens, sight, view

from adaptive_depth_ros.evaluation.scan_scores import judge_scan, shares, true_floor, true_points
from adaptive_depth_ros.geometry.ground import Mount

WALL = (2.0, (0, 0.7), (0, 1))


def figures(predicted, true, hidden=np.s_[:0], **settings):
    (frame, depth), truth = view(lens(), predicted), view(lens(), true)[1]
    depth.metres[:, hidden] = np.nan
    points_m = true_points(truth.metres, frame.camera)
    truths = {"": np.c_[points_m, 0.5 - points_m[:, 1]]}
    found = shares(judge_scan(sight(frame, depth, **settings).within("", BODY), truths).counts)
    return [found.get(f"scan_{kind}") for kind in ("missed", "unknown", "false")]


def test_each_kind_of_error_counts_as_defined():
    assert figures([WALL], [WALL]) == pytest.approx([0, 0, 0], abs=0.05)
    assert figures([(2.4, (0, 0.84), (0, 1))], [WALL])[0] < 0.06
    assert figures([(2.6, (0, 0.91), (0, 1))], [WALL])[0] == 1
    assert figures([], [WALL], np.s_[:170]) == [0, 1, 0]
    assert figures([WALL], []) == [None, None, pytest.approx(19.3 / 80, abs=0.02)]
    assert figures([], [(4.0, *WALL[1:])]) == [None, None, 0]


def test_on_roads_what_is_low_is_neither_an_obstacle_nor_a_false_mark():
    low = [(2.0, (0, 0.7), (0, 0.3))]
    assert figures([], low)[0] == 1
    assert figures(low, low, scan_range=20) == [None, None, pytest.approx(0, abs=0.02)]


def test_an_unknown_floor_is_fitted_to_sparse_truth():
    frame, depth = view(lens(pitch_deg=15), [WALL])
    points_m = true_points(depth.metres, frame.camera)[::50]
    floor = true_floor(points_m, Mount(), 0)
    assert (*floor.down, floor.height_m) == pytest.approx((*depth.floor.down, 0.5), abs=0.01)
    assert true_floor(points_m[:0], Mount(), 0) is None
