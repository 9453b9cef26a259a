"""Where things are in a GGUF file. ggml reads the header in milliseconds; the Python reader takes seconds."""

import os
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
    header = library.gguf_init_from_file(os.fsencode(path), HeaderParams(no_alloc=True))
    if not header:
        raise failure("cannot read the GGUF header")
    try:
        index = library.gguf_find_tensor(header, name.encode())
        if index < 0:
            return None
        start = library.gguf_get_data_offset(header) + library.gguf_get_tensor_offset(header, index)
        size = library.gguf_get_tensor_size(header, index)
        return StoredTensor(library.gguf_get_tensor_type(header, index), np.memmap(path, np.uint8, "r", start, (size,)))
    finally:
        library.gguf_free(header)
