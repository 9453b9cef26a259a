"""Where things are in a GGUF file. ggml reads the header in milliseconds; the Python reader takes seconds."""

import ctypes
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from native.llama.ggml import HeaderParams, ggml
from native.llama.library import failure


@dataclass(frozen=True)
class StoredTensor:
    ggml_type: int
    data: NDArray[np.uint8]  # mapped, not read


def map_tensor(path: Path, name: str) -> StoredTensor | None:
    """None when this file, perhaps one part of a split model, does not hold the tensor."""
    library = ggml()
    with _header_of(path) as header:
        index = library.gguf_find_tensor(header, name.encode())
        if index < 0:
            return None
        start = library.gguf_get_data_offset(header) + library.gguf_get_tensor_offset(header, index)
        size = library.gguf_get_tensor_size(header, index)
        return StoredTensor(library.gguf_get_tensor_type(header, index), np.memmap(path, np.uint8, "r", start, (size,)))


def block_count(path: Path) -> int:
    """0 when the file does not say."""
    library = ggml()
    with _header_of(path) as header:
        keys = (library.gguf_get_key(header, index) for index in range(library.gguf_get_n_kv(header)))
        found = (index for index, key in enumerate(keys) if key.endswith(b".block_count"))
        return next((int(library.gguf_get_val_u32(header, index)) for index in found), 0)


def copy_with_metadata(source: Path, target: Path, metadata: Mapping[str, str | int | float]) -> None:
    """The keys are added or replaced, and the tensors stay as they are."""
    library = ggml()
    setters = {str: library.gguf_set_val_str, int: library.gguf_set_val_i32, float: library.gguf_set_val_f32}
    with _header_of(source) as header:
        tensors_start = library.gguf_get_data_offset(header)
        for key, value in metadata.items():
            setters[type(value)](header, key.encode(), value.encode() if isinstance(value, str) else value)
        new_header = ctypes.create_string_buffer(library.gguf_get_meta_size(header))
        library.gguf_get_meta_data(header, new_header)
    with source.open("rb") as old, target.open("wb") as new:
        new.write(new_header.raw)
        old.seek(tensors_start)
        shutil.copyfileobj(old, new)


@contextmanager
def _header_of(path: Path) -> Iterator[int]:
    header = ggml().gguf_init_from_file(os.fsencode(path), HeaderParams(no_alloc=True))
    if not header:
        raise failure("cannot read the GGUF header")
    try:
        yield header
    finally:
        ggml().gguf_free(header)
