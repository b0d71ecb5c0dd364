"""The frame rate of a video file or a webcam."""

_USUAL_RATE_HZ = 30.0


def usable_rate_hz(rate_hz: float) -> float:
    """A video's own frame rate, unless that is a placeholder."""
    return rate_hz if 0 < rate_hz < 1000 else _USUAL_RATE_HZ
