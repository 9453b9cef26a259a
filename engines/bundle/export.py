"""A model as one file that needs nothing else: the weights that Quartet serves, with their template and sampling."""

import os
import shutil
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from engines.models import choose, peft
from engines.models.convert.plan import RECIPES, convert, is_checkpoint
from engines.models.files import ModelFiles
from engines.models.generation_config import GGUF_KEYS
from engines.models.resolve import open_source, resolve
from engines.models.selection import read_side_file, select
from engines.models.sources import Report, Subfolder
from engines.models.store import write_whole
from engines.supervisor.model import Model
from engines.types.errors import BadInput, Unavailable
from engines.types.events import Progress
from engines.types.roles import Role
from engines.types.sampling import INTEGERS, SAMPLING_RANGES, Sampling
from engines.types.settings import ModelSettings
from native.binding import NativeError
from native.llama.gguf_index import copy_with_metadata

SUFFIXES: dict[Role, str] = {"chat": ".gguf", "vision": ".gguf", "speech": ".bin"}  # whisper.cpp reads no GGUF
POLL_SECONDS = 0.2


@dataclass(frozen=True)
class Export:
    """The files that were written, the one to name first."""

    paths: tuple[Path, ...]
    left_out: tuple[str, ...] = ()  # settings that change its answers, and for which GGUF has no key


def role_of(name: str, cache_dir: Path) -> Role:
    """What a model is for, as its files tell."""
    source, named, _ = open_source(name, cache_dir, lambda _: None)
    if named in source.files and not str(named).endswith(".safetensors"):
        is_whisper = str(named).endswith(SUFFIXES["speech"])
        return "speech" if is_whisper else "vision" if choose.own_projector(str(named)) in source.files else "chat"
    folder = Subfolder(source, f"{named}/" if named and named not in source.files else "")
    if is_checkpoint(folder):
        model_type = read_side_file(folder, "config.json").get("model_type")
        return next((role for role in ("speech", "vision") if model_type in RECIPES[role].model_types), "chat")
    if choose.whisper_models(folder.files):
        return "speech"
    return "vision" if any(map(choose.is_projector, folder.files)) else "chat"


def export(model: Model, path: Path, report: Report = lambda _: None) -> Export:
    """An adapter is merged into its base. A vision model's projector goes beside it, where Quartet looks for it."""
    suffix = SUFFIXES.get(model.spec.role)
    if not suffix:
        raise BadInput(f"The {model.spec.role} model takes several files, and cannot be written as one.")
    if path.suffix != suffix:
        raise BadInput(f"{model.name} is a {model.spec.role} model, so the name of its file must end with {suffix}.")
    _prepare(model, report, load=False)
    files = resolve(model.spec, report)
    if files.backend not in ("llama", "whisper") or len(files.weights) > 1:
        raise BadInput(f"{model.name} is neither a checkpoint nor a model in one GGUF or ggml file.")
    try:
        if files.backend == "whisper":
            write_whole(path, partial(shutil.copyfile, files.weights[0]))
            return Export((path,))
        if peft.is_adapter(files):
            return _export_adapter(model, files, path, report)
        options = model.spec.options
        sampling = (options.sampling or Sampling()).over(files.sampling or Sampling())
        return _write(files, path, options.chat_template, sampling, options)
    except OSError as error:
        raise Unavailable(f"{path.name} cannot be written: {os.strerror(error.errno or 0)}.") from None
    except NativeError:
        raise Unavailable(f"The file of {model.name} is truncated or not GGUF.") from None


def _prepare(model: Model, report: Report, *, load: bool) -> None:
    """In a worker, since llama.cpp and whisper.cpp both take part in conversions, and cannot share a process."""
    model.start(load=load)
    while (status := model.status).state == "loading":
        report(Progress(status.detail, status.fraction))
        time.sleep(POLL_SECONDS)
    model.wait()


def _export_adapter(model: Model, files: ModelFiles, path: Path, report: Report) -> Export:
    _prepare(model, report, load=True)  # only its base can tell whether it fits
    assert model.base
    base = model.base.spec
    source, named, quant = open_source(base.name, base.cache_dir, report)
    selection = select(source, named, quant, "chat", None)
    if selection.form != "checkpoint":
        raise BadInput("An adapter can be merged only into a checkpoint. Name the one it was trained on as `base`.")
    merged = convert(Subfolder(source, selection.folder), selection.quant, base, report, peft.folder_of(files))
    options = model.spec.options
    template = options.chat_template or peft.read_tuning(files).template or base.options.chat_template
    return _write(merged, path, template, model.describe().sampling, options)


def _write(files: ModelFiles, path: Path, template: str | None, sampling: Sampling, options: ModelSettings) -> Export:
    metadata: dict[str, str | int | float] = {"tokenizer.chat_template": template} if template else {}
    left_out = [name for name in ("system_prompt", "thinking") if getattr(options, name) is not None]
    for name, value in sampling.given().items():
        if name in GGUF_KEYS:
            metadata[GGUF_KEYS[name]] = int(value) if name in INTEGERS else float(value)
        elif name not in SAMPLING_RANGES or value != SAMPLING_RANGES[name].neutral:
            left_out.append(f"sampling.{name}")
    write_whole(path, lambda target: copy_with_metadata(files.weights[0], target, metadata))
    if not files.projector:
        return Export((path,), tuple(left_out))
    projector = path.with_name(choose.own_projector(path.name))
    write_whole(projector, partial(shutil.copyfile, files.projector))
    return Export((path, projector), tuple(left_out))
