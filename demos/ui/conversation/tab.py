"""What tells the Chat tab's conversation from the Vision tab's."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from engines import Sampling


@dataclass(frozen=True)
class Example:
    text: str
    picture: Path | None = None


@dataclass(frozen=True)
class ConversationTab:
    name: Literal["chat", "vision"]  # also the role of the model that it is about
    welcome: str
    placeholder: str
    examples: tuple[Example, ...]
    sampling: Sampling = field(default_factory=Sampling)  # defaults that come before the model's own
