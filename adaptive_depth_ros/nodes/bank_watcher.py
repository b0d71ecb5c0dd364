"""Load bank changes beside the stream, so that no frame waits for them."""

import logging
import threading
from collections.abc import Callable

from adaptive_depth_ros.errors import DepthError
from adaptive_depth_ros.estimator import DepthEstimator

_PERIOD_S = 0.5


class BankWatcher:
    """Polls, since change notices do not reach network file systems."""

    def __init__(self, estimators: list[DepthEstimator], enabled: Callable[[], bool]) -> None:
        self._estimators, self._estimator, self._enabled = estimators, estimators[-1], enabled
        self._refusal = ""
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self._thread.start()

    @property
    def domains(self) -> str:
        """The names of the domains in use."""
        return ", ".join(self._estimator.catalogue.domains)

    def problems(self, *estimators: DepthEstimator) -> list[str]:
        """Why these cameras, or else any, do not use the bank as it is."""
        own = (p for one in estimators or self._estimators for p in one.selector_for().problems)
        return list(dict.fromkeys(filter(None, [self._refusal, *own])))

    def reload(self, *, only_if_changed: bool = False) -> None:
        """Read the bank. If that fails, the domains in use stay in use."""
        catalogue = self._estimator.catalogue
        try:
            if not only_if_changed or catalogue.bank.stamps() != catalogue.contents.stamps:
                catalogue = catalogue.reloaded()
                for estimator in self._estimators:
                    estimator.reload(catalogue)
                logging.getLogger(__name__).info("domains: %s", self.domains)
            self._refusal = ""
        except DepthError as error:
            self._refusal = f"keeping the domains in use: {error}"

    def _watch(self) -> None:
        while not self._stopped.wait(_PERIOD_S):
            if self._enabled():
                self.reload(only_if_changed=True)

    def close(self) -> None:
        """Stop watching."""
        self._stopped.set()
        # A thread that frees the model while Python exits aborts the process.
        self._thread.join(timeout=1)
