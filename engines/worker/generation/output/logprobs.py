"""How likely the model found a token: one that it chose, or each one of a prompt."""

import math
from collections.abc import Iterable

from engines.types.events import Candidate, SampledToken
from engines.types.messages import Floats, Span
from engines.worker.generation.batcher import Task
from engines.worker.generation.decoder import Vocabulary
from engines.worker.generation.prefix_cache import Author
from engines.worker.generation.sequence import Outputs, Sequence
from engines.worker.logits import likeliest, log_softmax


def sampled_token(token: int, logprobs: Floats, alternatives: int, vocabulary: Vocabulary) -> SampledToken:
    def candidate(token: int) -> Candidate:
        return Candidate(token, vocabulary.piece(token, special=True), float(logprobs[token]))

    return SampledToken(candidate(token), tuple(map(candidate, likeliest(logprobs, alternatives))))


class PromptScoring(Task):
    """Reads a whole prompt, and scores each of its tokens by the cells before it. Rows have no score."""

    def __init__(self, spans: Iterable[Span], author: Author, alternatives: int, vocabulary: Vocabulary) -> None:
        super().__init__(Sequence(spans, author, Outputs.ALL_LOGITS))
        self._alternatives = alternatives
        self._vocabulary = vocabulary
        self.scores: list[SampledToken] = []
        self.restart()

    def consume(self, outputs: Floats) -> None:
        start = self.sequence.evaluated + 1
        following = self.sequence.cells.keys[start : start + len(outputs)]
        for logits, key in zip(outputs, following, strict=False):
            if key >= 0:
                self.scores.append(sampled_token(key, log_softmax(logits), self._alternatives, self._vocabulary))
        self.done = len(outputs) == self.sequence.pending

    def restart(self) -> None:
        first = self.sequence.cells.keys[0]
        self.scores = []
        if first >= 0:
            self.scores.append(
                SampledToken(Candidate(first, self._vocabulary.piece(first, special=True), math.nan), ())
            )
