"""Choosing a window's tokens: beam search, of which greedy search is the narrowest, or sampling."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from engines.types.messages import Floats
from engines.types.transcription import compression_ratio
from engines.worker.backends.whisper.vocabulary import TICK, WhisperVocabulary
from engines.worker.logits import likeliest

MAX_COMPRESSION = 2.4  # text that shrinks further is a loop; Whisper's authors chose the figure
END_SLACK = 0.25  # seconds; a phrase that closes this near the end of the speech is the last


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """The tokens chosen so far for one window."""

    tokens: tuple[int, ...] = ()
    logprobs: tuple[float, ...] = ()
    timestamp_logits: tuple[Floats, ...] = ()  # before each token: how far the model has heard
    ended: bool = False

    @property
    def score(self) -> float:
        return sum(self.logprobs) / max(1, len(self.logprobs))


def loops(text: bytes) -> bool:
    return compression_ratio(text) > MAX_COMPRESSION


@dataclass(frozen=True)
class WindowSearch:
    """A search over one window, in one language."""

    logits: Callable[[Sequence[int]], Floats]  # of what follows these tokens
    vocabulary: WhisperVocabulary
    speech_end: float  # seconds
    max_tokens: int

    def run(self, width: int, temperature: float) -> Hypothesis:
        """The best hypothesis. It has not `ended` if it looped or ran out of tokens."""
        if temperature:
            width = 1
        noise = np.random.default_rng(round(temperature * 100))
        beams: list[Hypothesis] = [Hypothesis()]
        done: list[Hypothesis] = []
        while beams and len(done) < width:
            # In this order neighbours share the longest prefix, which the decoder need not run again.
            beams.sort(key=lambda beam: beam.tokens)
            grown = [hypothesis for beam in beams for hypothesis in self._grow(beam, width, temperature, noise)]
            best = sorted(grown, key=lambda hypothesis: -sum(hypothesis.logprobs))[:width]
            beams = [hypothesis for hypothesis in best if not (hypothesis.ended or self._stuck(hypothesis))]
            done += [hypothesis for hypothesis in best if hypothesis not in beams]
        return max(done, key=lambda hypothesis: (hypothesis.ended, hypothesis.score))

    def _grow(self, beam: Hypothesis, width: int, temperature: float, noise: np.random.Generator) -> list[Hypothesis]:
        logits = self.logits(beam.tokens)
        logprobs = self.vocabulary.allowed(logits, beam.tokens)
        ranks = logprobs + noise.gumbel(0, temperature, len(logprobs)).astype(np.float32) if temperature else logprobs
        timestamp_logits = (*beam.timestamp_logits, logits[self.vocabulary.time :].copy())
        return [
            Hypothesis(
                tokens=(*beam.tokens, token),
                logprobs=(*beam.logprobs, float(logprobs[token])),
                timestamp_logits=timestamp_logits,
                ended=self._ends(beam, token),
            )
            for token in likeliest(ranks, width)
            if np.isfinite(logprobs[token])
        ]

    def _ends(self, beam: Hypothesis, token: int) -> bool:
        """Left to go on past the speech, a model with a shortened window says it all again."""
        past = bool(beam.tokens) and (token - self.vocabulary.time) * TICK >= self.speech_end - END_SLACK
        return token == self.vocabulary.end or (past and token >= self.vocabulary.time)

    def _stuck(self, hypothesis: Hypothesis) -> bool:
        return len(hypothesis.tokens) >= self.max_tokens or loops(self.vocabulary.text(hypothesis.tokens[-80:]))
