"""A long run of 1080p at 30 Hz, with malformed messages throughout and learning from midway."""

import tempfile
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from adaptive_depth_ros.cli.terminal import console, print_table
from adaptive_depth_ros.nodes.loopback import node_process, stay_on_loopback
from adaptive_depth_ros.nodes.process import ros_context
from benchmarks.rig import depth_rig, serialised
from references.scenes import motorcycle_at

_RATE_HZ = 30
_PERIODS = 15
_MOST_GROWTH, _MOST_LATENCY_S = 0.05, 1.0
_OUTCOMES = ("published", "dropped", "refused", "unwanted")


def _messages() -> tuple[list[bytes], list[bytes]]:
    """Good frames of a slow pan, and one of each malformed kind."""
    wide = motorcycle_at(2176, 1080).image
    good = [serialised(wide[:, left : left + 1920]) for left in range(0, 256, 32)]
    picture = wide[:, :1920]
    faults = ({"step": 3}, {"encoding": "rgb7"}, {"width": 10**9}, {"data": b"cut short"})
    return good, [*(serialised(picture, **fault) for fault in faults), serialised(picture * 0)]


def main(
    bag: Annotated[Path, typer.Argument(help="A recording to learn from.")],
    minutes: float = 30,
    threads: Annotated[int, typer.Option(help="For the depth node.")] = 0,
) -> None:
    """Print a row for each period, and fail unless every check holds."""
    stay_on_loopback()
    good, bad = _messages()

    def frame(number: int) -> bytes:
        return bad[number // 10 % len(bad)] if number % 10 == 9 else good[number % len(good)]

    with (
        tempfile.TemporaryDirectory() as bank,
        ros_context([]),
        depth_rig(bank=bank, threads=threads) as rig,
        node_process("trainer", {"bank": bank, "bag": str(bag), "domain": "soak", "threads": 1}),
    ):
        rig.subscribe()
        rig.plug_in(jpeg=False)
        rig.wait(bool, 1)
        rows, memory_mb, learned = [], [], Path(bank) / "soak.safetensors"
        for period in range(_PERIODS):
            if period == _PERIODS // 2:
                rig.start_learning()
            numbers = rig.stream(frame, round(minutes * 60 * _RATE_HZ / _PERIODS), _RATE_HZ)
            latencies_ms = [1e3 * rig.latencies_s[n] for n in numbers if n in rig.latencies_s]
            memory_mb.append(rig.depth.memory_info().rss // 2**20)
            spread = np.percentile(latencies_ms, (50, 95, 100)).round().astype(int)
            rows.append((period + 1, len(latencies_ms), *spread, memory_mb[-1], learned.exists()))
        rig.wait(bool, 2.5)
        counts = {name: int(rig.figures[name]) for name in ("received", *_OUTCOMES)}
        checks = {
            "learning finished": learned.exists(),
            "memory is flat": max(memory_mb) <= min(memory_mb) * (1 + _MOST_GROWTH),
            "latency is bounded": max(rig.latencies_s.values()) < _MOST_LATENCY_S,
            "no malformed frame got depth": all(n % 10 != 9 for n in rig.latencies_s),
            "the node counted every frame that it received": counts["received"]
            == sum(counts[name] for name in _OUTCOMES),
            "it received every frame": counts["received"] == len(rig.sent_s),
        }
    print_table(("period", "depths", "p50 (ms)", "p95", "worst", "MB", "learned"), rows)
    console.print(f"sent {len(rig.sent_s)}; {counts}; depths heard {len(rig.latencies_s)}")
    print_table(("check", "holds"), checks.items())
    raise typer.Exit(not all(checks.values()))


if __name__ == "__main__":
    typer.run(main)
