"""A PEFT LoRA adapter to GGUF."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import gguf

from engines.models.convert.architectures import ARCHITECTURES, Config
from engines.models.convert.checkpoint import Checkpoint
from engines.models.convert.tensors import Tensor, write_gguf
from engines.models.convert.text import GGUF_ARCHITECTURES, interleave
from engines.types.errors import Unavailable

CONFIG = "adapter_config.json"
WEIGHTS = "adapter_model.safetensors"
# Options that change what the two matrices mean, or add to them.
UNSUPPORTED = (
    "use_dora",
    "alpha_pattern",
    "modules_to_save",
    "lora_bias",
    "alora_invocation_tokens",
    "layer_replication",
    "use_qalora",
    "use_bdlora",
    "arrow_config",
    "kasa_config",
)
# By how `init_lora_weights` begins. These change the model's own weights, and the adapter is trained on the result.
CHANGES_THE_MODEL = {"pissa": "PiSSA", "olora": "OLoRA", "corda": "CorDA", "loftq": "LoftQ", "lora_ga": "LoRA-GA"}
_SOURCE = re.compile(r"base_model\.model\.(?P<module>.+)\.lora_(?P<side>[AB])\.weight")


@dataclass(frozen=True)
class Base:
    """What an adapter must know of the model that it is for."""

    architecture: str  # llama.cpp's name
    layers: int
    head_width: int


def check(config: Config, name: str) -> None:
    """Refuse an adapter that would not do what it was trained to."""
    if config.get("peft_type") != "LORA":
        raise Unavailable(f"{name} is a {config.get('peft_type')} adapter, not a LoRA.")
    if used := [option for option in UNSUPPORTED if config.get(option)]:
        raise Unavailable(f"{name} uses {used[0]}, which llama.cpp cannot apply. Merge it into the model.")
    if config.get("use_rslora") and config.get("rank_pattern"):
        raise Unavailable(f"{name} uses use_rslora with several ranks. Merge it into the model.")
    for start, method in CHANGES_THE_MODEL.items():
        if str(config.get("init_lora_weights")).lower().startswith(start):
            raise Unavailable(f"{name} is a {method} adapter, made for changed weights. Merge it into the model.")


def write(adapter: Checkpoint, base: Base, path: Path) -> None:
    config = adapter.json(CONFIG)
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
            raise Unavailable(f"{adapter.name} holds {source}, which is not half of a linear layer's LoRA.")
        module = found["module"]
        for old, new in renames.items():
            module = module.replace(old, new)
        tensor = Tensor(module, shape, partial(adapter.tensor, source))
        is_output = found["side"] == "B"  # [outputs, rank], so it is rearranged as the model's own rows were
        for part in _unfused(tensor, fused, is_output):
            weight = f"{names.get_name(part.name)}.weight"
            if not weight.startswith("blk."):
                raise Unavailable(f"{adapter.name} adapts {module}, which is not in a block of this model.")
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
