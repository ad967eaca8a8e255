"""The exceptions that Keepsight raises."""


class InputError(ValueError):
    """A box, frame, file or setting that cannot be used. Its one line names the cause."""


class DamagedVideoError(InputError):
    """Some frames of a video do not decode. Raised after every frame that does was delivered."""
