"""Writing a GGUF file's tensors without holding more than one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from math import prod
from pathlib import Path

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Type

from engines.types.messages import Floats

NOT_MULTIPLIED = (".conv.weight", "ssm_conv1d.weight", "ssm_a", "ssm_d")


@dataclass(frozen=True)
class Tensor:
    """A tensor's name and shape. Its values are read, and changed, only when they are to be written."""

    name: str
    shape: tuple[int, ...]
    read: Callable[[], Floats]
    is_wide: bool = False  # it is kept at 16 bits where the others are quantised

    def mapped(self, change: Callable[[Floats], Floats], shape: tuple[int, ...] | None = None) -> "Tensor":
        return Tensor(self.name, shape or self.shape, lambda: change(self.read()))

    def split(self, names: Sequence[str]) -> list["Tensor"]:
        """Equal runs of rows, one for each name."""
        rows = self.shape[0] // len(names)

        def read_part(index: int) -> Floats:
            return self.read()[index * rows : (index + 1) * rows]

        return [Tensor(name, (rows, *self.shape[1:]), partial(read_part, index)) for index, name in enumerate(names)]


def storage_type(tensor: Tensor, quant: str) -> Type:
    """Only matrices that get multiplied are quantised, and only when their rows are whole blocks."""
    if len(tensor.shape) != 2 or "position" in tensor.name or tensor.name.endswith(NOT_MULTIPLIED):
        return Type.F32
    block, _ = gguf.GGML_QUANT_SIZES[Type[quant]]
    return Type.F16 if tensor.is_wide or tensor.shape[-1] % block else Type[quant]


def write_gguf(
    writer: gguf.GGUFWriter, tensors: Sequence[Tensor], quant: str, path: Path, report: Callable[[float], None]
) -> None:
    types = [storage_type(tensor, quant) for tensor in tensors]
    for tensor, kind in zip(tensors, types, strict=True):
        block, block_bytes = gguf.GGML_QUANT_SIZES[kind]
        size = prod(tensor.shape) // block * block_bytes
        writer.add_tensor_info(tensor.name, tensor.shape, np.dtype(np.float32), size, raw_dtype=kind)
    writer.add_file_type(gguf.LlamaFileType["ALL_F32" if quant == "F32" else f"MOSTLY_{quant}"])
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    try:
        writer.write_header_to_file(path)
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
    finally:
        writer.close()
    # The writer's own `tofile` would hide the errno of a full disk.
    with path.open("ab") as file:
        for index, (tensor, kind) in enumerate(zip(tensors, types, strict=True)):
            if index % 8 == 0:
                report(index / len(tensors))
            file.write(bytes(-file.tell() % writer.data_alignment))
            file.write(np.ascontiguousarray(gguf.quants.quantize(tensor.read(), kind)).data)
        file.write(bytes(-file.tell() % writer.data_alignment))
