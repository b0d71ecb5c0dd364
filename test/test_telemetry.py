import os
import shutil
import subprocess
import sys

from builders import write_motorcycle_bag

from adaptive_depth_ros.networks.dinov2.encoder import find_weights
from adaptive_depth_ros.networks.dinov2.onnx_runtime import cache_path


def as_new_user(home, *arguments):
    """Few variables are passed on: CI and its like silence onnxruntime by themselves."""
    kept = {name: text for name, text in os.environ.items() if name.endswith("PATH")}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.check_output(command, env=kept | {"HOME": str(home)}, text=True)


def test_a_run_leaves_no_device_id(estimator, tmp_path):
    home, graph = tmp_path / "home", cache_path(estimator.catalogue.base.shape)
    (cache := home / ".cache/adaptive_depth_ros").mkdir(parents=True)
    shutil.copy(graph, cache)
    write_motorcycle_bag(bag := tmp_path / "bag", frames=1)
    options = ["--out", tmp_path / "out", "--encoder", find_weights(None).parent, "--device=cpu"]
    as_new_user(home, "-m", "adaptive_depth_ros.cli", "run", bag, *options)
    assert (tmp_path / "out").exists()
    assert [path.name for path in (home / ".cache").iterdir()] == ["adaptive_depth_ros"]


def test_the_hub_is_silenced_though_it_was_imported_first_and_so_are_children(tmp_path):
    script = """
import subprocess, sys
from huggingface_hub.utils import build_hf_headers
import adaptive_depth_ros
print(build_hf_headers()["user-agent"])
subprocess.run([sys.executable, "-c", "import onnxruntime"], check=True)
"""
    told = [part.partition("/")[0] for part in as_new_user(tmp_path, "-c", script).split("; ")]
    assert told == ["unknown", "hf_hub", "python"]
    assert not list(tmp_path.iterdir())
