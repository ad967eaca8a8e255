"""Finished work, kept in a report's folder so that an evaluation can resume."""

import hashlib
import io
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keepsight.datasets.sequence import Loaded
from keepsight.files import file_stamps, source_digest, write_atomically

Arrays = dict[str, NDArray[Any]]


class Cache:
    """Arrays by key, for these very frames and this source code. A key of None is never kept."""

    def __init__(self, folder: Path | None, loaded: Loaded) -> None:
        stamps = file_stamps(loaded.video.files if loaded.video else [])
        self._folder, self._inputs = folder, repr((stamps, len(loaded.truth), source_digest()))

    def _path(self, key: object) -> Path | None:
        digest = hashlib.sha256(f"{self._inputs}{key!r}".encode()).hexdigest()[:32]
        return self._folder / f"{digest}.npz" if self._folder and key else None

    def load(self, key: object) -> Arrays:
        """What was saved, or nothing if that is missing or damaged."""
        with suppress(OSError, ValueError, EOFError, zipfile.BadZipFile):
            if path := self._path(key):
                return dict(np.load(io.BytesIO(path.read_bytes()), allow_pickle=False))
        return {}

    def save(self, key: object, arrays: Arrays) -> None:
        if path := self._path(key):
            np.savez(content := io.BytesIO(), allow_pickle=False, **arrays)
            write_atomically(path, content.getvalue())
