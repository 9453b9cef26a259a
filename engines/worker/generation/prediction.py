"""What a model expects at each place of an answer that it is given."""

import hashlib
from functools import cache

import numpy as np

from engines.types.errors import BadInput
from engines.types.events import Predictions
from engines.types.messages import Floats, Span, Tokens
from engines.worker.generation.batcher import Task
from engines.worker.generation.decoder import Vocabulary
from engines.worker.generation.prefix_cache import Author
from engines.worker.generation.sequence import Outputs, Sequence
from engines.worker.logits import likeliest, log_softmax

LISTED = 256  # tokens at each place. All of a vocabulary would take up to a megabyte.


class Predicting(Task):
    """Reads a prompt and an answer. The places are before each token of the answer, and after its last."""

    def __init__(
        self, prompt: list[Span], answer: Tokens, like: Predictions | None, author: Author, vocabulary: Vocabulary
    ) -> None:
        super().__init__(Sequence([*prompt, answer], author, Outputs.ALL_LOGITS))
        places = len(answer) + 1
        self._vocabulary = _digest(vocabulary)
        if like and (like.vocabulary, len(like.tokens)) != (self._vocabulary, places):
            raise BadInput("The two models have different vocabularies.")
        self._first_cell = len(self.sequence) - places
        self._chooses = like is None
        self._tokens = like.tokens if like else np.zeros((places, min(LISTED, vocabulary.size - 1)), np.int32)
        self._logprobs = np.zeros(self._tokens.shape, np.float32)

    def consume(self, outputs: Floats) -> None:
        for place, logits in enumerate(outputs, self.sequence.evaluated - self._first_cell):
            if place >= 0:
                if self._chooses:
                    self._tokens[place] = likeliest(logits, self._tokens.shape[1])
                self._logprobs[place] = log_softmax(logits)[self._tokens[place]]
        self.done = len(outputs) == self.sequence.pending

    def result(self) -> Predictions:
        return Predictions(self._tokens, self._logprobs, self._vocabulary)


@cache
def _digest(vocabulary: Vocabulary) -> str:
    pieces = (vocabulary.piece(token, special=True) for token in range(vocabulary.size))
    return hashlib.sha256(b"\0".join(pieces)).hexdigest()
