"""Scoring prompts: how likely the model finds each token, given those before it."""

import math
from collections.abc import Generator, Iterable
from dataclasses import replace

from cachetools import FIFOCache

from engines.types.events import Candidate, SampledToken
from engines.types.messages import Floats, Span
from engines.worker.generation.batcher import Batcher, Task
from engines.worker.generation.decoder import Vocabulary
from engines.worker.generation.output.logprobs import sampled_token
from engines.worker.generation.prefix_cache import Author
from engines.worker.generation.prompt.cells import shared_length
from engines.worker.generation.sequence import Outputs, Sequence
from engines.worker.logits import log_softmax

KEPT_CANDIDATES = 100_000  # about 20 MB
WORTH_WAITING = 8  # cells. Fewer are scored again sooner than one more step would end.

Scores = list[SampledToken | None]  # one for each cell; a row has none


class PromptScoring(Task):
    """Reads a prompt, and scores each token that has no score yet. If it is preempted, it goes on from there."""

    def __init__(self, spans: Iterable[Span], author: Author, alternatives: int, vocabulary: Vocabulary) -> None:
        super().__init__(Sequence(spans, author, Outputs.ALL_LOGITS))
        self.keys = self.sequence.cells.keys
        self.owner = (replace(author, public_cells=0), alternatives)  # scores are shared only where this is equal
        self.next_logits: Floats | None = None  # after the last cell, once it is done
        self._alternatives = alternatives
        self._vocabulary = vocabulary
        first = self.keys[0]
        self.scores: Scores = [None]
        if first >= 0:  # nothing predicts it
            self.scores = [SampledToken(Candidate(first, vocabulary.piece(first, special=True), math.nan), ())]

    def adopt(self, scores: Scores) -> None:
        """Take the scores of the first cells from another prompt that begins with them."""
        if len(scores) > len(self.scores):
            self.scores = scores
            self.sequence.first_wanted = len(scores) - 1

    def consume(self, outputs: Floats) -> None:
        following = self.keys[len(self.scores) : len(self.scores) + len(outputs)]
        self.scores += [self._score(key, logits) for key, logits in zip(following, outputs, strict=False)]
        self.sequence.first_wanted += len(outputs)
        if len(outputs) > len(following):
            self.next_logits = outputs[-1].copy()
            self.done = True

    def _score(self, key: int, logits: Floats) -> SampledToken | None:
        return sampled_token(key, log_softmax(logits), self._alternatives, self._vocabulary) if key >= 0 else None


class Scorer:
    """Scores the opening that a visitor's prompts share only once, such as the question before each of its choices.

    The prefix cache has that opening's cells, and this has their scores.
    """

    def __init__(self, batcher: Batcher) -> None:
        self._batcher = batcher
        self._under_way: list[PromptScoring] = []  # in order of arrival
        self._recent: FIFOCache[tuple[object, tuple[int, ...]], Scores] = FIFOCache(KEPT_CANDIDATES, _candidates)

    def run(self, scoring: PromptScoring) -> Generator[object, None, None]:
        earlier = [other for other in self._under_way if other.owner == scoring.owner]
        for (owner, keys), scores in list(self._recent.items()):
            if owner == scoring.owner:
                scoring.adopt(scores[: shared_length(keys, scoring.keys)])
        self._under_way.append(scoring)
        try:
            for other in earlier:
                shared = shared_length(other.keys, scoring.keys)
                while (
                    shared - max(len(other.scores), len(scoring.scores)) >= WORTH_WAITING and other in self._under_way
                ):
                    yield None
                scoring.adopt(other.scores[:shared])
            yield from self._batcher.run(scoring)
        finally:
            self._under_way.remove(scoring)
        if _candidates(scoring.scores) <= KEPT_CANDIDATES:
            self._recent[scoring.owner, tuple(scoring.keys)] = scoring.scores


def _candidates(scores: Scores) -> int:
    return sum(1 + len(score.top) if score else 1 for score in scores)
