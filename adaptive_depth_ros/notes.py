"""What is said once about an input: something that was assumed, or put right."""

import logging

_MOST = 32


class Notes:
    """Logs the first note on each subject, and keeps the latest."""

    def __init__(self) -> None:
        self._by_subject: dict[str, str] = {}

    def __call__(self, text: str, subject: str = "") -> None:
        """Say `text`, unless it or its `subject` has come up before."""
        is_new = (key := subject or text) not in self._by_subject
        if is_new and len(self._by_subject) >= _MOST:
            return
        self._by_subject[key] = text
        if is_new:
            logging.getLogger(__name__).warning("note: %s", text)

    @property
    def said(self) -> list[str]:
        """Every note so far."""
        return list(self._by_subject.values())
