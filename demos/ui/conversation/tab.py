"""What tells the Chat tab's conversation from the Vision tab's."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from engines import Sampling
from engines.internal import Model


@dataclass(frozen=True)
class Example:
    text: str
    file: Path | None = None


@dataclass(frozen=True)
class ConversationTab:
    name: Literal["chat", "vision"]  # also the role of the model that it is about
    welcome: str
    placeholder: str
    examples: tuple[Example, ...]
    sampling: Sampling = field(default_factory=Sampling)  # defaults that come before the model's own

    def sampling_for(self, model: Model) -> Sampling:
        """The tab's defaults, except where the owner has configured the model otherwise."""
        configured = (model.spec.options.sampling or Sampling()).given()
        return Sampling(**{name: configured.get(name, value) for name, value in self.sampling.given().items()})
