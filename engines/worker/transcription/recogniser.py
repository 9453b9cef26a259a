"""What the speech pipeline needs of a back end."""

import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from enum import Enum, auto
from typing import Protocol

from engines.types.model import ModelInfo
from engines.types.transcription import Segment, SpeechOptions
from engines.worker.transcription.window import Window


@dataclass(frozen=True)
class Lane:
    """The share of the cores on which one window is recognised."""

    threads: Callable[[], int]  # it changes as other work comes and goes
    stopped: threading.Event


@dataclass(frozen=True)
class Phrase:
    """A segment as a recogniser gives it."""

    segment: Segment
    ends_turn: bool = False  # the model hears another speaker after it


class Verdict(Enum):
    """A recogniser's opinion of its own result."""

    GOOD = auto()
    DOUBTFUL = auto()
    REPEATS = auto()  # the speaker did, or the model: it counts either badly
    NO_SPEECH = auto()


@dataclass(frozen=True)
class Recognition:
    phrases: Sequence[Phrase]  # timed in the recording
    verdict: Verdict
    score: float = 0.0  # higher is better, among the results for one window


class Encoding(Protocol):
    """A window that the model has listened to."""

    def languages(self) -> Mapping[str, float]:
        """The probability of each language, by its code."""

    def decode(self, options: SpeechOptions) -> Recognition:
        """`options` names the language."""


class Recogniser(Protocol):
    """A speech model. Several lanes use it at once, each on its own thread."""

    info: ModelInfo
    languages: Collection[str]  # codes
    max_lanes: int

    def encode(self, window: Window, lane: Lane, *, thorough: bool = False) -> AbstractContextManager[Encoding]:
        """A `thorough` encoding costs several times as much, and is asked for when the quick one has failed."""

    def close(self) -> None: ...
