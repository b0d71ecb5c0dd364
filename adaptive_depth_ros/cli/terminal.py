"""Progress bars and tables. Names from users' files are printed as text, never as markup."""

import logging
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rich import box, progress
from rich.console import Console
from rich.table import Table

from adaptive_depth_ros.printing import printable
from adaptive_depth_ros.progress import Progress, Report

_FIGURE = re.compile(r"[-+\d.,%]+")
_MOST_FAULTS_SHOWN = 5


def _one_line(text: object) -> str:
    return printable(text).replace("\n", "\\n")


class _TextConsole(Console):
    def print(self, *objects: Any, **options: Any) -> None:
        shown = (printable(one) if isinstance(one, str | Path) else one for one in objects)
        super().print(*shown, **options)


class PrintableFormatter(logging.Formatter):
    """Formats a log's records as `printable` text."""

    def format(self, record: logging.LogRecord) -> str:
        """The record's message."""
        return printable(super().format(record))


console = _TextConsole(markup=False, emoji=False, highlight=False, soft_wrap=True)


@contextmanager
def progress_bars() -> Iterator[Report]:
    """Show one bar for each stage that is reported. A log file gets a line for each tenth."""
    errors = Console(stderr=True, markup=False, emoji=False)
    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
        progress.TextColumn("{task.fields[loss]}"),
    )
    tasks: dict[str, progress.TaskID] = {}
    logged: dict[str, int] = {}
    with progress.Progress(
        *columns, console=errors, refresh_per_second=4, disable=not errors.is_terminal
    ) as bars:

        def report(update: Progress) -> None:
            loss = "" if math.isnan(update.loss) else f"loss {update.loss:.3f}"
            stage = _one_line(update.stage)
            if stage not in tasks:
                tasks[stage] = bars.add_task(stage, total=update.total, loss=loss)
            bars.update(tasks[stage], completed=update.done, total=update.total, loss=loss)
            tenth = 10 * update.done // update.total if update.total else 0
            if not errors.is_terminal and logged.get(stage, 0) != tenth:
                logged[stage] = tenth
                errors.print(f"{stage} {update.done}/{update.total} {loss}".rstrip())

        yield report


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print rows, with real numbers to three places."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    cells = [[f"{c:.3f}" if isinstance(c, float) else _one_line(c) for c in row] for row in rows]
    for number, heading in enumerate(headings):
        # A narrow terminal folds words, but never a figure.
        figures = [row[number] for row in cells if row[number:] and _FIGURE.fullmatch(row[number])]
        least = max(map(len, figures), default=None)
        table.add_column(_one_line(heading), overflow="fold", min_width=least)
    for row in cells:
        table.add_row(*row)
    # Outside a terminal there is no width to fit, and a folded name could not be searched for.
    Console(markup=False, emoji=False, width=None if console.is_terminal else 400).print(table)


def print_faults(faults: Counter[str]) -> None:
    """Say what went wrong with single frames."""
    for message, count in faults.most_common(_MOST_FAULTS_SHOWN):
        console.print(f"warning: {count} frame{'s' * (count > 1)}: {_one_line(message)}")
    if len(faults) > _MOST_FAULTS_SHOWN:
        console.print(f"warning: {faults.total()} frames with faults in all")
