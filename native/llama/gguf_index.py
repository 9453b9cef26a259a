"""Where things are in a GGUF file. ggml reads the header in milliseconds; the Python reader takes seconds."""

import ctypes
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from native.llama.library import failure, llama


class _InitParams(ctypes.Structure):
    _fields_ = (("no_alloc", ctypes.c_bool), ("ctx", ctypes.c_void_p))


@dataclass(frozen=True)
class StoredTensor:
    ggml_type: int
    data: NDArray[np.uint8]  # mapped, not read


def map_tensor(path: Path, name: str) -> StoredTensor | None:
    """None when this file, perhaps one part of a split model, does not hold the tensor."""
    handle = _call("gguf_init_from_file", ctypes.c_void_p, os.fsencode(path), _InitParams(True, None))
    if not handle:
        raise failure("cannot read the GGUF header")
    header = ctypes.c_void_p(handle)
    try:
        index = ctypes.c_int64(_call("gguf_find_tensor", ctypes.c_int64, header, name.encode()))
        if index.value < 0:
            return None
        start = _call("gguf_get_data_offset", ctypes.c_size_t, header)
        start += _call("gguf_get_tensor_offset", ctypes.c_size_t, header, index)
        size = _call("gguf_get_tensor_size", ctypes.c_size_t, header, index)
        kind = _call("gguf_get_tensor_type", ctypes.c_int, header, index)
        return StoredTensor(kind, np.memmap(path, np.uint8, "r", start, (size,)))
    finally:
        _call("gguf_free", None, header)


def _call(name: str, returns: Any, *arguments: object) -> Any:
    """The bindings leave ggml out, but its symbols resolve through libllama."""
    function = llama()._lib[name]
    function.restype = returns
    return function(*arguments)
