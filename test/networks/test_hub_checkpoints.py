"""Names on the hub, against a cache of our own making. Nothing is downloaded."""

import os

import pytest
from huggingface_hub import constants

from adaptive_depth_ros.errors import ModelError
from adaptive_depth_ros.networks import hub_checkpoints
from adaptive_depth_ros.networks.hub_checkpoints import find_checkpoint

OLD, NEW = "a" * 40, "b" * 40


@pytest.fixture
def publish(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    repo = tmp_path / "hub" / "models--owner--depth"

    def publish(commit, when):
        (snapshot := repo / "snapshots" / commit).mkdir(parents=True)
        files = {"config.json": '{"model_type": "depth_anything"}', "model.safetensors": commit}
        for name, text in files.items():
            (snapshot / name).write_text(text)
            os.utime(snapshot / name, (when, when))
        hub_checkpoints._from_hub.cache_clear()  # noqa: SLF001

    return publish


def test_a_bank_holds_a_name_to_the_commit_of_its_domains(publish, tmp_path):
    publish(OLD, 1000)
    first = find_checkpoint("owner/depth", tmp_path)
    first.pin(first.folder_in(tmp_path))
    publish(NEW, 2000)
    assert find_checkpoint("owner/depth", tmp_path) == first
    assert find_checkpoint("owner/depth", tmp_path / "another").source == f"owner/depth@{NEW}"
    assert find_checkpoint(f"owner/depth@{NEW}", tmp_path).sha256 != first.sha256


def test_a_missing_commit_is_named_and_not_replaced(publish):
    publish(NEW, 2000)
    with pytest.raises(ModelError, match=f"at {OLD} cannot be downloaded"):
        find_checkpoint(f"owner/depth@{OLD}")
