"""The one thread on which all of a node's cameras use the network."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from adaptive_depth_ros.estimator import DepthEstimator, Job
from adaptive_depth_ros.frame import Depth


class Turns:
    """Frames that wait together start together, and finish in the order in which they came."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1)
        self._waiting = deque[tuple[Job, Callable[[], None], Future[Depth]]]()

    def submit(self, job: Job, also: Callable[[], None]) -> Future[Depth]:
        """Queue a camera's only unfinished job, and whatever else needs the network for it."""
        self._waiting.append((job, also, future := Future[Depth]()))
        self._thread.submit(self._run)
        return future

    def _run(self) -> None:
        batch = [self._waiting.popleft() for _ in range(len(self._waiting))]
        try:
            started = DepthEstimator.start([job for job, _, _ in batch])
        except Exception as error:  # noqa: BLE001 - each camera reports it
            for *_, future in batch:
                future.set_exception(error)
            return
        for (_, also, future), depth in zip(batch, started, strict=True):
            try:
                also()
                future.set_result(depth())
            except Exception as error:  # noqa: BLE001
                future.set_exception(error)
