"""Model files: a zip archive of ONNX graphs and a description. See docs/formats.md."""

import io
import json
import zipfile
import zlib
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from keepsight.core.runtime import Graph, Runtime
from keepsight.errors import InputError

FORMAT_VERSION = 1
LARGEST_BYTES = 2**30

_DESCRIPTION = "model.json"


class Model:
    """A model file's description and graphs."""

    def __init__(
        self, description: Mapping[str, Any], graphs: Mapping[str, bytes], runtime: Runtime
    ) -> None:
        self._description = description
        self._path, self._contents, self._runtime = runtime.weights, graphs, runtime
        self._graphs: dict[tuple[str, int | None], Graph] = {}

    def number(self, *keys: str) -> float:
        """The positive number at this place in the description."""
        value: Any = self._description
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        if not isinstance(value, int | float) or not 0 < value < 1e6:
            raise InputError(f"the description in the model {self._path} is damaged")
        return value

    def graph(self, name: str, side: int | None = None) -> Graph:
        """The graph of this name, for crops of `side` pixels if it takes several sizes."""
        if (name, side) not in self._graphs:
            try:
                self._graphs[name, side] = Graph(self._contents[name], self._runtime, side)
            except ImportError, InputError:
                raise
            except Exception as error:  # ONNX Runtime's errors have no narrower base
                cause = str(error).partition("\n")[0]
                raise InputError(
                    f"cannot load the {name} graph of {self._path}: {cause}"
                ) from error
        return self._graphs[name, side]


def pack_model(method: str, description: Mapping[str, Any], graphs: Mapping[str, bytes]) -> bytes:
    """The content of a model file."""
    facts = {"format_version": FORMAT_VERSION, "method": method, **description}
    members = {f"{name}.onnx": graph for name, graph in graphs.items()}
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, member in {_DESCRIPTION: json.dumps(facts, indent=2).encode(), **members}.items():
            archive.writestr(zipfile.ZipInfo(name), member)  # undated, so that it is repeatable
    return content.getvalue()


def load_model(method: str, runtime: Runtime) -> Model:
    """The model in the runtime's file, loaded once for as long as the file is unchanged."""
    path = runtime.weights
    assert path
    try:
        stat = path.stat()
        return _load(path.resolve(), method, runtime, (stat.st_mtime_ns, stat.st_size))
    except OSError as error:
        raise InputError(f"cannot read the model {path}: {error.strerror}") from error


@lru_cache(maxsize=8)
def _load(path: Path, method: str, runtime: Runtime, stamp: tuple[int, int]) -> Model:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > LARGEST_BYTES:
                raise InputError(f"the model {path} is larger than {LARGEST_BYTES >> 20} MiB")
            description = json.loads(archive.read(_DESCRIPTION))
            if description["format_version"] > FORMAT_VERSION:
                raise InputError(
                    f"the model {path} has format version {description['format_version']},"
                    " which needs a newer Keepsight"
                )
            if description["method"] != method:
                raise InputError(f"{path} is a model for {description['method']}, not {method}")
            names = [name for name in archive.namelist() if name.endswith(".onnx")]
            contents = {name.removesuffix(".onnx"): archive.read(name) for name in names}
    except InputError:
        raise
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        RuntimeError,
        LookupError,
        TypeError,
        ValueError,
    ) as error:
        raise InputError(
            f"{path} is damaged, or is not a .keepsight model file from `keepsight train`"
        ) from error
    return Model(description, contents, runtime)
