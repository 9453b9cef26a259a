"""The jobs that a model can have. Each is a row here, and a field of Settings under the same name."""

from dataclasses import dataclass
from typing import Literal

Role = Literal["chat", "vision", "speech"]
Backend = Literal["llama", "whisper", "onnx", "sophgo", "remote"]


@dataclass(frozen=True)
class RoleTraits:
    """How the models of one role are named, found and kept."""

    summary: str  # for --help
    backend: Backend  # opens its ready-made files and its converted checkpoints
    takes_onnx: bool = False  # an ONNX graph may serve instead
    needs_projector: bool = False
    several: bool = False  # the setting is a list. Its models share the memory budget, and load on demand.
    on_demand: bool = False  # fetched and loaded when it is first asked, and the server is healthy without it


ROLES: dict[Role, RoleTraits] = {
    "chat": RoleTraits("a text model; repeat it for more, the default first", "llama", takes_onnx=True, several=True),
    "vision": RoleTraits("the image+text model", "llama", needs_projector=True),
    "speech": RoleTraits("the Whisper model", "whisper"),
}
