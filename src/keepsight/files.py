"""The one way in which anything is written.

The rule: we replace only what we wrote, and write only where we were told. So a path from the user
goes through `check_outputs` and `check_replaceable` before any work is done, and text from a file
goes through `safe_name`. A replaced file keeps its mode and the symbolic links to it, and it stays
whole until the new content is complete.
"""

import hashlib
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from itertools import count
from ntpath import isreserved
from pathlib import Path

from keepsight.errors import InputError

_UNFINISHED = re.compile(r"\..+\.\w+\.partial")  # what `_hidden_name` gives
_SYSTEM_FILES = {".DS_Store", "Thumbs.db", "desktop.ini"}


def check_outputs(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Refuse outputs that cannot be files, or that would overwrite an input or each other."""
    taken = {_identity(path): f"the input {path}" for path in inputs}
    for path in outputs:
        if (identity := _identity(path)) in taken:
            raise InputError(f"writing {path} would overwrite {taken[identity]}")
        if path.is_dir():
            raise InputError(f"cannot write {path}: it is a folder")
        _check_parent(path)
        taken[identity] = "the other output"


def check_replaceable(path: Path, kind: str, is_ours: Callable[[Path], bool]) -> None:
    """Refuse a file or folder that holds something, unless `is_ours` knows it as our `kind`."""
    if _holds_something(path) and not is_ours(path):
        raise InputError(
            f"{path} already exists, and is not {kind} that Keepsight wrote;"
            " choose another name, or move it away"
        )


def begins_with(signature: bytes) -> Callable[[Path], bool]:
    """A test for `check_replaceable`: whether a file starts with these bytes."""

    def test(path: Path) -> bool:
        with path.open("rb") as file:
            return file.read(len(signature)) == signature

    return test


def check_new_folder(path: Path) -> None:
    """Refuse a path that is neither an empty folder nor a free name in an existing one."""
    if path.exists() and (not path.is_dir() or _holds_something(path)):
        raise InputError(f"{path} already exists; name a new or empty folder")
    _check_parent(path)


def check_apart(exports: list[Path], others: list[Path]) -> None:
    """Refuse an export that another output would be written over, or into."""
    for index, path in enumerate(exports):
        for other in (*exports[:index], *exports[index + 1 :], *others):
            if other.resolve().is_relative_to(path.resolve()):
                raise InputError(f"the export {path} needs a place apart from the output {other}")


def safe_name(text: str) -> str:
    """Text as one file name that every system accepts, and so never as a path.

    >>> safe_name("a/../../notes"), safe_name(".."), safe_name("NUL")
    ('a_.._.._notes', '__', '_NUL')
    """
    name = re.sub(r"[^\w.=+ -]|^[. ]|[. ]$", "_", text[:100]).encode()[:200].decode(errors="ignore")
    return f"_{name}" if isreserved(name) or not name else name


def unused_path(folder: Path, stem: str, suffix: str, joint: str = "-") -> Path:
    """The first of `stem`, `stem-2` and so on that names nothing, not even a broken link."""
    paths = (folder / f"{stem}{f'{joint}{n}' if n > 1 else ''}{suffix}" for n in count(1))
    return next(path for path in paths if not os.path.lexists(path))


def write_atomically(path: Path, content: bytes) -> None:
    """Write a file so that a kill or a full disk leaves either the old content or the new."""
    if path.exists() and not path.is_file():  # a device or a pipe
        path.write_bytes(content)
        return
    final = path.resolve()
    final.parent.mkdir(parents=True, exist_ok=True)
    draft = final.with_name(_hidden_name(final))
    try:
        _create_draft(draft, final)
        draft.write_bytes(content)
        draft.replace(final)
    finally:
        draft.unlink(missing_ok=True)


class Drafts:
    """Outputs that grow as a job runs. One that would replace a file waits beside it."""

    def __init__(self) -> None:
        self.waiting: dict[Path, Path] = {}  # the file that each draft will replace

    def place_for(self, path: Path) -> Path:
        """Where to write what belongs in `path`."""
        if not _holds_something(path):
            return path
        final = path.resolve()
        draft = unused_path(final.parent, f"{final.stem[:100]}.partial", path.suffix, "")
        _create_draft(draft, final)
        self.waiting[draft] = final
        return draft

    def finish(self) -> None:
        """Put each draft in its file's place."""
        while self.waiting:
            Path.replace(*self.waiting.popitem())


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """A folder to fill, whose content appears in `path` only once it is complete."""
    check_new_folder(path)
    final = path.resolve()
    inside = final.is_dir()  # such a folder is kept, as a shell may be in it
    # Not from `tempfile`, whose owner-only rights would pass to the files on Windows.
    (draft := (final if inside else final.parent) / _hidden_name(final)).mkdir()
    try:
        yield draft
        check_new_folder(path)  # something may have filled it meanwhile
        if not inside:
            draft.rename(final)
            return
        unfinished = [entry for entry in final.iterdir() if _UNFINISHED.fullmatch(entry.name)]
        for entry in list(draft.iterdir()):
            entry.rename(final / entry.name)
        for entry in unfinished:
            shutil.rmtree(entry, ignore_errors=True)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _hidden_name(final: Path) -> str:
    return f".{final.name[:50]}.{os.urandom(4).hex()}.partial"


def _create_draft(draft: Path, final: Path) -> None:
    """Create an empty file that has the mode of the one it will replace, if there is one."""
    if final.exists():
        final.open("a").close()  # so a file that is write-protected is refused
        draft.touch(0o600, exist_ok=False)
        with suppress(PermissionError):  # some file systems have no modes
            shutil.copymode(final, draft)


def _holds_something(path: Path) -> bool:
    """False for a device or a pipe, and for a folder with only a killed run's or system's files."""
    if path.is_dir():
        names = {entry.name for entry in path.iterdir()} - _SYSTEM_FILES
        return not all(map(_UNFINISHED.fullmatch, names))
    return path.is_file() and path.stat().st_size > 0


def _check_parent(path: Path) -> None:
    if not path.absolute().parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}")


def _identity(path: Path) -> object:
    """The same for two names of one file, links included."""
    stat = path.stat() if path.exists() else None
    return (stat.st_dev, stat.st_ino) if stat and stat.st_ino else path.resolve()


def normalised(path: Path) -> Path:
    """The absolute path. A link that ends it stays, as it holds the name that the user chose."""
    return path.resolve() if path.name in ("", "..") else path.parent.resolve() / path.name


def file_stamps(files: Iterable[Path]) -> list[tuple[str, int, int]]:
    """Each file's path, size and time, which change when the file does."""
    return [(str(path), (stat := path.stat()).st_size, stat.st_mtime_ns) for path in files]


def fingerprint(files: Sequence[Path]) -> str:
    """Text that is the same for a copy of these files, wherever it is."""
    with files[0].open("rb") as file:
        digest = hashlib.sha256(file.read(1 << 20)).hexdigest()
    return f"{len(files)} {files[0].stat().st_size} {digest}"


def check_size(path: Path, most: int) -> None:
    """Refuse a file of more than `most` bytes."""
    if path.stat().st_size > most:
        raise InputError(f"{path} is larger than {most >> 20} MiB, the limit for such a file")


@cache
def source_digest() -> str:
    """A hash of the package's code and bundled models."""
    root, digest = Path(__file__).parent, hashlib.sha256()
    for path in sorted([*root.rglob("*.py"), *root.rglob("*.keepsight")]):
        digest.update(path.read_bytes())
    return digest.hexdigest()
