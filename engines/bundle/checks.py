"""What can be learnt of a model without its weights: that it exists, can be read, is supported, and its size."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from engines.models import peft
from engines.models.hub import Repository
from engines.models.names import HubName, LocalName
from engines.models.resolve import external_data
from engines.models.selection import Selection, local_source, read_side_file, select
from engines.models.sources import Source
from engines.supervisor.pool import WORKER_OVERHEAD
from engines.types.catalogue import DEFAULT_QUANT
from engines.types.model import WorkerSpec
from engines.types.roles import Role


@dataclass(frozen=True)
class CheckedModel:
    """A model that passed the checks, and what another machine needs for it."""

    name: str  # as visitors see it
    role: Role
    files: tuple[str, ...]  # within its repository or folder
    disk: int  # bytes, with what it is converted to
    memory: int  # bytes once loaded, estimated
    repo: str | None = None  # None for a model on this machine
    commit: str | None = None  # only if its name asks for a revision
    restricted: bool = False  # it or an adapter is gated or private, so reading it takes a token
    converted: int = 0  # bytes, estimated, of the file that a checkpoint becomes
    base: str | None = None  # the name of an adapter's
    companions: tuple["CheckedModel", ...] = ()  # its draft model and its base, whose needs are counted in its own

    def beside(self, companion: "CheckedModel") -> "CheckedModel":
        return replace(
            self,
            disk=self.disk + companion.disk,
            memory=self.memory + companion.memory,
            restricted=self.restricted or companion.restricted,
            companions=(*self.companions, companion),
        )


def check_on_hub(name: HubName, spec: WorkerSpec, label: str, token: str | None) -> CheckedModel:
    repository = Repository(name, lambda _: None, spec.cache_dir, token)
    selection = select(repository, name.file, name.quant, spec.role, spec.options.projector)
    files = selection.all_files
    if selection.form == "onnx":  # only the graph can say for sure, and it may be all of the download
        graph = selection.files[0]
        files += [file for file in repository.files if file not in files and file.startswith(graph)]
    return replace(
        _checked(repository, selection, files, repository.size, spec, label),
        repo=name.repo,
        commit=repository.revision(files) if name.revision else None,
        restricted=repository.restricted,
    )


def check_local(name: LocalName, spec: WorkerSpec, label: str) -> CheckedModel:
    folder, file = local_source(name)
    selection = select(folder, file, name.quant, spec.role, spec.options.projector)
    files = selection.all_files
    if selection.form == "onnx":
        files += external_data(folder, selection.files[0])
    return _checked(folder, selection, files, lambda file: folder.fetch(file).stat().st_size, spec, label)


def _checked(
    source: Source, selection: Selection, files: list[str], size_of: Callable[[str], int], spec: WorkerSpec, label: str
) -> CheckedModel:
    size = sum(map(size_of, files))
    if isinstance(selection.projector, Path):
        size += selection.projector.stat().st_size
    checked = CheckedModel(label, spec.role, tuple(files), disk=size, memory=size + WORKER_OVERHEAD)
    if selection.form == "adapter":
        return replace(checked, memory=size, base=peft.base_name(source.fetch(selection.side_files[peft.CONFIG]), spec))
    if selection.form != "checkpoint":
        return checked
    config = read_side_file(source, f"{selection.folder}config.json")
    stored_bits = 32 if (config.get("dtype") or config.get("torch_dtype")) == "float32" else 16
    bits = int(re.findall(r"\d+", selection.quant or DEFAULT_QUANT)[0]) + 0.5  # a block's scale takes the half
    converted = round(size * bits / stored_bits)
    return replace(checked, disk=size + converted, memory=converted + WORKER_OVERHEAD, converted=converted)
