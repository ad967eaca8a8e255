"""Checking files, and writing them without risk to what is already there."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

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


class Drafts:
    """Outputs that grow as a job runs. One that would replace a file waits beside it."""

    def __init__(self) -> None:
        self.waiting: dict[Path, Path] = {}

    def place_for(self, path: Path) -> Path:
        if not (path.is_file() and path.stat().st_size):
            return path
        final = path.resolve()
        names = (f"{final.stem[:100]}.partial{n if n > 1 else ''}{path.suffix}" for n in count(1))
        draft = next(each for each in map(final.with_name, names) if not os.path.lexists(each))
        final.open("a").close()  # so a file that is write-protected is refused
        draft.touch(final.stat().st_mode & 0o777, exist_ok=False)
        self.waiting[draft] = final
        return draft

    def finish(self) -> None:
        while self.waiting:
            Path.replace(*self.waiting.popitem())


def normalised(path: Path) -> Path:
    """Absolute, and with any link that ends it, which holds the name that the user chose."""
    return path.resolve() if path.name in ("", "..") else path.parent.resolve() / path.name


def file_stamps(files: Iterable[Path]) -> list[tuple[str, int, int]]:
    """What changes when one of the files does."""
    return [(str(path), (stat := path.stat()).st_size, stat.st_mtime_ns) for path in files]


def check_size(path: Path, most: int) -> None:
    if path.stat().st_size > most:
        raise InputError(f"{path} is larger than {most >> 20} MiB, the limit for such a file")


def check_new_folder(path: Path) -> None:
    if path.exists() and not (path.is_dir() and not any(path.iterdir())):
        raise InputError(f"{path} already exists; name a new or empty folder")
    if not path.absolute().parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}")


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """A folder to fill, which takes the name `path` only once it is complete."""
    check_new_folder(path)
    path = path.resolve()
    inside = path.is_dir()  # such a folder is kept, as a shell may be in it
    with TemporaryDirectory(
        ".partial", f".{path.name[:50]}.", path if inside else path.parent
    ) as top:
        (partial := Path(top, "content")).mkdir()
        yield partial
        if inside:
            for entry in list(partial.iterdir()):
                entry.rename(path / entry.name)
        else:
            partial.rename(path)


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


def check_apart(exports: list[Path], others: list[Path]) -> None:
    """Refuse an export that another output would be written over, or into."""
    for index, path in enumerate(exports):
        for other in (*exports[:index], *exports[index + 1 :], *others):
            if other.resolve().is_relative_to(path.resolve()):
                raise InputError(f"the export {path} needs a place apart from the output {other}")


def _identity(path: Path) -> object:
    """The same for two names of one file, links included."""
    stat = path.stat() if path.exists() else None
    return (stat.st_dev, stat.st_ino) if stat and stat.st_ino else path.resolve()


@cache
def source_digest() -> str:
    """A hash of the package's code and bundled models."""
    root, digest = Path(__file__).parent, hashlib.sha256()
    for path in sorted([*root.rglob("*.py"), *root.rglob("*.keepsight")]):
        digest.update(path.read_bytes())
    return digest.hexdigest()
