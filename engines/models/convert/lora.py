"""A PEFT LoRA adapter to GGUF."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import gguf

from engines.models import peft
from engines.models.convert.architectures import ARCHITECTURES, GRANITE_WITH_MAMBA, Architecture, Config
from engines.models.convert.checkpoint import Checkpoint
from engines.models.convert.layout import Layout
from engines.models.convert.tensors import Tensor, write_gguf
from engines.models.files import Base
from engines.models.sources import Source
from engines.types.errors import Unavailable

HALF = re.compile(r"base_model\.model\.(?P<module>.+)\.lora_(?P<side>[AB])\.weight")


def read(source: Source) -> Checkpoint:
    config = {peft.CONFIG: source.fetch(peft.CONFIG)}
    return Checkpoint(source.label, config, [source.fetch(peft.WEIGHTS)], lambda _: None)


def alpha(config: Config) -> float:
    """llama.cpp scales by alpha / rank, and rsLoRA by alpha / sqrt(rank)."""
    return float(config["lora_alpha"] * (math.sqrt(config["r"]) if config.get("use_rslora") else 1))


def write(adapter: Checkpoint, base: Base, path: Path) -> None:
    writer = gguf.GGUFWriter(None, base.architecture)
    writer.add_type(gguf.GGUFType.ADAPTER)
    writer.add_string(gguf.Keys.Adapter.TYPE, "lora")
    writer.add_float32(gguf.Keys.Adapter.LORA_ALPHA, alpha(adapter.json(peft.CONFIG)))
    write_gguf(writer, list(_tensors(adapter, base)), "F32", path, adapter.report)


def _tensors(adapter: Checkpoint, base: Base) -> Iterator[Tensor]:
    layout = Layout(_architecture(base), base)
    for source, shape in adapter.shapes.items():
        found = HALF.fullmatch(source)
        if not found:
            raise Unavailable(f"{adapter.name} holds {source}, which is no part of a LoRA. {peft.MERGE}")
        has_outputs = found["side"] == "B"  # [outputs, rank]; A is [rank, inputs]
        half = Tensor(f"{found['module']}.weight", shape, partial(adapter.tensor, source))
        for part in layout.parts(half, has_outputs=has_outputs):
            if len(shape) != 2 or not part.name.startswith("blk."):
                raise Unavailable(f"{adapter.name} adapts {found['module']}, no linear layer of a block. {peft.MERGE}")
            ordered = layout.with_rows_ordered(part) if has_outputs else layout.with_columns_ordered(part)
            yield replace(ordered, name=f"{part.name}.lora_{found['side'].lower()}")


def _architecture(base: Base) -> Architecture:
    """The last row of that name, since a later one only adds renames."""
    rows = {row.name: row for row in (*ARCHITECTURES.values(), GRANITE_WITH_MAMBA)}
    if base.architecture not in rows:
        raise Unavailable(f"A PEFT adapter cannot be converted for {base.architecture}. {peft.MERGE}")
    return rows[base.architecture]
