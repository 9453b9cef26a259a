"""What the worker of a voice is asked, and what it answers."""

import re
from dataclasses import dataclass, field
from typing import ClassVar, Literal

from engines.types.capabilities import Capability
from engines.types.events import Progress
from engines.types.requests import Request

SLOWEST = 0.25
FASTEST = 4.0

# A word, or one character of a script that has no spaces.
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\s\u3040-\u30ff\u3400-\u9fff]+")


@dataclass(frozen=True)
class Clause:
    """A part of a Markdown text that is spoken in one breath.

    `code` and `formula` are the line that opens such a block, which is announced. Its other lines are `silent`.
    """

    text: str
    start: int = 0  # in the whole text
    kind: Literal["prose", "code", "formula", "silent"] = "prose"
    opens_line: bool = True  # so it may begin with the mark of a heading or a list

    @property
    def end(self) -> int:
        return self.start + len(self.text)


@dataclass(frozen=True)
class Sound:
    """A piece of speech, and the written text that it says. The texts of a stream's sounds add up to the whole."""

    RATE: ClassVar[int] = 24_000

    pcm: bytes = field(repr=False)  # mono, 16-bit, little-endian; empty for text that is skipped
    text: str
    start: int  # in the whole text

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def seconds(self) -> float:
        return len(self.pcm) / 2 / self.RATE

    def said_by(self, seconds: float) -> int:
        """The place in the whole text that the speech has reached, this far into the sound."""
        return self.end if seconds >= self.seconds else self.start + words_within(self.text, seconds / self.seconds)


@dataclass(frozen=True)
class Speak(Request[Progress | Sound]):
    """Say the clauses, in order."""

    clauses: tuple[Clause, ...]
    speaker: str = ""  # of a voice that has several: a name or a number
    speed: float = 1.0

    def needs(self) -> set[Capability]:
        return set()


def words_within(text: str, fraction: float) -> int:
    """Characters up to the end of the last word that is at least half said, if the pace is even."""
    reached = 2 * fraction * len(text)
    return max((word.end() for word in _WORD.finditer(text) if word.start() + word.end() <= reached), default=0)
