"""Which files a checkpoint needs, which converter writes what, and where the result is cached."""

import json
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path

from engines.models.files import ModelFiles
from engines.models.sources import Report, Source, require
from engines.models.store import build_once, slug
from engines.types.catalogue import DEFAULT_QUANT
from engines.types.errors import Unavailable
from engines.types.events import Progress
from engines.types.model import WorkerSpec
from engines.types.roles import ROLES

CONVERTER_VERSION = 1

# By role: the values of `model_type` that convert, the quantisations, and the module that writes each file.
_TEXT_QUANTS = ("Q8_0", "F16", "F32", "Q6_K", "Q5_K_M", "Q4_K_M", "Q5_0", "Q4_0", "IQ4_NL")
_SMOLVLM = ("idefics3", "smolvlm")
RECIPES = {
    "chat": (
        ("llama", "qwen2", "qwen3", "granite", "granitemoehybrid", *_SMOLVLM),
        _TEXT_QUANTS,
        {"model.gguf": "text"},
    ),
    "vision": (_SMOLVLM, _TEXT_QUANTS, {"model.gguf": "text", "mmproj.gguf": "projector"}),
    "speech": (("whisper",), ("Q8_0", "F16", "Q5_0", "Q5_1", "Q4_0", "Q4_1", "IQ4_NL"), {"ggml.bin": "whisper"}),
}
SIDE_FILES = (
    "config.json",
    "generation_config.json",
    "preprocessor_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "chat_template.json",
    "chat_template.jinja",
)
INDEX = "model.safetensors.index.json"


def is_checkpoint(source: Source) -> bool:
    return "config.json" in source.files and bool({"model.safetensors", INDEX} & set(source.files))


def convert(source: Source, quant: str | None, spec: WorkerSpec, report: Report) -> ModelFiles:
    from engines.models.convert.checkpoint import Checkpoint, read_json  # spares cached starts the import

    model_types, quants, outputs = RECIPES[spec.role]
    quant = quant or DEFAULT_QUANT
    # Both checks come before the weights are downloaded.
    if quant not in quants:
        raise Unavailable(f"Cannot convert to {quant}. The choices are: {', '.join(quants)}.")
    model_type = read_json(source.fetch("config.json")).get("model_type")
    if model_type not in model_types:
        raise Unavailable(
            f"Unsupported architecture {json.dumps(model_type)}: a {spec.role} checkpoint must be one of "
            f"{', '.join(model_types)}. For others, name a ready-made GGUF or ggml file."
        )
    shards = ["model.safetensors"]
    if INDEX in source.files:
        shards = sorted(set(read_json(source.fetch(INDEX)).get("weight_map", {}).values()))
    require(source, shards)
    side_files = [file for file in SIDE_FILES if file in source.files]

    def write(converter: str, path: Path) -> None:
        checkpoint = Checkpoint(
            source.label,
            {file: source.fetch(file) for file in side_files},
            [source.fetch(shard) for shard in shards],
            lambda fraction: report(Progress(f"Converting to {quant}", fraction)),
        )
        writer: Callable[[Checkpoint, str, Path], None] = import_module(f"{__package__}.{converter}").write
        try:
            writer(checkpoint, quant, path)
        except KeyError as error:
            raise Unavailable(f"The checkpoint of {source.label} is incomplete: it lacks {error}.") from None

    version = f"{source.revision(side_files + shards)[:12]}-{quant}-v{CONVERTER_VERSION}"
    folder = spec.cache_dir / "converted" / slug(source.label) / version
    weights, *projector = (build_once(folder / name, partial(write, by)) for name, by in outputs.items())
    return ModelFiles(ROLES[spec.role].backend, (weights,), next(iter(projector), None))
