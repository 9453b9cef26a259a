"""From a model's name to files that a back end can open."""

import errno
import mmap
import re
from dataclasses import replace
from pathlib import Path, PurePosixPath

from engines.models import choose
from engines.models.convert.plan import CONVERTER_VERSION, RECIPES, SIDE_FILES, convert, is_checkpoint
from engines.models.files import ModelFiles
from engines.models.names import HubName, LocalName, PrefixedName, parse_name
from engines.models.sources import Folder, Report, Repository, Source, require
from engines.models.store import Record
from engines.types.errors import Unavailable
from engines.types.events import Progress
from engines.types.model import WorkerSpec
from engines.types.roles import ROLES

ONNX_SIDE_FILES = (*SIDE_FILES, "genai_config.json", "sentencepiece.model", "ice_text.model")
_LOCATION = re.compile(rb"\n\x08location\x12([\x01-\x7f])")  # a tensor's key, then the length of its value


def resolve(spec: WorkerSpec, report: Report) -> ModelFiles:
    try:
        return _resolve(spec, report)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise Unavailable("The disk is full. Free some space, or move the cache, and retry.") from None
        if error.errno in (errno.EACCES, errno.EROFS):
            raise Unavailable(f"The model's files or the cache cannot be used: {error.strerror}.") from None
        raise


def _resolve(spec: WorkerSpec, report: Report) -> ModelFiles:
    match parse_name(spec.name):
        case PrefixedName(backend, target):
            return ModelFiles(backend, target=target)
        case LocalName(path, quant) if path.is_dir():
            return _gather(Folder(path), None, quant, spec, report)
        case LocalName(path) if path.suffix == ".bmodel":
            return ModelFiles("sophgo", target=str(path))
        case LocalName(path) if path.suffix == ".onnx" and path.parent.name == "onnx":  # the tokenizer is above
            return _gather(Folder(path.parents[1]), f"onnx/{path.name}", None, spec, report)
        case LocalName(path, quant):
            return _gather(Folder(path.parent, depth=1), path.name, quant, spec, report)
        case HubName(repo, file, quant):
            key = f"{spec.role} {spec.name} {spec.options.projector or ''} v{CONVERTER_VERSION}"
            record = Record(spec.cache_dir, key)
            if not spec.refresh and (known := record.load()):
                return known
            report(Progress("Asking the Hub"))
            files = _gather(Repository(repo, report), file, quant, spec, report)
            record.save(files)
            return files


def _gather(source: Source, file: str | None, quant: str | None, spec: WorkerSpec, report: Report) -> ModelFiles:
    traits = ROLES[spec.role]
    speech = traits.backend == "whisper"
    ready_made = choose.whisper_models(source.files) if speech else choose.gguf_models(source.files)
    if file is None and ready_made:
        file = choose.by_quant(ready_made, quant)
    graphs = choose.onnx_models(source.files) if traits.takes_onnx else []
    if file is None and graphs and not _converts(source):
        file = choose.by_quant(graphs, quant, choose.ONNX_QUANTS)
    if file and file.endswith(".onnx"):
        return _onnx(source, file, spec)
    if file is None or file.endswith(".safetensors"):
        if is_checkpoint(source):
            return convert(source, quant, spec, report)
        kind = "whisper.cpp ggml file" if speech else "GGUF file"
        raise Unavailable(f"{source.label} holds neither a {kind} nor a safetensors checkpoint with its config.")
    parts = choose.parts_of(file)
    require(source, parts)
    projector = _projector(source, spec) if traits.needs_projector else None
    files = ModelFiles(traits.backend, tuple(map(source.fetch, parts)))
    return replace(files, projector=projector)


def _converts(source: Source) -> bool:
    from engines.models.convert.checkpoint import read_json  # spares cached starts the import

    return is_checkpoint(source) and read_json(source.fetch("config.json")).get("model_type") in RECIPES["chat"][0]


def _onnx(source: Source, file: str, spec: WorkerSpec) -> ModelFiles:
    if not ROLES[spec.role].takes_onnx:
        raise Unavailable(f"An ONNX file can serve only as a chat model, not for {spec.role}.")
    require(source, [file])
    graph = source.fetch(file)
    data = [str(PurePosixPath(file).parent / name) for name in _external_data(graph)]
    require(source, data)
    side_files = choose.beside(file, ONNX_SIDE_FILES, source.files)
    return ModelFiles("onnx", (graph, *map(source.fetch, data + side_files)))


def _external_data(graph: Path) -> list[str]:
    """The files of weights that a graph names, found without parsing what may be gigabytes of protobuf."""
    if not graph.stat().st_size:
        return []
    with graph.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        names = {data[entry.end() : entry.end() + entry[1][0]] for entry in _LOCATION.finditer(data)}
    return sorted(name.decode(errors="replace") for name in names)


def _projector(source: Source, spec: WorkerSpec) -> Path:
    if named := spec.options.projector:
        if named in source.files:
            return source.fetch(named)
        if Path(named).expanduser().is_file():
            return Path(named).expanduser().absolute()
        raise Unavailable(f"The projector {Path(named).name} is missing.")
    if candidates := [file for file in source.files if choose.is_projector(file)]:
        return source.fetch(choose.by_quant(candidates, None))
    raise Unavailable(f"{source.label} has no mmproj file, so it cannot see. Name one in the setting `projector`.")
