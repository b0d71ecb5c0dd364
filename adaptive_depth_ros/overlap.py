"""Read the next frame, and finish the last one's output, while a frame is estimated."""

from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

_Item = TypeVar("_Item")


def one_ahead(items: Iterator[_Item]) -> Generator[_Item, None, None]:
    """Each item, while a thread makes the next. Close it before what the items come from."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(lambda: list(islice(items, 1)))
        while ready := coming.result():
            coming = thread.submit(lambda: list(islice(items, 1)))
            yield from ready


class OneBehind:
    """Runs jobs in order on a thread. A job's error is raised by the next call."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1)
        self._last: Future[None] = self._thread.submit(lambda: None)

    def __call__(self, job: Callable[..., None], *arguments: object) -> None:
        """Wait for the last job, so that results cannot pile up, and start this one."""
        self._last.result()
        self._last = self._thread.submit(job, *arguments)

    def close(self) -> None:
        """Wait for the last job."""
        self._thread.shutdown()
        self._last.result()
