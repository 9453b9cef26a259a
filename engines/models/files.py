"""A model's files, once they are on disk."""

from dataclasses import dataclass
from pathlib import Path

from engines.types.roles import Backend


@dataclass(frozen=True)
class ModelFiles:
    backend: Backend
    weights: tuple[Path, ...] = ()  # the file to open, then any that go with it
    projector: Path | None = None
    target: str = ""  # what follows a prefix such as `openai:`

    @property
    def paths(self) -> tuple[Path, ...]:
        return (*self.weights, self.projector) if self.projector else self.weights

    @property
    def size(self) -> int:
        return sum(path.stat().st_size for path in self.paths)
