import os

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")

# Each worker keeps to its own cores, or the networks' threads would spin against each other.
if worker := os.environ.pop("PYTEST_XDIST_WORKER", ""):
    cores, count = sorted(os.sched_getaffinity(0)), int(os.environ["PYTEST_XDIST_WORKER_COUNT"])
    own = cores[int(worker.removeprefix("gw")) % count :: count] or cores
    os.sched_setaffinity(0, own)
    os.environ["OMP_NUM_THREADS"] = str(len(own))


@pytest.fixture(scope="session")
def encoder():
    from adaptive_depth_ros.networks.dinov2.encoder import load_encoder

    return load_encoder()


@pytest.fixture(scope="session")
def estimator(tmp_path_factory):
    from adaptive_depth_ros import DepthEstimator

    return DepthEstimator(bank=tmp_path_factory.mktemp("empty bank"), device="cpu")


@pytest.fixture(scope="session")
def photo():
    from adaptive_depth_ros.recordings.motorcycle import motorcycle

    return motorcycle()


@pytest.fixture(scope="session")
def place(tmp_path_factory):
    """A frame folder of a place that no shipped weights know."""
    from builders import write_place

    return write_place(tmp_path_factory.mktemp("place"))


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Run the command line in this process; return its exit message, or its output."""
    from adaptive_depth_ros.cli.__main__ import main

    def run(*arguments, fails=False):
        words = [str(word) for word in arguments]
        if words[0] in ("run", "learn", "domains", "evaluate") and "--bank" not in words:
            words += ["--bank", str(tmp_path / "bank")]
        monkeypatch.setattr("sys.argv", ["adaptive-depth", *words])
        with pytest.raises(SystemExit) as ending:
            main()
        assert bool(ending.value.code) == fails, ending.value.code
        return str(ending.value.code) if fails else capsys.readouterr().out

    return run


@pytest.fixture(scope="session")
def pan(estimator):
    """A stream in which the shipped model puts everything 1.7 times too far."""
    from builders import misjudged, place_frames

    return misjudged(estimator, list(place_frames(count=8)), 1.7)


@pytest.fixture(scope="session")
def two_places(estimator, photo, tmp_path_factory):
    """An estimator with a street at the base model's scale and a garage at 1.4 times that."""
    from builders import scaled_domain

    from adaptive_depth_ros import DepthEstimator
    from adaptive_depth_ros.bank.bank import Bank
    from adaptive_depth_ros.pretraining.rendering.frames import render

    bank, street = Bank(tmp_path_factory.mktemp("two places")), render(9_000_000, mount_m=1.2)
    bank.add(scaled_domain(estimator, "street", 1.0, street))
    bank.add(scaled_domain(estimator, "garage", 1.4, photo))
    return DepthEstimator(bank=bank.folder, device="cpu"), street, photo


@pytest.fixture(scope="session")
def drive():
    """A street at 0.6 times the size that it seems, with cheap odometry."""
    from builders import driven

    return driven(frames=24, world_scale=0.6)
