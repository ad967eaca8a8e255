"""Model files: a zip archive of ONNX graphs and a description. See docs/formats.md."""

import io
import json
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

from numpy.typing import NDArray

from keepsight.core.runtime import Graph, Runtime, Shapes
from keepsight.errors import InputError

FORMAT_VERSION = 1
LARGEST_BYTES = 2**30

_DESCRIPTION = "model.json"


class Model:
    """A model file's description and graphs.

    Copies of a tracker share it. A pickle holds the file's path and checksums, not its content.
    """

    def __init__(
        self,
        description: Mapping[str, Any],
        graphs: Mapping[str, bytes],
        runtime: Runtime,
        checksums: list[int],
    ) -> None:
        self._description, self._contents = description, graphs
        self._path, self._runtime, self._checksums = runtime.weights, runtime, checksums
        self._graphs: dict[tuple[str, int | None], ModelGraph] = {}

    def number(self, *keys: str, default: float | None = None, signed: bool = False) -> float:
        """The number at this place in the description, which is positive unless `signed`.

        A model that has nothing there gets `default`, if there is one.
        """
        value: Any = self._description
        for key in keys:
            if isinstance(value, dict) and key not in value and default is not None:
                return default
            value = value.get(key) if isinstance(value, dict) else None
        if not isinstance(value, int | float) or not (-1e6 if signed else 0) < value < 1e6:
            raise InputError(f"the description in the model {self._path} is damaged")
        return value

    def has(self, graph: str) -> bool:
        return graph in self._contents

    def graph(self, name: str, side: int | None = None) -> ModelGraph:
        """The graph of this name, for crops of `side` pixels if it takes several sizes."""
        if (name, side) not in self._graphs:
            try:
                self._graphs[name, side] = ModelGraph(self, name, side)
            except ImportError, InputError:
                raise
            except Exception as error:  # ONNX Runtime's errors have no narrower base
                cause = str(error).partition("\n")[0]
                raise InputError(
                    f"cannot load the {name} graph of {self._path}: {cause}"
                ) from error
        return self._graphs[name, side]

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return _reload, (self._description["method"], self._runtime, self._checksums)


class ModelGraph(Graph):
    """A model's graph. It is copied and pickled as the model is, and its errors name the file."""

    def __init__(self, model: Model, name: str, side: int | None) -> None:
        super().__init__(model._contents[name], model._runtime, side)
        self._origin, self._title = (model, name, side), f"the {name} graph of {model._path}"

    def expect(self, inputs: Shapes, outputs: Shapes) -> Self:
        """This graph, if it has these inputs and outputs. Otherwise the model is refused."""
        for verb, found, wanted in (
            ("takes", self.inputs, inputs),
            ("gives", self.outputs, outputs),
        ):
            if list(found) != list(wanted) or not all(_fits(found[n], wanted[n]) for n in found):
                raise InputError(
                    f"{self._title} does not fit the model: it {verb} {found}, not {wanted}"
                )
        return self

    def __call__(self, *arrays: NDArray[Any]) -> list[NDArray[Any]]:
        try:
            return super().__call__(*arrays)
        except Exception as error:  # ONNX Runtime's errors have no narrower base
            cause = " ".join(str(error).split())[:300]
            if len(arrays) != len(self.inputs):
                cause = f"it takes {len(self.inputs)} inputs, not {len(arrays)}"
            raise InputError(f"cannot run {self._title}: {cause}") from error

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return Model.graph, self._origin


def _fits(found: Sequence[Any], wanted: Sequence[Any]) -> bool:
    return len(found) == len(wanted) and all(
        a == b or not (isinstance(a, int) and isinstance(b, int))
        for a, b in zip(found, wanted, strict=True)
    )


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


def _reload(method: str, runtime: Runtime, checksums: list[int]) -> Model:
    model = load_model(method, runtime)
    if model._checksums != checksums:
        raise InputError(f"the model {runtime.weights} has changed since this tracker was pickled")
    return model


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
            checksums = [member.CRC for member in archive.infolist()]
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
    return Model(description, contents, runtime, checksums)
