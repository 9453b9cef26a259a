"""What PEFT saves after training: whether it can be applied, which model it is for, and the tokenizer beside it."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from engines.models.files import ModelFiles
from engines.models.names import HubName, LocalName, parse_hub_name, parse_name
from engines.models.sources import Folder
from engines.types.errors import BadInput, Unavailable
from engines.types.model import WorkerSpec

CONFIG = "adapter_config.json"
WEIGHTS = "adapter_model.safetensors"
MERGE = "Merge it into the model with PEFT's `merge_and_unload`, and name the result."
# Options that change what the two matrices mean, or add to them.
UNSUPPORTED = (
    "use_dora",
    "alpha_pattern",
    "modules_to_save",
    "trainable_token_indices",
    "target_parameters",
    "lora_bias",
    "alora_invocation_tokens",
    "layer_replication",
    "use_qalora",
    "use_bdlora",
    "arrow_config",
    "kasa_config",
    "monteclora_config",
)
# By how `init_lora_weights` begins. These change the model's own weights, and the adapter is trained on the result.
CHANGES_THE_MODEL = {
    "pissa": "PiSSA",
    "olora": "OLoRA",
    "corda": "CorDA",
    "astra": "Astra",
    "loftq": "LoftQ",
    "lora_ga": "LoRA-GA",
}
_SNAPSHOT = re.compile(r"/models--([^/]+?)--([^/]+)/snapshots/")  # in the Hub's cache, on any machine


@dataclass(frozen=True)
class Tuning:
    """How an adapter's training texts were written, as far as the files beside it say."""

    template: str
    added_tokens: dict[int, str]  # but for the padding, which no text holds
    last_token: str | None


def is_adapter(files: ModelFiles) -> bool:
    return CONFIG in files.side_files


def folder_of(files: ModelFiles) -> Folder:
    return Folder(files.weights[0].parent, depth=1)


def check(config: dict[str, Any], name: str) -> None:
    """Refuse an adapter that would not do what it was trained to."""
    if config.get("peft_type") != "LORA":
        raise Unavailable(f"{name} is a {config.get('peft_type')} adapter, not a LoRA.")
    if not all(isinstance(config.get(key), int | float) for key in ("r", "lora_alpha")):
        raise Unavailable(f"The {CONFIG} of {name} lacks a number for r or for lora_alpha.")
    if used := [option for option in UNSUPPORTED if config.get(option)]:
        raise Unavailable(f"{name} uses {used[0]}, which llama.cpp cannot apply. {MERGE}")
    if config.get("use_rslora") and config.get("rank_pattern"):
        raise Unavailable(f"{name} uses use_rslora with several ranks. {MERGE}")
    for start, method in CHANGES_THE_MODEL.items():
        if str(config.get("init_lora_weights")).lower().startswith(start):
            raise Unavailable(f"{name} is a {method} adapter, made for changed weights. {MERGE}")


def base_name(config_file: Path, spec: WorkerSpec) -> str:
    """The model that the adapter of `spec` is served on. A quantisation in the adapter's name is its base's."""
    from engines.models.convert.checkpoint import read_json  # spares cached starts the import

    adapter = parse_name(spec.name)
    assert isinstance(adapter, HubName | LocalName)
    base = parse_name(spec.options.base) if spec.options.base else _trained_on(read_json(config_file), adapter)
    if not isinstance(base, HubName | LocalName):
        raise Unavailable("An adapter's base must be a checkpoint or a GGUF file.")
    return str(replace(base, quant=adapter.quant or base.quant))


def read_tuning(files: ModelFiles) -> Tuning:
    from engines.models.convert.checkpoint import Checkpoint, chat_template
    from engines.models.convert.tokenizer import special_text

    saved = Checkpoint("", files.side_files, [], lambda _: None)
    listed = saved.json("tokenizer_config.json").get("added_tokens_decoder", {})
    added = {int(number): token["content"] for number, token in listed.items()}
    added |= {token["id"]: token["content"] for token in saved.json("tokenizer.json").get("added_tokens", [])}
    last_token = special_text(saved, "eos")
    padding = {special_text(saved, "pad")} - {last_token}
    used = {number: text for number, text in added.items() if text not in padding}
    return Tuning(chat_template(files.side_files), used, last_token)


def _trained_on(config: dict[str, Any], adapter: HubName | LocalName) -> HubName | LocalName:
    """PEFT notes what the training script gave to `from_pretrained`, which may be a path from that script's folder.

    An adapter from the Hub is a stranger's, and so is never taken to name a path on this machine.
    """
    written = str(config.get("base_model_name_or_path") or "")
    if written and isinstance(adapter, LocalName):
        for folder in (Path.cwd(), *adapter.path.parents):
            if (folder / written / "config.json").is_file():
                return LocalName(folder / written)
    snapshot = _SNAPSHOT.search(written)
    try:
        name = parse_hub_name("/".join(snapshot.groups()) if snapshot else written)
    except BadInput:
        said = f"its base as {Path(written).name[:100]!r}, which is not here" if written else "no base"
        raise Unavailable(f"Its {CONFIG} names {said}. Name the model that it was trained on as `base`.") from None
    return replace(name, revision=config.get("revision") or name.revision)
