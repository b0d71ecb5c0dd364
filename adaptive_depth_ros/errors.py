"""The package's exceptions. Each message says what was found, where, and what to do."""


class DepthError(Exception):
    """A failure that the user can act on."""


class SettingsError(DepthError):
    """A setting is unknown or out of range."""


class CalibrationError(DepthError):
    """The camera's intrinsics are missing or unusable."""


class FrameError(DepthError):
    """One frame gives no depth. Later frames may."""


class DecodeError(FrameError):
    """An image or a point cloud cannot be read."""


class RecordingError(DepthError):
    """A bag, folder or video cannot be used."""


class NoTruthError(RecordingError):
    """A recording has no true depth, though its images may be usable."""


class ModelError(DepthError):
    """Weights, a domain or a device cannot be used."""


class OtherEncoderError(ModelError):
    """A domain is sound, but belongs to another model."""


class RefusedError(DepthError):
    """A new domain would not improve the bank."""
