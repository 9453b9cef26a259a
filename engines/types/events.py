"""What the worker of a language model answers."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from engines.types.documents import Sources
from engines.types.messages import Floats, Rows

FinishReason = Literal["stop", "length", "tool_calls"]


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
    """A token that could stand at one place in a text."""

    token: int
    piece: bytes
    logprob: float  # the model's own, before any sampler

    @property
    def text(self) -> str:
        return self.piece.decode(errors="replace")


@dataclass(frozen=True)
class SampledToken:
    """The token at one place in a text, and the likeliest ones there."""

    chosen: Candidate
    top: tuple[Candidate, ...]


@dataclass(frozen=True)
class Echo:
    """The prompt as the model read it. It comes once, after `Started`."""

    text: str
    # If Sampling.logprobs is set. Nothing predicts the first token, so its logprob is NaN.
    tokens: tuple[SampledToken, ...] = ()


@dataclass(frozen=True)
class ToolCallDelta:
    """More of a tool call. Only a call's first delta has its id and its name."""

    index: int  # of the call in its answer, from 0 and with no gaps
    id: str = ""
    name: str = ""
    arguments: str = ""  # more of their JSON text


@dataclass(frozen=True)
class Delta:
    """New text, in whole characters. It trails `tokens` while a character or stop string is unfinished."""

    text: str
    tokens: tuple[SampledToken, ...] = ()
    reasoning: str = ""
    tool_calls: tuple[ToolCallDelta, ...] = ()
    index: int = 0  # which of the request's `n` answers


@dataclass(frozen=True)
class Finished:
    """The end of one answer. Of `n` answers, only the first counts the prompt, so the sums are the usage."""

    reason: FinishReason
    prompt_tokens: int
    completion_tokens: int
    cached_tokens: int = 0
    first_token_seconds: float = 0.0
    tokens_per_second: float = 0.0
    accepted_draft_tokens: int = 0  # accepted from speculation
    reasoning_tokens: int = 0  # among the completion's
    index: int = 0
    stop_string: str = ""  # the one that ended it, if any did; a remote model does not say


TextEvent = Progress | Sources | Started | Echo | Delta | Finished


@dataclass(frozen=True)
class TokenCounts:
    counts: tuple[int, ...]  # one for each input


@dataclass(frozen=True, eq=False)
class Predictions:
    """How likely a model finds some tokens at each place of a text."""

    tokens: NDArray[np.int32]  # [places, listed]
    logprobs: Floats  # [places, listed]
    vocabulary: str  # a digest of all its pieces


@dataclass(frozen=True)
class Tokenized:
    """Tokens, and what a caller must know of the model to make a prompt of them."""

    ids: tuple[int, ...]
    pieces: tuple[bytes, ...]  # joined, they are the text
    bos: str  # empty if the model has none
    eos: str
    context: int


@dataclass(frozen=True, eq=False)
class Embedding:
    vector: Floats  # [width], of unit length
    tokens: int


@dataclass(frozen=True)
class Relevance:
    """How well one text answers a query."""

    score: float  # as sentence-transformers gives it: the logit, or its sigmoid where the model's files ask for that
    logit: float
    tokens: int  # of the two together
    truncated: bool = False  # they were cut to fit the model's context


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
