"""A model's files, once they are on disk."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from engines.types.roles import Backend
from engines.types.sampling import Sampling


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
