"""From a model's name to files that a back end can open."""

import errno
import logging
import mmap
import re
from dataclasses import replace
from pathlib import Path, PurePosixPath

from engines.models import choose, peft
from engines.models.convert.plan import CONVERTER_VERSION, convert, needs_wide_head
from engines.models.convert.voice import split_voice
from engines.models.files import ModelFiles
from engines.models.generation_config import recommended_sampling
from engines.models.hub import HubUnreachable, Repository
from engines.models.names import HubName, LocalName, PrefixedName, parse_name
from engines.models.selection import Selection, local_source, read_side_file, select
from engines.models.sources import Report, Source, Subfolder, require
from engines.models.store import NameRecord
from engines.types.errors import BadInput, QuartetError, Unavailable
from engines.types.events import Progress
from engines.types.model import WorkerSpec
from engines.types.roles import ROLES
from engines.types.settings import ModelSettings

log = logging.getLogger(__name__)

DRAFTED_ROLES = ("chat", "vision")
_LOCATION = re.compile(rb"\n\x08location\x12([\x01-\x7f])")  # a tensor's key, then the length of its value


def resolve(spec: WorkerSpec, report: Report) -> ModelFiles:
    """Download and convert whatever is not on disk yet."""
    if missing := ROLES[spec.role].missing:
        raise Unavailable(missing)
    try:
        files = _resolve(spec, report)
        if files.backend not in ROLES[spec.role].packages:
            raise Unavailable(f"The {files.backend} back end cannot serve as the {spec.role} model.")
        drafts = spec.options.draft and spec.options.speculate and files.backend == "llama"
        return replace(files, draft=_draft(spec, report)) if drafts and spec.role in DRAFTED_ROLES else files
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise Unavailable("The disk is full. Free some space, or move the cache, and retry.") from None
        if error.errno in (errno.EACCES, errno.EROFS):
            raise Unavailable(f"The model's files or the cache cannot be used: {error.strerror}.") from None
        raise


def open_source(name: str, cache_dir: Path, report: Report) -> tuple[Source, str | None, str | None]:
    """Where a model's files are, and the file or folder and the quantisation that its name asks for."""
    match parsed := parse_name(name):
        case LocalName():
            return *local_source(parsed), parsed.quant
        case HubName():
            return Repository(parsed, report, cache_dir), parsed.file, parsed.quant
        case PrefixedName():
            raise BadInput("A remote server or a Sophgo device has no files to convert.")


def external_data(source: Source, graph: str) -> list[str]:
    """The files of weights that an ONNX graph names, found without parsing what may be gigabytes of protobuf."""
    path = source.fetch(graph)
    if not path.stat().st_size:
        return []
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        names = {data[entry.end() : entry.end() + entry[1][0]] for entry in _LOCATION.finditer(data)}
    files = sorted(str(PurePosixPath(graph).parent / name.decode(errors="replace")) for name in names)
    require(source, files)
    return files


def draft_spec(spec: WorkerSpec) -> WorkerSpec:
    """A draft model is found as any chat model is."""
    assert spec.options.draft
    return replace(spec, name=spec.options.draft, role="chat", options=ModelSettings())


def _draft(spec: WorkerSpec, report: Report) -> ModelFiles:
    try:
        files = _resolve(draft_spec(spec), report)
    except QuartetError as error:
        raise Unavailable(f"Its draft model cannot be used. {error}") from None
    if files.backend != "llama" or peft.is_adapter(files):
        raise Unavailable("Its draft model must be a GGUF file, or a checkpoint that converts to one.")
    return files


def _resolve(spec: WorkerSpec, report: Report) -> ModelFiles:
    name = parse_name(spec.name)
    match name:
        case PrefixedName(backend, target):
            return ModelFiles(backend, target=target)
        case LocalName(path) if path.suffix == ".bmodel" and path.is_file():
            return ModelFiles("sophgo", target=str(path))
        case LocalName():
            return _gather(*open_source(spec.name, spec.cache_dir, report), spec, report)
        case HubName():
            return _from_hub(name, spec, report)


def _from_hub(name: HubName, spec: WorkerSpec, report: Report) -> ModelFiles:
    record = NameRecord(spec.cache_dir, f"{spec.role} {spec.name} {spec.options.projector or ''} v{CONVERTER_VERSION}")
    known = record.load()
    # The first release could take a draft head for the model, and record that.
    mistaken = known and choose.is_accessory(known.weights[0].name) and known.weights[0].name not in spec.name
    outdated = known and needs_wide_head(known.weights[0], spec)
    if known and not (mistaken or outdated or spec.refresh):
        return known
    report(Progress("Asking the Hub"))
    try:
        repository = Repository(name, report, spec.cache_dir)
    except HubUnreachable:
        if not known or mistaken or spec.refresh:
            raise
        log.error("8 bits visibly harm this model. It will be converted again once the Hub can be reached.")
        return known
    files = _gather(repository, name.file, name.quant, spec, report)
    record.save(files)
    return files


def _gather(source: Source, named: str | None, quant: str | None, spec: WorkerSpec, report: Report) -> ModelFiles:
    selection = select(source, named, quant, spec.role, spec.options.projector)
    files = _weights(source, selection, spec, report)
    if selection.generation_config:
        files = replace(files, sampling=recommended_sampling(read_side_file(source, selection.generation_config)))
    return replace(files, side_files={name: source.fetch(file) for name, file in selection.side_files.items()})


def _weights(source: Source, selection: Selection, spec: WorkerSpec, report: Report) -> ModelFiles:
    traits = ROLES[spec.role]
    match selection.form:
        case "checkpoint":
            return convert(Subfolder(source, selection.folder), selection.quant, spec, report)
        case "onnx" if spec.role == "voice":
            return split_voice(source, selection.files[0], spec.cache_dir)
        case "adapter":
            return ModelFiles("llama", tuple(map(source.fetch, selection.files)))
        case "onnx":
            graph, *companions = selection.files
            paths = tuple(map(source.fetch, [graph, *external_data(source, graph), *companions]))
            return ModelFiles("onnx", paths)
        case "ready-made":
            paths = tuple(map(source.fetch, selection.files))
            projector = selection.projector
            return ModelFiles(
                traits.backend, paths, source.fetch(projector) if isinstance(projector, str) else projector
            )
