"""The jobs that a worker can have. Each is a row here and, if it takes a model, a field of Settings."""

from dataclasses import dataclass
from typing import Literal

from engines.types.page import Tab

Role = Literal["chat", "vision", "speech", "embedding", "speakers", "documents"]
Backend = Literal["llama", "whisper", "onnx", "sophgo", "remote", "documents"]


@dataclass(frozen=True, kw_only=True)
class RoleTraits:
    """How the models of one role are named, found and kept."""

    summary: str  # for --help
    backend: Backend  # opens its ready-made files and its converted checkpoints
    tabs: tuple[Tab, ...]  # its default model is left out unless one of these is shown
    package: str = ""  # in worker/backends, where the back end's own will not do
    takes_model: bool = True
    takes_onnx: bool = False  # an ONNX graph may serve instead
    lone_graph: bool = False  # that graph has no tokenizer
    needs_projector: bool = False
    side_files: tuple[str, ...] = ()  # fetched with the weights, where the model has them
    several: bool = False  # the setting is a list. Its models share the memory budget, and load on demand.
    on_demand: bool = False  # fetched and loaded when it is first asked, and the server is healthy without it
    optional: bool = False  # the work is done without it, with a notice


ROLES: dict[Role, RoleTraits] = {
    "chat": RoleTraits(
        summary="a text model; repeat it for more, the default first",
        backend="llama",
        tabs=("chat", "lab"),
        takes_onnx=True,
        several=True,
    ),
    "vision": RoleTraits(summary="the image+text model", backend="llama", tabs=("vision",), needs_projector=True),
    "speech": RoleTraits(summary="the Whisper model", backend="whisper", tabs=("speech",)),
    "embedding": RoleTraits(
        summary="the encoder that turns texts into vectors",
        backend="llama",
        tabs=("chat",),
        package="embedding",
        takes_onnx=True,
        side_files=(
            "config.json",
            "tokenizer.json",
            "modules.json",
            "1_Pooling/config.json",
            "sentence_bert_config.json",
            "config_sentence_transformers.json",
        ),
        on_demand=True,
    ),
    "speakers": RoleTraits(
        summary="the ONNX model that tells voices apart",
        backend="onnx",
        tabs=("speech",),
        package="speakers",
        takes_onnx=True,
        lone_graph=True,
        on_demand=True,
        optional=True,
    ),
    "documents": RoleTraits(
        summary="the reader of documents", backend="documents", tabs=(), takes_model=False, on_demand=True
    ),
}
