"""Where a network runs, and its inference sessions."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from keepsight.errors import InputError

Shapes = Mapping[str, Sequence[int | str | None]]
"""A graph's inputs or outputs by name, in order. A length that is no number is free."""

_MOST_THREADS = 256
_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read when ONNX Runtime is first imported


@dataclass(frozen=True)
class Runtime:
    """The model file, for a method that has a network, and the hardware that runs it."""

    weights: Path | None = None
    threads: int = 1
    device: str = "cpu"

    def __post_init__(self) -> None:
        if not isinstance(self.threads, Integral) or not 1 <= self.threads <= _MOST_THREADS:
            raise InputError(f"threads must be from 1 to {_MOST_THREADS}, not {self.threads!r}")
        if not (
            isinstance(self.device, str) and re.fullmatch("cpu|cuda(:[0-9]{1,3})?", self.device)
        ):
            raise InputError(f"device must be cpu, cuda or cuda:N, not {self.device!r}")


class Graph:
    """One stateless inference session, which any number of trackers and threads may share."""

    def __init__(self, content: bytes, runtime: Runtime, side: int | None = None) -> None:
        import onnxruntime

        onnxruntime.disable_telemetry_events()  # for a runtime that was loaded before this module
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = int(runtime.threads)
        # Each session has its own threads, which would go on spinning while another session runs.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        options.log_severity_level = 4
        if side:  # a fixed size lets the runtime fold away all arithmetic on shapes
            options.add_free_dimension_override_by_name("side", side)
        if runtime.device == "cpu":
            self._session = onnxruntime.InferenceSession(content, options, [_CPU])
        else:
            self._session = _on_gpu(content, options, runtime.device)
        self.inputs: Shapes = {node.name: node.shape for node in self._session.get_inputs()}
        self.outputs: Shapes = {node.name: node.shape for node in self._session.get_outputs()}
        self._wanted = list(self.outputs)

    def __call__(self, *arrays: NDArray[Any]) -> list[NDArray[Any]]:
        return self._session.run(self._wanted, dict(zip(self.inputs, arrays, strict=True)))


def _on_gpu(content: bytes, options: Any, device: str) -> Any:
    """Left to itself, ONNX Runtime would run on the CPU when it cannot use the GPU."""
    import onnxruntime

    if _CUDA not in onnxruntime.get_available_providers():
        raise InputError(
            f"{device} needs ONNX Runtime's GPU build: run"
            " `uv pip uninstall onnxruntime && uv pip install onnxruntime-gpu`"
        )
    onnxruntime.set_default_logger_severity(4)
    providers = [(_CUDA, {"device_id": int(device.partition(":")[2] or 0)}), _CPU]
    refusal = f"ONNX Runtime cannot use {device}; check the GPU, its driver, CUDA and cuDNN"
    try:
        session = onnxruntime.InferenceSession(content, options, providers, enable_fallback=0)
    except Exception as error:  # ONNX Runtime's errors have no narrower base
        raise InputError(f"{refusal}: {' '.join(str(error).split())[:300]}") from error
    if _CUDA not in session.get_providers():
        raise InputError(refusal)
    return session
