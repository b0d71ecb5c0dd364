import os
import resource
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
import safetensors.torch
import torch
from builders import small_domain

from adaptive_depth_ros.bank.bank import Bank
from adaptive_depth_ros.bank.catalogue import SHIPPED_MODEL
from adaptive_depth_ros.errors import ModelError
from adaptive_depth_ros.networks.dinov2.sizes import LARGE


@pytest.fixture
def bank(tmp_path):
    return Bank(tmp_path / "my bank")


def seeds(bank):
    return {name: domain.about["seed"] for name, domain in bank.read().domains.items()}


def test_a_bank_that_does_not_exist_is_empty(bank):
    assert seeds(bank) == {}
    assert not bank.folder.exists()


def test_a_domain_reads_back_whole(bank):
    bank.add(domain := small_domain("café-2"))
    read = bank.read().domains["café-2"]
    assert (read.digest, read.shape, read.about) == (domain.digest, domain.shape, domain.about)


def test_replacing_and_removing_can_both_be_undone(bank):
    for seed in (1, 2):
        bank.add(small_domain("a", seed))
    bank.remove("a")
    assert seeds(bank) == {}
    for seed in (2, 1):
        bank.roll_back("a")
        assert seeds(bank) == {"a": seed}
    bank.roll_back("a")
    assert seeds(bank) == {}
    with pytest.raises(ModelError, match="no version at all"):
        bank.roll_back("a")
    assert len(list(bank.folder.glob(".history/a/undone-*"))) == 2


@pytest.mark.parametrize(
    "name", ["../a", "a/b", "/etc/a", "..", ".hidden", "", "base", "a\n", "x" * 65]
)
def test_a_name_cannot_leave_the_folder(bank, name):
    for act in (
        lambda: bank.add(small_domain(name)),
        lambda: bank.remove(name),
        lambda: bank.roll_back(name),
    ):
        with pytest.raises(ModelError, match="cannot name a domain"):
            act()


def rewritten(path, tensors=None, **changes):
    with safetensors.safe_open(path, "pt") as file:
        metadata = file.metadata()
    return safetensors.torch.save(
        safetensors.torch.load_file(path) | (tensors or {}), metadata | changes
    )


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.read_bytes()[:-10], "damaged"),
        (lambda path: path.read_bytes()[:-4000] + bytes(4000), "damaged"),
        (lambda _: b"", "damaged"),
        (lambda path: rewritten(path, format_version="99"), "format 99, newer"),
        (lambda path: rewritten(path, decoder_shape='{"width": 64}'), "do not match"),
        (lambda path: rewritten(path, decoder_shape='{"blocks": 99999999}'), "damaged"),
        (lambda path: rewritten(path, {"routing.descriptors": torch.zeros(2, 5)}), "damaged"),
    ],
)
def test_a_bad_file_is_skipped_and_the_rest_load(bank, spoil, message):
    bank.path("bad").write_bytes(spoil(bank.add(small_domain("good"))))
    contents = bank.read()
    assert list(contents.domains) == ["good"]
    assert message in contents.problems["bad"]


def test_a_half_copied_file_leaves_the_loaded_version_in_use(bank):
    path, before = bank.add(small_domain("a")), bank.read()
    path.write_bytes(path.read_bytes()[:100])
    assert bank.read(before).domains["a"] is before.domains["a"]


def test_the_hash_follows_content_and_not_the_machine(bank, tmp_path):
    other = Bank(tmp_path / "other")
    bank.add(small_domain("a", 1)), other.add(small_domain("a", 1))
    assert bank.read().digest == other.read().digest
    other.add(small_domain("a", 2))
    assert bank.read().digest != other.read().digest


def test_writers_at_once_lose_no_version(bank):
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(bank.add, [small_domain("a", seed) for seed in range(6)]))
    found = []
    for _ in range(5):
        found.append(seeds(bank)["a"])
        bank.roll_back("a")
    assert sorted([*found, seeds(bank)["a"]]) == list(range(6))


def test_a_write_that_runs_out_of_space_changes_nothing(bank):
    bank.add(small_domain("a", 1))
    limits, replacement = resource.getrlimit(resource.RLIMIT_FSIZE), small_domain("a", 2)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(ModelError, match="cannot write to the bank"):
            bank.add(replacement)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert seeds(bank) == {"a": 1}
    assert sorted(path.name for path in bank.folder.iterdir()) == [".lock", "a.safetensors"]


def test_a_kill_at_any_rename_leaves_the_bank_as_it_was(bank):
    bank.add(small_domain("a", 1))
    script = """
import os, sys
from pathlib import Path
from builders import small_domain
from adaptive_depth_ros.bank.bank import Bank
bank, domain = Bank(Path(sys.argv[1])), small_domain("a", 2)
for fatal in range(99):
    if not (child := os.fork()):
        renames = iter(range(99))
        is_fatal = lambda event: event == "os.rename" and next(renames) == fatal
        sys.addaudithook(lambda event, _: is_fatal(event) and os.kill(os.getpid(), 9))
        bank.add(domain)
        os._exit(0)
    killed = os.waitpid(child, 0)[1]
    print(bank.read().domains["a"].about["seed"], end="", flush=True)
    if not killed:
        break
"""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OMP_NUM_THREADS": "1"}
    seen = subprocess.check_output(
        [sys.executable, "-c", script, bank.folder], env=environment, text=True
    )
    assert seen.lstrip("1") == "2"
    assert len(seen) > 2
    bank.roll_back("a")
    assert seeds(bank) == {"a": 1}


def test_two_encoders_share_a_bank_but_not_a_name(bank):
    other = Bank(bank.folder, LARGE.sha256)
    bank.add(small_domain("yard"))
    other.add(large := small_domain("hall", size=LARGE))
    assert (list(seeds(bank)), list(seeds(other))) == (["yard"], ["hall"])
    assert "another encoder (facebook/dinov2-large)" in bank.read().foreign["hall"]
    assert bank.read(bank.read()).foreign == bank.read().foreign
    with pytest.raises(ModelError, match="choose another name"):
        bank.add(small_domain("hall"))
    assert other.read().domains["hall"].digest == large.digest


@pytest.mark.parametrize(
    ("terms", "verdict"),
    [
        *((t, True) for t in ("CC BY-NC-SA 4.0", "Noncommercial", "not for commercial use")),
        ("research only", True),
        *((t, False) for t in ("", "Apache-2.0", "Acme Inc., under licence", "commercial")),
    ],
)
def test_non_commercial_terms_are_known_however_they_are_put(terms, verdict):
    assert replace(small_domain("a"), about={"terms": terms}).is_non_commercial == verdict


def test_the_shipped_weights_are_small():
    assert sum(path.stat().st_size for path in SHIPPED_MODEL.rglob("*.*")) <= 25e6
