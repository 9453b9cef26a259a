"""What makes the page its owner's: which tabs it shows, and their examples."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Tab = Literal["chat", "speech", "vision", "lab"]


@dataclass(frozen=True)
class SpeechExample:
    file: Path
    label: str = ""  # empty: the file's name


@dataclass(frozen=True)
class VisionExample:
    file: Path
    question: str = "Describe this picture."


@dataclass(frozen=True)
class LabExample:
    label: str
    prompt: str
    slots: str  # lines of `name = formula`
    raw: bool = False
    model: str = ""  # empty: the first chat model


@dataclass(frozen=True)
class Examples:
    """Each tab's examples. None keeps Quartet's own, and an empty list shows none."""

    chat: tuple[str, ...] | None = None
    speech: tuple[SpeechExample, ...] | None = None
    vision: tuple[VisionExample, ...] | None = None
    lab: tuple[LabExample, ...] | None = None

    @property
    def files(self) -> list[Path]:
        return [example.file for example in self.speech or ()] + [example.file for example in self.vision or ()]
