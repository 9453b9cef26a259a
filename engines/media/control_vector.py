"""llama.cpp's control vectors: a GGUF file with one direction for each of some blocks."""

import re
import tempfile

import numpy as np

from engines.types.adaptation import Steering
from engines.types.errors import BadInput

HEADER_BYTES = 65_536  # more than any real file's names and metadata


def is_gguf(data: bytes) -> bool:
    return data.startswith(b"GGUF")


def read_control_vector(data: bytes, width: int, blocks: int) -> tuple[Steering, ...]:
    import gguf  # a quarter of a second that only this needs

    if len(data) > 4 * width * blocks + HEADER_BYTES:
        raise BadInput("The GGUF file is too large to be a control vector for this model.")
    with tempfile.NamedTemporaryFile() as file:  # the reader takes only a path
        file.write(data)
        file.flush()
        try:
            tensors = {tensor.name: np.array(tensor.data) for tensor in gguf.GGUFReader(file.name).tensors}
        except (ValueError, KeyError, IndexError, OverflowError, RecursionError):
            raise BadInput("The GGUF file is truncated or damaged.") from None
    steering = []
    for name, values in tensors.items():
        direction = re.fullmatch(r"direction\.(\d{1,4})", name)
        if not direction or values.dtype.kind != "f":
            raise BadInput(f"The GGUF file holds {name[:60]!r}, so it is not a control vector.")
        # llama.cpp counts blocks from 0, and adds a direction after its block.
        steering.append(Steering(values.ravel().tolist(), layer=int(direction[1]) + 1))
    if not steering:
        raise BadInput("The GGUF file holds no direction.")
    return tuple(steering)
