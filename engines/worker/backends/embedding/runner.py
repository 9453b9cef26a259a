"""The Runner of an embedding model."""

import math
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice, pairwise
from typing import Protocol

import numpy as np

from engines.protocol.heartbeat import heartbeat
from engines.protocol.runner import Job, JobSteps, Runner
from engines.types.errors import BadInput, ContextOverflow
from engines.types.events import Embedding, Progress
from engines.types.messages import Floats
from engines.types.model import ModelInfo
from engines.types.requests import Embed
from engines.worker.backends.embedding.recipe import pooled, unit
from engines.worker.generation.prompt.cells import shared_length
from engines.worker.turns import in_slices

MAX_BATCH_TEXTS = 64

Tokenize = Callable[[str], list[int]]  # with the marks that open and close a text


class Encoder(Protocol):
    """A model that reads each text whole."""

    batch_tokens: int  # a batch of about this many runs fastest

    def encode(self, texts: Sequence[list[int]], threads: int) -> list[Floats]:
        """Each text's final states, [tokens, width]. Valid until the next call."""

    def close(self) -> None: ...


class EmbeddingRunner(Runner):
    """Encodes a job's texts in batches, and pauses after each so that a short job never waits for a long one."""

    def __init__(
        self, info: ModelInfo, encoder: Encoder, tokenize: Tokenize, pooling: str, prefixes: Mapping[str | None, str]
    ) -> None:
        self.info = info
        self._encoder = encoder
        self._tokenize = tokenize
        self._pooling = pooling
        self._prefixes = prefixes

    def run(self, job: Job) -> JobSteps:
        assert isinstance(job.request, Embed)
        return in_slices(self._embed(job.request))

    def close(self) -> None:
        self._encoder.close()

    def _embed(self, request: Embed) -> JobSteps:
        windows = []  # of each input
        for number in range(len(request.inputs)):
            windows.append(self._windows(number, request))
            yield None
        texts = [window for each in windows for window in each]
        vectors: dict[int, Floats] = {}
        for batch in batches([len(text) for text in texts], self._encoder.batch_tokens):
            with heartbeat.forward_pass(sum(len(texts[number]) for number in batch)):
                states = self._encoder.encode([texts[number] for number in batch], self.threads)
            vectors |= {number: pooled(each, self._pooling) for number, each in zip(batch, states, strict=True)}
            yield Progress("Embedding", len(vectors) / len(texts))
            yield None
        weighted = (len(text) * vectors[number] for number, text in enumerate(texts))
        for each in windows:
            yield Embedding(unit(np.sum(list(islice(weighted, len(each))), axis=0)), sum(map(len, each)))

    def _windows(self, number: int, request: Embed) -> list[list[int]]:
        """What the model is to read of one input."""
        text = request.inputs[number]
        if not text:
            raise BadInput(f"Input {number + 1} is empty.")
        assert isinstance(text, str)  # the server has refused token ids
        prefix = self._prefixes.get(request.purpose) or self._prefixes.get(None, "")
        tokens = self._tokenize((prefix + text).strip())
        most = self.info.context
        if len(tokens) <= most:
            return [tokens]
        if request.truncate:
            return [[*tokens[: most - 1], tokens[-1]]]
        frame = self._tokenize(prefix.strip())
        if request.truncate is None and len(frame) < most:
            return _in_windows(tokens, frame, most)
        raise ContextOverflow(f"Input {number + 1} takes {len(tokens):,} tokens, and this model reads {most:,}.")


def _in_windows(tokens: list[int], frame: list[int], most: int) -> list[list[int]]:
    """As few as will do, of like length. Each has the marks and the prefix, which are all that `frame` holds."""
    opening = shared_length(frame, tokens)
    end = len(tokens) - (len(frame) - opening)
    count = math.ceil((end - opening) / (most - len(frame)))
    cuts = (opening + (end - opening) * number // count for number in range(count + 1))
    return [[*tokens[:opening], *tokens[start:stop], *tokens[end:]] for start, stop in pairwise(cuts)]


def batches(lengths: Sequence[int], batch_tokens: int) -> Iterator[list[int]]:
    """The numbers of texts with these lengths. Texts of like length go together, for an encoder that pads."""
    waiting = deque(sorted(range(len(lengths)), key=lambda number: -lengths[number]))
    while waiting:
        count = min(max(1, batch_tokens // lengths[waiting[0]]), MAX_BATCH_TEXTS, len(waiting))
        yield [waiting.popleft() for _ in range(count)]
