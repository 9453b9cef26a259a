"""An ONNX Runtime session, and the key-value caches that stay on its device between runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from native.binding import NativeError

CPU = "CPUExecutionProvider"
_ON_CUDA = ("CUDAExecutionProvider", "TensorrtExecutionProvider")
_FIRST_ROOM = 256  # cells in a new buffer, which doubles as it fills

Array = NDArray[Any]


@cache
def onnxruntime() -> Any:
    library = import_module("onnxruntime")
    library.disable_telemetry_events()
    return library


@dataclass(frozen=True)
class Port:
    kind: str  # ONNX's name for the element type, such as float16
    shape: tuple[int | None, ...]  # None where the graph leaves a size open


@dataclass(frozen=True)
class CacheLayout:
    empty: Mapping[str, Array]  # by input name: a past of no cells
    outputs: Sequence[str]  # in the same order
    axis: int  # of the sequence
    in_place: bool  # the graph can append to a buffer that is both its past and its present


class OnnxSession:
    """Owns a loaded graph."""

    def __init__(
        self, path: Path, providers: Sequence[str], *, threads: int, profile: Path | None = None, arena: bool = True
    ) -> None:
        """With `arena`, it keeps the memory of its largest run for the next."""
        library = onnxruntime()
        options = library.SessionOptions()
        options.intra_op_num_threads = threads
        options.enable_cpu_mem_arena = arena
        options.enable_mem_pattern = arena
        # Long enough to stay awake between two tokens. Left alone, they spin on at the cost of every other worker.
        options.add_session_config_entry("session.intra_op.spin_duration_us", "2000")
        if profile:
            options.enable_profiling = True
            options.profile_file_prefix = str(profile)
        try:
            self.handle = library.InferenceSession(path, options, list(providers), enable_fallback=False)
        except Exception as error:  # the library's errors share no base of their own
            raise NativeError(str(error)) from None
        self.providers: list[str] = self.handle.get_providers()
        self.device = "cuda" if self.providers[0] in _ON_CUDA else "cpu"
        self.inputs = {entry.name: _port(entry) for entry in self.handle.get_inputs()}
        self.outputs = {entry.name: _port(entry) for entry in self.handle.get_outputs()}

    def run(self, output: str, feeds: Mapping[str, Array]) -> Array:
        """One output of a graph that keeps no cache."""
        try:
            result: Array = self.handle.run([output], dict(feeds))[0]
        except Exception as error:
            raise NativeError(str(error)) from None
        return result

    def close(self) -> None:
        self.handle.end_profiling()


class OnnxCache:
    """One sequence's past. Each run's outputs are the next one's inputs, and never pass through numpy."""

    def __init__(self, session: OnnxSession, layout: CacheLayout) -> None:
        self.length = 0  # lower it to forget the cells that follow
        self._room = 0  # cells that the buffers hold
        self._session = session
        self._layout = layout
        self._keep(list(layout.empty.values()))

    def run(self, feeds: Mapping[str, Array], count: int, rows: int) -> NDArray[np.float32]:
        """Append `count` cells, and return the last `rows` rows of logits."""
        layout = self._layout
        total = self.length + count
        if layout.in_place:
            if total > self._room:
                self._keep(self._first(self.length, max(_FIRST_ROOM, 1 << (total - 1).bit_length())))
        elif self._room > self.length:
            self._keep(self._first(self.length, self.length))
        binding = self._binding
        for name, array in feeds.items():
            binding.bind_cpu_input(name, array)
        binding.bind_output("logits")
        try:
            self._session.handle.run_with_iobinding(binding)
        except Exception as error:
            raise NativeError(str(error)) from None
        *present, logits = binding.get_outputs()
        if not layout.in_place:
            binding.clear_binding_inputs()
            self._values = present
            self._room = total
            self._bind()
        self.length = total
        table = logits.numpy()[0]
        return np.array(table[max(0, len(table) - rows) :], np.float32)

    def prefix(self, length: int) -> "OnnxCache":
        other = OnnxCache(self._session, self._layout)
        other.length = length
        other._keep(self._first(length, length))
        return other

    def _first(self, length: int, room: int) -> list[Array]:
        """A copy of the first `length` cells, with zeros after them up to `room`."""
        axis = self._layout.axis
        cells = (*[slice(None)] * axis, slice(length))
        copies = []
        for array in (value.numpy() for value in self._values):
            copies.append(np.zeros((*array.shape[:axis], room, *array.shape[axis + 1 :]), array.dtype))
            copies[-1][cells] = array[cells]
        return copies

    def _keep(self, arrays: Sequence[Array]) -> None:
        wrap = onnxruntime().OrtValue.ortvalue_from_numpy
        self._values = [wrap(array, self._session.device) for array in arrays]
        self._room = arrays[0].shape[self._layout.axis]
        self._bind()

    def _bind(self) -> None:
        layout = self._layout
        self._binding = binding = self._session.handle.io_binding()
        for past, present, value in zip(layout.empty, layout.outputs, self._values, strict=True):
            binding.bind_ortvalue_input(past, value)
            if layout.in_place:
                binding.bind_ortvalue_output(present, value)
            else:
                binding.bind_output(present, self._session.device)


def _port(entry: Any) -> Port:
    kind = entry.type.removeprefix("tensor(").removesuffix(")")
    return Port(kind, tuple(size if isinstance(size, int) else None for size in entry.shape))
