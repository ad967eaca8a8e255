"""Writing files without risk to what is already there."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from keepsight.errors import InputError


def write_atomically(path: Path, content: bytes) -> None:
    """Write a file so that a kill or a full disk leaves either the old content or the new."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def safe_name(text: str) -> str:
    """Text as one file name that every system accepts."""
    return re.sub(r"[^\w.=+ -]|^[. ]|[. ]$", "_", text)[:100] or "_"


def check_outputs(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Refuse outputs that cannot be files, or that would overwrite an input or each other."""
    taken = {_identity(path): f"the input {path}" for path in inputs}
    for path in outputs:
        if (identity := _identity(path)) in taken:
            raise InputError(f"writing {path} would overwrite {taken[identity]}")
        if path.is_dir():
            raise InputError(f"cannot write {path}: it is a folder")
        if not path.parent.is_dir():
            raise InputError(f"cannot write {path}: there is no folder {path.parent}")
        taken[identity] = "the other output"


def _identity(path: Path) -> object:
    """The same for two names of one file, links included."""
    stat = path.stat() if path.exists() else None
    return (stat.st_dev, stat.st_ino) if stat and stat.st_ino else path.resolve()
