"""What the worker of a language model answers."""

from dataclasses import dataclass
from typing import Literal

from engines.types.messages import Floats, Rows


@dataclass(frozen=True)
class Progress:
    """Work under way, before there is a result to show."""

    stage: str
    fraction: float | None = None


@dataclass(frozen=True)
class Started:
    """The prompt is accepted."""

    prompt_tokens: int
    dropped_messages: int = 0
    tiles_encoded: int = 0  # not counting those found in the cache


@dataclass(frozen=True)
class Candidate:
    token: int
    piece: bytes
    logprob: float  # the model's own, before any sampler

    @property
    def text(self) -> str:
        return self.piece.decode(errors="replace")


@dataclass(frozen=True)
class SampledToken:
    chosen: Candidate
    top: tuple[Candidate, ...]


@dataclass(frozen=True)
class Delta:
    """New text, in whole characters. It trails `choices` while a character or stop string is unfinished."""

    text: str
    choices: tuple[SampledToken, ...] = ()


@dataclass(frozen=True)
class Finished:
    reason: Literal["stop", "length"]
    prompt_tokens: int
    completion_tokens: int
    cached_tokens: int = 0
    first_token_seconds: float = 0.0
    tokens_per_second: float = 0.0
    guessed_tokens: int = 0  # accepted from speculation


TextEvent = Progress | Started | Delta | Finished


@dataclass(frozen=True, eq=False)
class Embedding:
    vector: Floats  # [width], of unit length
    tokens: int


@dataclass(frozen=True)
class InputRows:
    rows: Rows
    tokens: tuple[int, ...] = ()  # none for a picture


@dataclass(frozen=True)
class TableScale:
    """The norms of the token table's rows."""

    width: int
    low: float  # 1st percentile
    median: float
    high: float  # 99th percentile


@dataclass(frozen=True)
class Neighbours:
    """For each row, its nearest tokens as (id, text, cosine similarity)."""

    rows: tuple[tuple[tuple[int, str, float], ...], ...]
