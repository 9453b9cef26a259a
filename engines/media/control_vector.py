"""llama.cpp's control vectors: a GGUF file with one direction for each of some blocks.

The gguf package's reader believes every count in a file, so that a hundred bytes can keep it busy until memory ends.
"""

import io
import math
import re
import struct
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engines.media.arrays import ArrayFile, file_bytes, load_prompt_rows
from engines.types.adaptation import Steering
from engines.types.errors import BadInput
from engines.types.limits import Limits
from engines.types.model import ModelInfo

HEADER_BYTES = 65_536  # more than any real file's names and metadata
DEFAULT_ALIGNMENT = 32
# By GGUF's numbers for the types of metadata, and of tensors.
_SCALAR_FORMATS = {0: "B", 1: "b", 2: "H", 3: "h", 4: "I", 5: "i", 6: "f", 7: "?", 10: "Q", 11: "q", 12: "d"}
_UINT32, _STRING, _ARRAY = 4, 8, 9
_FLOAT_TYPES = {0: "<f4", 1: "<f2", 28: "<f8"}


def read_steering(file: bytes | Path, layer: int, info: ModelInfo, limits: Limits) -> tuple[Steering, ...]:
    """`layer` is for a file that does not name its own, as a control vector and `save_steering` do."""
    data = file_bytes(file, limits)
    if data.startswith(b"GGUF"):
        return read_control_vector(data, info.width, info.layers)
    [rows] = load_prompt_rows([data], info.width, info.context, limits)
    if len(rows) > 1:
        raise BadInput(f"The file holds {len(rows)} rows, and a steering vector is one.")
    named = re.fullmatch(r"steering_layer_([0-9]{1,4})", ArrayFile(data, limits, info.width).pick(None, info.width))
    return (Steering(rows.values[0].tolist(), int(named[1]) if named else layer),)


def save_steering(steering: Steering) -> bytes:
    """As a .npz file, whose one array is named for its layer."""
    buffer = io.BytesIO()
    arrays: dict[str, Any] = {f"steering_layer_{steering.layer}": np.array(steering.vector, np.float32)}
    np.savez(buffer, **arrays)
    return buffer.getvalue()


def read_control_vector(data: bytes, width: int, blocks: int) -> tuple[Steering, ...]:
    if len(data) > 4 * width * blocks + HEADER_BYTES:
        raise BadInput("The GGUF file is too large to be a control vector for this model.")
    try:
        directions = _directions(data)
    except (struct.error, ValueError, KeyError, OverflowError, RecursionError):
        raise BadInput("The GGUF file is truncated or damaged.") from None
    if not directions:
        raise BadInput("The GGUF file holds no direction.")
    if sum(values.nbytes for values in directions.values()) > len(data):
        raise BadInput("The GGUF file is damaged: its directions overlap.")
    # llama.cpp counts blocks from 0, and adds a direction after its block.
    return tuple(Steering(values.tolist(), layer=block + 1) for block, values in directions.items())


def _directions(data: bytes) -> dict[int, NDArray[Any]]:
    """By block."""
    header = _Header(data[:HEADER_BYTES])
    _magic, version, tensor_count, key_count = header.unpack("4sIQQ")
    if version not in (2, 3):
        raise ValueError(version)
    alignment = DEFAULT_ALIGNMENT
    for _ in range(key_count):
        key = header.string()
        [kind] = header.unpack("I")
        value = header.value(kind)
        if key == "general.alignment" and kind == _UINT32:
            alignment = value or DEFAULT_ALIGNMENT
    tensors = [header.direction() for _ in range(tensor_count)]
    start = header.offset + -header.offset % alignment
    return {block: np.frombuffer(data, kind, size, start + offset) for block, kind, size, offset in tensors}


class _Header:
    """Reads on through a GGUF file. Each read takes up bytes, so a false count soon meets the end."""

    def __init__(self, data: bytes) -> None:
        self.offset = 0
        self._data = data

    def unpack(self, layout: str) -> tuple[Any, ...]:
        values = struct.unpack_from(f"<{layout}", self._data, self.offset)
        self.offset += struct.calcsize(f"<{layout}")
        return values

    def string(self) -> str:
        [length] = self.unpack("Q")
        [text] = self.unpack(f"{length}s")
        return str(text, "utf-8", "replace")

    def value(self, kind: int) -> Any:
        if kind == _STRING:
            return self.string()
        if kind == _ARRAY:
            item_kind, count = self.unpack("IQ")
            return [self.value(item_kind) for _ in range(count)]
        return self.unpack(_SCALAR_FORMATS[kind])[0]

    def direction(self) -> tuple[int, str, int, int]:
        """A tensor's block, type, number of values, and offset in the data."""
        name = self.string()
        [dimensions] = self.unpack("I")
        *shape, kind, offset = self.unpack(f"{dimensions}QIQ")
        direction = re.fullmatch(r"direction\.(\d{1,4})", name)
        if not direction or kind not in _FLOAT_TYPES:
            raise BadInput(f"The GGUF file holds {name[:60]!r}, so it is not a control vector.")
        return int(direction[1]), _FLOAT_TYPES[kind], math.prod(shape), offset
