"""Where llama.cpp wants a checkpoint's tensors: their names, and the order of their rows and columns."""

from collections.abc import Iterator
from dataclasses import replace

import gguf
import numpy as np
from numpy.typing import NDArray

from engines.models.convert.architectures import Architecture
from engines.models.convert.tensors import Tensor
from engines.models.files import Base

GGUF_ARCHITECTURES = {name: architecture for architecture, name in gguf.MODEL_ARCH_NAMES.items()}
LANGUAGE_MODEL = ("text_model.", "language_model.")  # where a multimodal checkpoint keeps it

# The tensors of linear attention that end in a row for each value head, or for each float of each value head.
_BY_VALUE_HEAD = ("ssm_alpha.weight", "ssm_beta.weight", "ssm_a", "ssm_dt.bias")
_BY_VALUE = ("attn_qkv.weight", "attn_gate.weight", "ssm_conv1d.weight")


class Layout:
    """Of one model. An adapter's two matrices go by the same rules as the matrix that they are added to."""

    def __init__(self, architecture: Architecture, base: Base) -> None:
        self._architecture = architecture
        self._base = base
        self._names = gguf.get_tensor_name_map(GGUF_ARCHITECTURES[architecture.name], base.layers)

    def parts(self, tensor: Tensor, *, has_outputs: bool = True) -> Iterator[Tensor]:
        """The tensor under its GGUF name, or the parts that it is split into. The name is empty if it has no place.

        Without `has_outputs`, it is the input half of an adapter, which the parts share.
        """
        name = tensor.name
        for old, new in {**dict.fromkeys(LANGUAGE_MODEL, ""), **self._architecture.renames}.items():
            name = name.replace(old, new)
        fused = self._architecture.fused
        sources = [name.replace(whole, part) for whole in fused if whole in name for part in fused[whole]] or [name]
        names = [self._names.get_name(source, try_suffixes=(".weight", ".bias")) or "" for source in sources]
        yield from tensor.split(names) if has_outputs else (replace(tensor, name=name) for name in names)

    def with_rows_ordered(self, tensor: Tensor) -> Tensor:
        rows = tensor.shape[0]
        if tensor.name.endswith(self._architecture.interleaved):
            # Within each head, row i + half goes next to row i.
            order = np.arange(rows).reshape(-1, 2, self._base.head_width // 2).transpose(0, 2, 1).ravel()
        elif self._architecture.tiles_value_heads and tensor.name.endswith((*_BY_VALUE_HEAD, *_BY_VALUE)):
            order = self._tiled(rows, self._base.value_width if tensor.name.endswith(_BY_VALUE) else 1)
        else:
            return tensor
        return tensor.mapped(lambda values: values[order])

    def with_columns_ordered(self, tensor: Tensor) -> Tensor:
        if self._architecture.tiles_value_heads and tensor.name.endswith("ssm_out.weight"):
            order = self._tiled(tensor.shape[1], self._base.value_width)
            return tensor.mapped(lambda values: values[:, order])
        return tensor

    def _tiled(self, length: int, width: int) -> NDArray[np.intp]:
        """transformers keeps the value heads of each key head together. llama.cpp cycles through the key heads."""
        others, values = np.split(np.arange(length), [length - self._base.value_heads * width])
        return np.concatenate([others, values.reshape(self._base.key_heads, -1, width).transpose(1, 0, 2).ravel()])
