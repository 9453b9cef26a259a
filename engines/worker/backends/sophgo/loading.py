"""Finding a .bmodel's library and tokenizer, and assembling its Runner."""

import logging
from collections.abc import Iterable
from ctypes import CDLL
from pathlib import Path

from engines.models.convert.checkpoint import chat_template
from engines.models.files import ModelFiles
from engines.protocol.runner import Runner
from engines.types.errors import Unavailable
from engines.types.model import ModelInfo, WorkerSpec
from engines.worker.backends.sophgo.bmodel import BmodelDecoder
from engines.worker.backends.sophgo.legacy import LegacyRunner
from engines.worker.backends.sophgo.legacy_models import Baichuan, Qwen
from engines.worker.generation.json_vocabulary import JsonVocabulary
from engines.worker.generation.prompt.builder import PromptBuilder
from engines.worker.generation.runner import TextRunner
from native.binding import NativeError
from native.sophgo.chat import BaichuanHandle, QwenHandle, open_library
from native.sophgo.runtime import SophgoRuntime

log = logging.getLogger(__name__)

INSTALLED_RUNTIME = Path("/opt/sophon/libsophon-current/lib/libbmrt.so")


def load(files: ModelFiles, spec: WorkerSpec) -> Runner:
    path, options = Path(files.target).expanduser(), spec.options
    model = _first(sorted(path.glob("*.bmodel")) if path.is_dir() else [path], f"The .bmodel file {path.name}")
    beside = (model.with_name(name) for name in ("libtpuchat.so", "libqwenc.so"))
    found = options.sophgo_library or next((file for file in (*beside, INSTALLED_RUNTIME) if file.exists()), None)
    try:
        library = open_library(found.expanduser().absolute() if found else INSTALLED_RUNTIME.name)
    except NativeError as error:
        log.error("%s", error)
        raise Unavailable("Sophgo's library cannot be opened. Name it in the setting `sophgo_library`.") from None
    try:
        return _assemble(library, model, spec)
    except NativeError as error:
        raise Unavailable(f"Sophgo's library failed: {error}.") from None


def _assemble(library: CDLL, model: Path, spec: WorkerSpec) -> Runner:
    options = spec.options
    devices = options.sophgo_devices

    def tokenizer(name: str) -> Path:
        named = options.sophgo_tokenizer and options.sophgo_tokenizer.expanduser()
        places = [named, named / name] if named else [model.with_name(name), model.parent / "config" / name]
        return _first(places, f"The tokenizer {name} (setting `sophgo_tokenizer`)")

    if hasattr(library, QwenHandle.SYMBOL):
        return LegacyRunner(Qwen(library, devices, model, tokenizer("qwen.tiktoken")), spec)
    if len(devices) > 1:
        raise Unavailable("Only libqwenc can use several devices. Give one id in `sophgo_devices`.")
    if hasattr(library, BaichuanHandle.SYMBOL):
        return LegacyRunner(Baichuan(library, devices[0], model, tokenizer("tokenizer.model")), spec)

    definition = tokenizer("tokenizer.json")
    side_files = {file.name: file for file in definition.parent.iterdir()} | {"tokenizer.json": definition}
    vocabulary, runtime = JsonVocabulary(side_files), SophgoRuntime(library, devices[0])
    decoder = BmodelDecoder(runtime, runtime.load(model), vocabulary)
    card = (("Context", f"{decoder.capacity.context:,} tokens"), ("Runs on", f"Sophgo device {devices[0]}"))
    info = ModelInfo("Sophgo libbmrt", context=decoder.capacity.context, card=card)
    return TextRunner(
        spec, info, decoder, PromptBuilder(vocabulary, options.chat_template or chat_template(side_files))
    )


def _first(candidates: Iterable[Path], what: str) -> Path:
    """The libraries exit on a file that they cannot read, so each is checked here."""
    for path in candidates:
        if path.is_file() and path.stat().st_size:
            return path
    raise Unavailable(f"{what} is missing or empty.")
