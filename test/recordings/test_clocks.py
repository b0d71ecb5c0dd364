from collections import Counter

import numpy as np
import pytest
from builders import (
    LEVEL,
    OPTICAL,
    SECOND,
    camera_records,
    cloud,
    image,
    noise,
    odometry,
    read_bag,
    tf,
    write_bag,
)

from adaptive_depth_ros.clocks import Clock, shift_between
from adaptive_depth_ros.recordings.inputs import open_recording
from adaptive_depth_ros.settings import CameraSettings, RangeSettings, TruthSettings

START, HOUR, TICK = 1_700_000_000 * SECOND, 3600 * SECOND, SECOND // 10
MOUNTS = tf(("base_link", "camera", (0, 0, 0), OPTICAL), ("base_link", "lidar", (0, 0, 0), LEVEL))
UPTIME, ZERO = -START / 1e9 + 50, None


def drive(*, leads_s, latencies_s=(0, 0, 0)):
    """Towards a point at 10 m/s. The camera, the LiDAR and odometry each have their own clock."""
    yield "/tf_static", START, MOUNTS
    for number in range(-2, 32):
        at_ns = START + number * TICK
        stamps = [0 if lead_s is ZERO else at_ns + round(lead_s * 1e9) for lead_s in leads_s]
        logged = [at_ns + round(latency_s * 1e9) for latency_s in latencies_s]
        if 0 <= number < 30:
            yield "/camera/image", logged[0], image(noise(), "rgb8", at_ns=stamps[0])
        yield "/points", logged[1], cloud(np.float32([[50 - number, 0.1, 0.1]]), stamps[1])
        yield "/odom", logged[2], odometry(stamps[2], (number, 0, 0))


def check(tmp_path, records, every=1, **truth):
    chosen = RangeSettings(every=every)
    frames, faults, notes = read_bag(
        tmp_path / "bag", records, TruthSettings(**truth), chosen, hfov=60
    )
    assert not faults
    travelled_m = np.arange(0, 30, every)
    np.testing.assert_allclose([np.nanmin(f.truth_m) for f in frames], 50 - travelled_m, atol=1e-3)
    np.testing.assert_allclose([f.odometry.pose[0, 3] for f in frames], travelled_m, atol=1e-3)
    return notes


@pytest.mark.parametrize("every", [1, 25])
@pytest.mark.parametrize(
    ("leads_s", "latencies_s", "note"),
    [
        ((ZERO, ZERO, ZERO), (0, 0, 0), "stamps of zero"),
        ((ZERO, 0, 0), (0, 0.12, 0), "stamps of zero"),
        ((0, ZERO, 0), (0.03, 0, 0), "stamps of zero"),
        ((0, 37, 0), (0.03, 0.12, 0), "/points is 37.000 s ahead of"),
        ((0, UPTIME, 0), (0.03, 0, 0), "/points is 1699999950.000 s behind"),
        ((0, 0, UPTIME), (0.03, 0.12, 0), "/odom is 1699999950.000 s behind"),
        ((0.33, 0, 0), (0, 0.12, 0.01), "/points is 0.330 s behind"),
        ((UPTIME, 0, 0), (0, 0.12, 0.01), "/odom is 1699999950.000 s ahead of"),
        ((UPTIME, UPTIME + 37, UPTIME), (0.03, 0.12, 0), "/points is 37.000 s ahead of"),
    ],
)
def test_other_clocks_pair_rightly_and_are_reported(tmp_path, leads_s, latencies_s, note, every):
    assert note in check(tmp_path, drive(leads_s=leads_s, latencies_s=latencies_s), every)


@pytest.mark.parametrize("every", [1, 25])
@pytest.mark.parametrize(
    ("lead_s", "latencies_s"),
    [(0, (1.3, 0.1, 0)), (0, (0, 0.9, 0.3)), (UPTIME, (0.4, 0.1, 0)), (0.6, (0.03, 0.3, 0))],
)
def test_latency_and_a_shared_clock_stay_as_they_are(tmp_path, lead_s, latencies_s, every):
    assert not check(tmp_path, drive(leads_s=[lead_s] * 3, latencies_s=latencies_s), every)


@pytest.mark.parametrize(("lead_s", "latency_s"), [(37, 0), (-HOUR / 1e9, 0), (37, 37), (-0.2, 0)])
def test_a_time_offset_takes_any_value(tmp_path, lead_s, latency_s):
    records = drive(leads_s=(0, lead_s, 0), latencies_s=(0, latency_s, 0))
    assert not check(tmp_path, records, time_offset=-lead_s)


def test_a_sweep_on_its_uptime_is_dated_back_from_its_arrival(tmp_path):
    records = [one for one in drive(leads_s=(0, 0, 0)) if one[0] != "/points"]
    for number in range(-1, 31):
        points = np.float32([[50 - number, 0.1, 0.1], [49.2 - number, 9, 0.1]])
        message = cloud(points, 50 * SECOND + number * TICK, time=np.float32([0, 0.08]))
        records.append(("/points", START + number * TICK + 80_000_000, message))
    check(tmp_path, records)


def test_one_late_message_is_no_other_clock():
    camera, sensor = Clock(), Clock()
    sensor.read(START, START + TICK)
    late = sensor.read(START + TICK, START + 2 * SECOND + TICK + 1)
    assert shift_between(camera.read(START, START).lead, late.lead).ns == 0


def test_one_late_frame_does_not_hide_that_a_camera_stamps_ahead():
    camera = Clock()
    for number, late_ns in enumerate([0] * 9 + [SECOND]):
        taken = camera.read(START + (number + 3) * TICK, START + number * TICK + late_ns)
    assert shift_between(taken.lead, Clock().read(START, START).lead).ns == -3 * TICK


@pytest.mark.parametrize("rate", [0.1, 10])
def test_a_simulator_keeps_its_stamps_at_any_speed(rate):
    camera, sensor = Clock(), Clock()
    for at_ns in range(SECOND, 9 * SECOND, TICK):
        theirs = sensor.read(at_ns, START + round(at_ns / rate))
        ours = camera.read(at_ns + TICK // 2, START + round((at_ns + TICK // 2) / rate))
        assert shift_between(ours.lead, theirs.lead).ns == 0


@pytest.fixture(scope="module", params=[HOUR, START])
def interrupted(request, tmp_path_factory):
    """600 frames, with a pause or a jump of the clock after the 300th."""
    first = list(camera_records(600))
    records = first[:600] + [(topic, at_ns + request.param, m) for topic, at_ns, m in first[600:]]
    path = write_bag(tmp_path_factory.mktemp("pause") / "bag", records)
    with open_recording(path, CameraSettings()) as recording:
        yield recording


def numbers(frames):
    return [(frame.stamp_ns - 10 * SECOND) // TICK for frame in frames]


@pytest.mark.parametrize("every", [10, 70])
def test_frames_are_chosen_by_count_across_a_pause(interrupted, every):
    frames, total = interrupted.first(RangeSettings(every=every), Counter())
    assert numbers(frames) == list(range(0, 600, every))
    assert (total, interrupted.rate_hz) == (len(range(0, 600, every)), pytest.approx(10))


def test_learning_reads_from_both_sides_of_a_pause(interrupted):
    frames, _ = interrupted.spread(RangeSettings(max_frames=120), Counter())
    assert numbers(frames) == list(range(0, 600, 5))
    clips = interrupted.clips(RangeSettings(), 4, Counter())
    assert [numbers(clip) for clip in clips] == np.arange(600).reshape(4, -1).tolist()


def test_inspect_shows_each_topics_stamp_minus_log_time(cli, tmp_path):
    bag = write_bag(tmp_path / "bag", drive(leads_s=(0.33, 0, ZERO), latencies_s=(0, 0.12, 0)))
    text = cli("inspect", bag, "--hfov", 60, "--out", tmp_path / "out")
    for line in (
        "image: +0.330 s, so on another",
        "/points: -0.120 s\n",
        "/odom: its stamps are zero",
    ):
        assert line in text
