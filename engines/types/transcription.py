"""What a speech model is asked, and what it answers. Times are seconds from the start of the recording."""

import zlib
from collections.abc import Collection
from dataclasses import dataclass, fields
from pathlib import Path

from engines.types.capabilities import Capability
from engines.types.errors import BadInput
from engines.types.events import Progress
from engines.types.languages import language_code
from engines.types.requests import Request

MAX_BEAMS = 8


@dataclass(frozen=True)
class SpeechOptions:
    language: str | None = None  # a code or an English name; None detects it
    translate: bool = False  # into English
    prompt: str = ""  # names and terms, spelt as they should come out
    beam_size: int = 1  # 1 is greedy search
    temperature: float = 0.0  # of the first attempt; it rises when a result looks wrong

    def __post_init__(self) -> None:
        object.__setattr__(self, "language", language_code(self.language) if self.language else None)
        if type(self.beam_size) is not int or not 1 <= self.beam_size <= MAX_BEAMS:
            raise BadInput(f"beam_size must be a whole number from 1 to {MAX_BEAMS}.")
        if not 0 <= self.temperature <= 1:
            raise BadInput("temperature must be from 0 to 1.")

    def needs(self) -> set[Capability]:
        changed = {Capability(field.name) for field in fields(self) if getattr(self, field.name) != field.default}
        if self.language == "en":  # a model that offers no choice hears English
            changed.remove(Capability.LANGUAGE)
        return changed

    def check_honoured(self, features: Collection[str]) -> None:
        """Refuse, by name, each option that is set and is not among a model's features."""
        Transcribe(b"", self).check(features)


@dataclass(frozen=True)
class Language:
    code: str
    probability: float | None = None  # None unless it was detected


@dataclass(frozen=True)
class Word:
    start: float
    end: float
    text: str  # with its punctuation, and the space before it if there is one
    probability: float


@dataclass(frozen=True)
class Segment:
    start: float
    end: float
    text: str  # no space at either end
    words: tuple[Word, ...] = ()
    new_speaker: bool = False
    tokens: tuple[int, ...] = ()
    mean_logprob: float = 0.0
    no_speech_probability: float = 0.0
    temperature: float = 0.0


@dataclass(frozen=True)
class Transcribed:
    duration: float  # of the whole recording
    notice: str = ""  # such as that a damaged part was skipped


SpeechEvent = Progress | Language | Segment | Transcribed


@dataclass(frozen=True)
class Transcribe(Request[SpeechEvent]):
    """A back end answers with `Language` once it is known, each `Segment` in order, and last `Transcribed`."""

    audio: Path | bytes  # an absolute path, or the file itself
    options: SpeechOptions

    def needs(self) -> set[Capability]:
        return self.options.needs()


def compression_ratio(text: bytes) -> float:
    """High for text that repeats itself."""
    return len(text) / len(zlib.compress(text))
