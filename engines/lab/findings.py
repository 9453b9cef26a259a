"""What an experiment is, and what it reports."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from engines.types.inspection import Lens
from engines.types.messages import Floats, Message, Part, Rows

# A text or its parts are taken as they stand. Messages go through the model's chat template.
LabPrompt = str | Sequence[Part] | Sequence[Message]


@dataclass(frozen=True)
class Experiment:
    """A prompt with slots, and what goes in each."""

    prompt: str  # with slots, as in "What is the capital of {a}?"
    slots: Mapping[str, str | Rows]  # for each slot, a formula or its rows
    files: Mapping[str, bytes | Path] = field(default_factory=dict)  # by the names that formulas use
    weight: float = 0.5  # the value of `w`
    raw: bool = False  # leave out the chat template
    max_tokens: int = 48
    ablate: Sequence[str] = ()  # heads and MLPs to zero, in the answers with the slots and without


@dataclass(frozen=True)
class FilledSlot:
    name: str
    rows: Rows
    norms: tuple[float, ...]
    table_norm: float  # the median among tokens
    neighbours: tuple[tuple[tuple[int, str, float], ...], ...]  # of the first rows: (id, text, cosine)
    warnings: tuple[str, ...]
    pictures: tuple[str, ...] = ()  # the names of those that its formula uses


@dataclass(frozen=True)
class FilledPrompt:
    """An experiment's prompt, in the form that `lens`, `attention`, `patch` and `compare` take."""

    injected: LabPrompt
    plain: LabPrompt  # with the slots left out
    slots: tuple[str, ...]  # the name of each run of rows in `injected`


@dataclass(frozen=True)
class Answers:
    """Two greedy answers so far: with the slots filled and left out, or with the steering and without."""

    injected: str
    plain: str
    injected_cut: bool = False  # it ended at `max_tokens`
    plain_cut: bool = False


@dataclass(frozen=True)
class NextTokens:
    """The likeliest tokens at the first place where the two answers differ."""

    after: str
    injected: tuple[tuple[str, float], ...]
    plain: tuple[tuple[str, float], ...]


@dataclass(frozen=True)
class SweepPoint:
    """The likeliest tokens at one weight, at the first place where the answers for 0 and 1 differ."""

    weight: float
    after: str
    tokens: tuple[tuple[str, float], ...]


@dataclass(frozen=True, eq=False)
class Divergence:
    """Where two models of one shape part, on one prompt."""

    distances: Floats  # [layers, positions]: the length of the two states' difference, over that of the first's state
    first: Lens  # of the last layer only, so these are the models' own predictions
    second: Lens

    @property
    def changed(self) -> NDArray[np.intp]:
        """The positions whose likeliest next token differs."""
        return np.flatnonzero(self.first.tokens[-1, :, 0] != self.second.tokens[-1, :, 0])
