"""Whether a checkpoint converts, which of its files that takes, and where the result is cached."""

import json
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from engines.models import peft
from engines.models.convert import head
from engines.models.convert.architectures import ARCHITECTURES, MULTIMODAL, Config
from engines.models.convert.text_config import text_config, unsupported
from engines.models.files import ModelFiles
from engines.models.sources import Report, Source, require
from engines.models.store import build_once, slug
from engines.types.catalogue import DEFAULT_QUANT
from engines.types.errors import Unavailable
from engines.types.events import Progress
from engines.types.model import WorkerSpec
from engines.types.roles import ROLES, Role

# In the name of each cached conversion. Raise it only if files that were converted earlier must not be used.
CONVERTER_VERSION = 1


@dataclass(frozen=True)
class Recipe:
    """What the checkpoints of one role are, and what they become."""

    model_types: tuple[str, ...]
    quants: tuple[str, ...]
    outputs: tuple[str, ...]  # keys of WRITERS: the weights, then any projector


_TEXT_QUANTS = ("Q8_0", "F16", "F32", "Q6_K", "Q5_K_M", "Q4_K_M", "Q5_0", "Q4_0", "IQ4_NL")
RECIPES: dict[Role, Recipe] = {
    "chat": Recipe((*ARCHITECTURES, *MULTIMODAL), _TEXT_QUANTS, ("model.gguf",)),
    "vision": Recipe(("idefics3", "smolvlm"), _TEXT_QUANTS, ("model.gguf", "mmproj.gguf")),
    "speech": Recipe(("whisper",), ("Q8_0", "F16", "Q5_0", "Q5_1", "Q4_0", "Q4_1", "IQ4_NL"), ("ggml.bin",)),
    "embedding": Recipe(("bert", "xlm-roberta", "roberta"), ("Q8_0", "F16", "F32"), ("encoder.gguf",)),
    "reranker": Recipe(("bert", "xlm-roberta", "roberta"), ("Q8_0", "F16", "F32"), ("reranker.gguf",)),
}
# A folder's conversion is cached under a hash of these, so one more here would have folders converted again.
SIDE_FILES = (
    "config.json",
    "generation_config.json",
    "preprocessor_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "chat_template.json",
    "chat_template.jinja",
)
# Used only by a language model or a Whisper that has no tokenizer.json.
OLDER_TOKENIZER_FILES = ("tokenizer.model", "vocab.json", "merges.txt", "added_tokens.json", "special_tokens_map.json")
INDEX = "model.safetensors.index.json"
WIDE_HEAD = "model-wide-head.gguf"


def is_checkpoint(source: Source) -> bool:
    return "config.json" in source.files and bool({"model.safetensors", INDEX} & set(source.files))


def check_convertible(config: Config, role: Role, quant: str | None = None) -> None:
    """Raise Unavailable, with the way round it, unless the checkpoint with this config.json converts."""
    recipe = RECIPES[role]
    if quant and quant not in recipe.quants:
        raise Unavailable(f"Cannot convert to {quant}. The choices are: {', '.join(recipe.quants)}.")
    model_type = config.get("model_type")
    if model_type not in recipe.model_types:
        raise unsupported(f"{json.dumps(model_type)}. For {role}, these convert: {', '.join(recipe.model_types)}")
    if config.get("quantization_config") or config.get("quantization"):  # the second is MLX's
        raise Unavailable(
            "The checkpoint is already quantised for another runtime. Name the original one, or a GGUF file."
        )
    if "model.gguf" in recipe.outputs:
        try:
            text_config(config)
        except (TypeError, AttributeError, ZeroDivisionError) as error:
            raise Unavailable(f"config.json holds a value of the wrong kind: {error}.") from None


def converts(config: Config, role: Role) -> bool:
    try:
        check_convertible(config, role)
    except Unavailable:
        return False
    return True


def needed_files(source: Source, role: Role) -> list[str]:
    """Every file that a conversion reads."""
    return _side_files(source, role) + _shards(source)


def convert(
    source: Source, quant: str | None, spec: WorkerSpec, report: Report, adapter: Source | None = None
) -> ModelFiles:
    """Convert the checkpoint, unless it has been already. All that can be is checked before the weights are fetched.

    `adapter` is merged into it.
    """
    from engines.models.convert.checkpoint import Checkpoint, read_json  # spares cached starts the import

    quant = quant or DEFAULT_QUANT
    check_convertible(read_json(source.fetch("config.json")), spec.role, quant)
    side_files = _side_files(source, spec.role)
    shards = _shards(source)

    def progress(fraction: float) -> None:
        report(Progress(f"Converting to {quant}", fraction))

    def write(output: str, path: Path) -> None:
        from engines.models.convert.merge import MergedCheckpoint
        from engines.models.convert.writers import EARLY_CHECKS, WRITERS

        fetched = {file: source.fetch(file) for file in side_files}
        try:
            if output in EARLY_CHECKS:
                EARLY_CHECKS[output](Checkpoint(source.label, fetched, [], progress))
            checkpoint = Checkpoint(source.label, fetched, [source.fetch(shard) for shard in shards], progress)
            WRITERS[output](MergedCheckpoint(checkpoint, adapter) if adapter else checkpoint, quant, path)
        except KeyError as error:
            raise Unavailable(f"The checkpoint of {source.label} is incomplete: it lacks {error}.") from None

    revision = source.revision(side_files + shards)[:12]
    if adapter:
        revision += f"+{adapter.revision([peft.CONFIG, peft.WEIGHTS])[:12]}"
    folder = spec.cache_dir / "converted" / slug(source.label) / f"{revision}-{quant}-v{CONVERTER_VERSION}"
    paths = [build_once(folder / output, partial(write, output)) for output in RECIPES[spec.role].outputs]
    if needs_wide_head(paths[0], spec):
        paths[0] = build_once(folder / WIDE_HEAD, partial(write, WIDE_HEAD))
    projector = paths[1] if len(paths) > 1 else None
    return ModelFiles(ROLES[spec.role].backend, (paths[0],), projector)


def needs_wide_head(weights: Path, spec: WorkerSpec) -> bool:
    """Whether this is a default conversion, by any release, that must give way to one with a head of 16 bits."""
    is_default = weights.match(f"converted/*/*-{DEFAULT_QUANT}-v{CONVERTER_VERSION}/model.gguf")
    return is_default and weights.is_relative_to(spec.cache_dir) and head.is_harmed(weights)


def _side_files(source: Source, role: Role) -> list[str]:
    wanted: tuple[str, ...] = SIDE_FILES
    if {"model.gguf", "ggml.bin"} & set(RECIPES[role].outputs) and "tokenizer.json" not in source.files:
        wanted += OLDER_TOKENIZER_FILES
    return [file for file in wanted if file in source.files]


def _shards(source: Source) -> list[str]:
    from engines.models.convert.checkpoint import read_json  # spares cached starts the import

    if INDEX not in source.files:
        return ["model.safetensors"]
    shards = sorted(set(read_json(source.fetch(INDEX)).get("weight_map", {}).values()))
    require(source, shards)
    return shards
