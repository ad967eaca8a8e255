"""The exceptions that Keepsight raises, and their messages."""

import errno
from importlib.util import find_spec


class InputError(ValueError):
    """A box, frame, file or setting that cannot be used. Its one line names the cause."""


class DamagedVideoError(InputError):
    """Some frames of a video do not decode. Raised after every frame that does was delivered."""


def one_line(error: BaseException) -> str:
    """The cause of any error, and its notes."""
    if isinstance(error, KeyboardInterrupt):
        cause = "interrupted"
    elif isinstance(error, OSError) and error.strerror:
        cause = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    elif isinstance(error, InputError):
        cause = str(error)
    else:
        cause = f"{type(error).__name__}: {error}"
    return " ".join("; ".join([cause, *getattr(error, "__notes__", ())]).splitlines())


def is_full_disk(error: BaseException) -> bool:
    """Whether the error is one that would befall all further work too."""
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def need_extra(extra: str, purpose: str, *modules: str) -> None:
    if missing := [name for name in modules if not find_spec(name)]:
        command = f'uv pip install ".[{extra}]"'
        raise InputError(f"{purpose} needs {missing[0]}: run `{command}` in Keepsight's folder")
