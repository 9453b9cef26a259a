"""Which files of a source make up the model that a name asks for. Choosing downloads no weights."""

import difflib
import re
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any, Literal

from engines.models import choose, generation_config, peft
from engines.models.convert.plan import SIDE_FILES, check_convertible, converts, is_checkpoint, needed_files
from engines.models.names import LocalName
from engines.models.sources import Folder, Source, Subfolder, require
from engines.types.errors import Unavailable
from engines.types.roles import ROLES, Role

ONNX_SIDE_FILES = (*SIDE_FILES, "genai_config.json", "sentencepiece.model", "ice_text.model")
SUGGESTED_VOICES = 5


@dataclass(frozen=True)
class Selection:
    """One model's files, by their paths in its source."""

    form: Literal["ready-made", "onnx", "checkpoint", "adapter"]
    files: list[str]  # the file to open comes first. An ONNX graph names more of them itself.
    folder: str = ""  # a checkpoint's, with a slash at its end
    quant: str | None = None  # to convert a checkpoint to
    projector: str | Path | None = None  # a Path is on this machine, whatever the source
    side_files: dict[str, str] = field(default_factory=dict)  # by the role's names for them
    generation_config: str | None = None

    @property
    def all_files(self) -> list[str]:
        projectors = [self.projector] if isinstance(self.projector, str) else []
        recommendations = [self.generation_config] if self.generation_config else []
        return list(dict.fromkeys([*self.files, *projectors, *self.side_files.values(), *recommendations]))


def local_source(name: LocalName) -> tuple[Folder, str | None]:
    """The folder to choose from, and the file in it if one is named."""
    path = name.path
    if path.is_dir():
        return Folder(path), None
    if path.suffix == ".onnx" and path.parent.name == "onnx":  # the tokenizer is above
        return Folder(path.parents[1]), f"onnx/{path.name}"
    depth = 2 if (path.parent / "modules.json").exists() else 1  # sentence-transformers keeps its pooling in a folder
    return Folder(path.parent, depth), path.name


def select(source: Source, named: str | None, quant: str | None, role: Role, projector: str | None) -> Selection:
    """`named` is a file or a folder of the source, and `projector` the setting of that name."""
    folder = ""
    if named and any(file.startswith(f"{named}/") for file in source.files):
        folder = f"{named}/"
    if role == "voice":
        return _voice(source, folder or named or "", quant)
    if _names_adapter(source, named if not folder else None, folder):
        return _adapter(source, folder or str(named or "").rpartition("adapter_")[0], quant, role)
    file = named if named and not folder else _best_file(source, folder, quant, role)
    if file is None:
        return _checkpoint(source, folder, quant, role)
    require(source, [file])
    if file.endswith(".safetensors"):
        return _checkpoint(source, file.removesuffix(PurePosixPath(file).name), quant, role)
    if file.endswith(".onnx"):
        return _onnx(source, file, role)
    return _ready_made(source, file, role, projector)


def _names_adapter(source: Source, file: str | None, folder: str) -> bool:
    """A GGUF file of the merged model, which trainers often put beside the adapter, is quicker and so is preferred."""
    if file:
        return PurePosixPath(file).name in (peft.CONFIG, peft.WEIGHTS)
    inside = Subfolder(source, folder)
    merged = [name for name in choose.gguf_models(inside.files) if not re.search("lora|adapter", name.lower())]
    if peft.CONFIG not in inside.files or merged:
        return False
    if is_checkpoint(inside) and peft.WEIGHTS in inside.files:
        weights = next(name for name in inside.files if re.fullmatch(r"model.*\.safetensors", name))
        raise Unavailable(
            f"{inside.label} holds a whole model and an adapter. Add /{weights} or /{peft.WEIGHTS} to its name."
        )
    return not is_checkpoint(inside)


def _adapter(source: Source, folder: str, quant: str | None, role: Role) -> Selection:
    adapter = Subfolder(source, folder)
    if role != "chat":
        raise Unavailable(f"{adapter.label} is an adapter, which only a chat model can be. {peft.MERGE}")
    require(adapter, [peft.CONFIG, peft.WEIGHTS])
    peft.check(read_side_file(adapter, peft.CONFIG), adapter.label)
    side_files = {name: folder + name for name in (peft.CONFIG, *SIDE_FILES) if name in adapter.files}
    return Selection(
        "adapter",
        [folder + peft.WEIGHTS],
        folder=folder,
        quant=quant,
        side_files=side_files,
        generation_config=side_files.get(generation_config.FILE),
    )


def _best_file(source: Source, folder: str, quant: str | None, role: Role) -> str | None:
    """None leaves only a checkpoint to try."""
    traits = ROLES[role]
    files = [file for file in source.files if file.startswith(folder)]
    graphs = choose.onnx_models(files)
    if traits.lone_graph:
        if not graphs:
            raise Unavailable(f"{source.label} holds no ONNX file, which a {role} model must be.")
        return choose.by_quant(graphs, quant, preferred=())
    ready_made = choose.whisper_models(files) if traits.backend == "whisper" else choose.gguf_models(files)
    if ready_made:
        return choose.by_quant(ready_made, quant)
    if graphs and "onnx" in traits.packages and not _converts(Subfolder(source, folder), role):
        # Four bits speed up decoding, which is bound by memory. Reading a text once gains nothing from them.
        return choose.by_quant(graphs, quant, choose.ONNX_QUANTS if role == "chat" else ())
    return None


def _ready_made(source: Source, file: str, role: Role, projector: str | None) -> Selection:
    traits = ROLES[role]
    if traits.lone_graph:
        raise Unavailable(f"A {role} model must be an ONNX file.")
    parts = choose.parts_of(file)
    require(source, parts)
    return Selection(
        "ready-made",
        parts,
        projector=_projector(source, file, projector) if traits.needs_projector else None,
        side_files=choose.beside(file, traits.side_files, source.files),
    )


def _onnx(source: Source, graph: str, role: Role) -> Selection:
    traits = ROLES[role]
    if traits.lone_graph:
        return Selection("onnx", [graph], side_files=choose.beside(graph, traits.side_files, source.files))
    if "onnx" not in traits.packages:
        raise Unavailable(f"An ONNX file cannot serve as the {role} model.")
    companions = choose.beside(graph, ONNX_SIDE_FILES, source.files)
    return Selection(
        "onnx",
        [graph, *companions.values()],
        side_files=choose.beside(graph, traits.side_files, source.files),
        generation_config=companions.get(generation_config.FILE),
    )


def _voice(source: Source, path: str, name: str | None) -> Selection:
    """A Piper voice is a graph and its config. One repository may hold hundreds, so none is ever guessed."""
    graphs = {file: PurePosixPath(file).stem for file in source.files if file.endswith(".onnx")}
    within = [file for file in graphs if file == path or file.startswith(f"{path.rstrip('/')}/".lstrip("/"))]
    found = [file for file in within if not name or graphs[file].lower() == name.lower()]
    if not graphs:
        raise Unavailable(f"{source.label} holds no ONNX file, which a Piper voice is.")
    if len(found) != 1:
        names = [graphs[file] for file in found or within or graphs]
        nearest = difflib.get_close_matches(name or path, names, SUGGESTED_VOICES, cutoff=0)
        fault = "several voices" if found else "no such voice"
        raise Unavailable(f"{source.label} has {fault}. Name one after a colon, such as {', '.join(nearest)}.")
    (graph,) = found
    config = f"{graph}.json"
    if config not in source.files:
        config = choose.beside(graph, ["config.json"], source.files).get("config.json", config)
    require(source, [config])
    return Selection("onnx", [graph], side_files={"config": config})


def _checkpoint(source: Source, folder: str, quant: str | None, role: Role) -> Selection:
    traits = ROLES[role]
    checkpoint = Subfolder(source, folder)
    if not is_checkpoint(checkpoint):
        if steps := {int(found[1]) for file in checkpoint.files if (found := re.match(r"checkpoint-(\d+)/", file))}:
            raise Unavailable(
                f"{checkpoint.label} holds only a training run's checkpoints. "
                f"Name one, such as the last: {checkpoint.label}/checkpoint-{max(steps)}."
            )
        kind = "whisper.cpp ggml file" if traits.backend == "whisper" else "GGUF file"
        raise Unavailable(f"{checkpoint.label} holds neither a {kind} nor a safetensors checkpoint with its config.")
    quant = choose.usual_spelling(quant) if quant else None
    check_convertible(read_side_file(checkpoint, "config.json"), role, quant)
    recommends = traits.backend == "llama" and generation_config.FILE in checkpoint.files
    return Selection(
        "checkpoint",
        [folder + file for file in needed_files(checkpoint, role)],
        folder=folder,
        quant=quant,
        side_files=choose.beside(f"{folder}config.json", traits.side_files, source.files),
        generation_config=folder + generation_config.FILE if recommends else None,
    )


def _converts(source: Source, role: Role) -> bool:
    return is_checkpoint(source) and converts(read_side_file(source, "config.json"), role)


def _projector(source: Source, model: str, named: str | None) -> str | Path:
    if named in source.files:
        return str(named)
    if named:
        path = Path(named).expanduser()
        if not path.is_file():
            raise Unavailable(f"The projector {path.name} is missing.")
        return path.absolute()
    if choose.own_projector(model) in source.files:
        return choose.own_projector(model)
    if candidates := [file for file in source.files if choose.is_projector(file)]:
        return choose.by_quant(candidates, None)
    raise Unavailable(f"{source.label} has no mmproj file, so it cannot see. Name one in the setting `projector`.")


def read_side_file(source: Source, file: str) -> dict[str, Any]:
    from engines.models.convert.checkpoint import read_json  # spares cached starts the import

    return read_json(source.fetch(file))
