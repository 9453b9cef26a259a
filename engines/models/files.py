"""A model's files, once they are on disk."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from engines.types.model import WorkerSpec
from engines.types.roles import Backend
from engines.types.sampling import Sampling

HEADER_BYTES = 1 << 20  # a GGUF file gives its shapes before its vocabulary
_WIDTH = re.compile(rb"\.embedding_length\x04\0\0\0(.{4})", re.DOTALL)  # a key, the type uint32, then its value


@dataclass(frozen=True)
class ModelFiles:
    """What a back end is given to open."""

    backend: Backend
    weights: tuple[Path, ...] = ()  # the file to open, then any that go with it
    projector: Path | None = None
    target: str = ""  # what follows a prefix such as `openai:`
    side_files: Mapping[str, Path] = field(default_factory=dict)  # those of the role's that exist, by its names
    sampling: Sampling | None = None  # what the model's makers recommend
    draft: "ModelFiles | None" = None

    @property
    def paths(self) -> tuple[Path, ...]:
        projectors = [self.projector] if self.projector else []
        return (*self.weights, *projectors, *self.side_files.values())

    @property
    def size(self) -> int:
        return self.own_size + (self.draft.size if self.draft else 0)

    @property
    def own_size(self) -> int:
        return sum(path.stat().st_size for path in self.paths)

    @property
    def width(self) -> int:
        """Floats in one row of a GGUF model, found without loading a library. 0 for any other."""
        if self.backend != "llama":
            return 0
        with self.weights[0].open("rb") as file:
            found = _WIDTH.search(file.read(HEADER_BYTES))
        return int.from_bytes(found[1], "little") if found else 0


@dataclass(frozen=True)
class Adapter:
    """A PEFT adapter that is served as a model, by the worker of its base."""

    spec: WorkerSpec
    files: ModelFiles


@dataclass(frozen=True)
class Base:
    """The sizes of a model that decide how its tensors, and those of its adapters, are laid out."""

    architecture: str  # llama.cpp's name
    layers: int
    head_width: int
    # Of linear attention. They are left out of the repr, which is part of the names of cached records.
    key_heads: int = field(default=0, repr=False)
    value_heads: int = field(default=0, repr=False)
    value_width: int = field(default=0, repr=False)
