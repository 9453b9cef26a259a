"""A PEFT LoRA adapter to GGUF."""

import math
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import gguf

from engines.models import peft
from engines.models.convert.architectures import ARCHITECTURES
from engines.models.convert.checkpoint import Checkpoint
from engines.models.convert.tensors import Tensor, write_gguf
from engines.models.convert.text import GGUF_ARCHITECTURES, interleave
from engines.models.files import Base
from engines.types.errors import Unavailable

_SOURCE = re.compile(r"base_model\.model\.(?P<module>.+)\.lora_(?P<side>[AB])\.weight")


def write(adapter: Checkpoint, base: Base, path: Path) -> None:
    config = adapter.json(peft.CONFIG)
    # llama.cpp scales by alpha / rank, and rsLoRA by alpha / sqrt(rank).
    alpha = config["lora_alpha"] * (math.sqrt(config["r"]) if config.get("use_rslora") else 1)
    writer = gguf.GGUFWriter(None, base.architecture)
    writer.add_type(gguf.GGUFType.ADAPTER)
    writer.add_string(gguf.Keys.Adapter.TYPE, "lora")
    writer.add_float32(gguf.Keys.Adapter.LORA_ALPHA, alpha)
    write_gguf(writer, list(_tensors(adapter, base)), "F32", path, adapter.report)


def _tensors(adapter: Checkpoint, base: Base) -> Iterator[Tensor]:
    rows = [row for row in ARCHITECTURES.values() if row.name == base.architecture]
    if not rows:
        raise Unavailable(f"A PEFT adapter cannot be converted for {base.architecture}. Name one in GGUF.")
    names = gguf.get_tensor_name_map(GGUF_ARCHITECTURES[base.architecture], base.layers)
    renames = {"text_model.": "", "language_model.": ""} | {
        old: new for row in rows for old, new in row.renames.items()
    }
    fused = {whole: parts for row in rows for whole, parts in row.fused.items()}
    for source, shape in adapter.shapes.items():
        found = _SOURCE.fullmatch(source)
        if not found:
            raise Unavailable(f"{adapter.name} holds {source}, which is no part of a LoRA. {peft.MERGE}")
        module = found["module"]
        for old, new in renames.items():
            module = module.replace(old, new)
        tensor = Tensor(module, shape, partial(adapter.tensor, source))
        is_output = found["side"] == "B"  # [outputs, rank], so it is rearranged as the model's own rows were
        for part in _unfused(tensor, fused, is_output):
            weight = f"{names.get_name(part.name)}.weight"
            if not weight.startswith("blk."):
                raise Unavailable(f"{adapter.name} adapts {module}, which is not in a block. {peft.MERGE}")
            if is_output and weight.endswith(rows[0].interleaved):
                part = part.mapped(lambda values: interleave(values, base.head_width))
            yield Tensor(f"{weight}.lora_{found['side'].lower()}", part.shape, part.read)


def _unfused(tensor: Tensor, fused: dict[str, tuple[str, ...]], is_output: bool) -> list[Tensor]:
    """Where the model's layer was split, the parts share the adapter's input half."""
    for whole, parts in fused.items():
        if whole in tensor.name:
            names = [tensor.name.replace(whole, part) for part in parts]
            return tensor.split(names) if is_output else [Tensor(name, tensor.shape, tensor.read) for name in names]
    return [tensor]
