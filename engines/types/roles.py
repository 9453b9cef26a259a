"""The jobs that a worker can have. Each is a row here and, if it takes a model, a field of Settings."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Literal

from engines.types.page import Tab

Role = Literal["chat", "vision", "speech", "embedding", "reranker", "speakers", "voice", "documents"]
Backend = Literal["llama", "whisper", "onnx", "sophgo", "remote", "documents"]


@dataclass(frozen=True, kw_only=True)
class RoleTraits:
    """How the models of one role are named, found and kept."""

    summary: str  # for --help
    # For each format that it takes, the package in worker/backends that serves it. Checkpoints convert to the first.
    packages: Mapping[Backend, str]
    tabs: tuple[Tab, ...]  # its default model is left out unless one of these is shown
    takes_model: bool = True
    lone_graph: bool = False  # it is an ONNX graph with no tokenizer
    needs_projector: bool = False
    side_files: tuple[str, ...] = ()  # fetched with the weights, where the model has them
    several: bool = False  # the setting is a list. Its models share the memory budget, and load on demand.
    on_demand: bool = False  # fetched and loaded when it is first asked, and the server is healthy without it
    optional: bool = False  # the work is done without it, with a notice
    # The libraries that it needs beyond the plain package: for each module, the name that pip knows.
    extra: Mapping[str, str] = field(default_factory=dict)

    @property
    def missing(self) -> str:
        """How to add its extra, if that is not installed."""
        if all(map(find_spec, self.extra)):
            return ""
        return f"It needs an extra that is not installed. Add it with `pip install {' '.join(self.extra.values())}`."

    @property
    def backend(self) -> Backend:
        """The one for its ready-made files and its converted checkpoints."""
        return next(iter(self.packages))


ROLES: dict[Role, RoleTraits] = {
    "chat": RoleTraits(
        summary="a text model; repeat it for more, the default first",
        packages={"llama": "llama", "onnx": "onnx", "sophgo": "sophgo", "remote": "remote"},
        tabs=("chat", "lab"),
        several=True,
    ),
    "vision": RoleTraits(
        summary="the image+text model",
        packages={"llama": "llama", "remote": "remote"},
        tabs=("vision",),
        needs_projector=True,
    ),
    "speech": RoleTraits(
        summary="the Whisper model", packages={"whisper": "whisper", "remote": "remote"}, tabs=("speech",)
    ),
    "embedding": RoleTraits(
        summary="the encoder that turns texts into vectors",
        packages={"llama": "embedding", "onnx": "embedding", "remote": "remote"},
        tabs=("chat",),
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
    "reranker": RoleTraits(
        summary="the cross-encoder that scores how well a text answers a question",
        packages={"llama": "embedding", "onnx": "embedding"},
        tabs=("chat",),
        side_files=("config.json", "tokenizer.json", "config_sentence_transformers.json"),
        on_demand=True,
        optional=True,
    ),
    "speakers": RoleTraits(
        summary="the ONNX model that tells voices apart",
        packages={"onnx": "speakers"},
        tabs=("speech",),
        lone_graph=True,
        on_demand=True,
        optional=True,
    ),
    "voice": RoleTraits(
        summary="a Piper voice; repeat it for more, the default first",
        packages={"onnx": "piper"},
        tabs=("chat", "vision"),
        several=True,
        on_demand=True,
        optional=True,
        extra={"piper": "piper-tts", "onnx": "onnx"},
    ),
    "documents": RoleTraits(
        summary="the reader of documents",
        packages={"documents": "documents", "onnx": "documents"},
        tabs=(),
        takes_model=False,  # but the setting `ocr` may name a recogniser for it
        lone_graph=True,
        side_files=("inference.yml",),
        on_demand=True,
    ),
}
