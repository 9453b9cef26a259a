"""Whisper's special tokens, and the rules for which token may come next."""

from collections.abc import Sequence

import numpy as np

from engines.types.languages import LANGUAGES
from engines.types.messages import Floats
from engines.worker.backends.whisper.model_file import ModelFile
from engines.worker.logits import log_softmax

TICK = 0.02  # seconds between timestamp tokens, and between the encoder's positions
TIMESTAMPS = 1501
LATEST_START = 50  # ticks; a window's speech begins within its first second

# Whisper learnt from subtitles, where these mark sounds and speakers, as in [BLANK_AUDIO].
_NOT_SPEECH = (*(bytes([mark]) for mark in b"[](){}<>*#_|~^\\"), "♪".encode()[:2], b"--")


class WhisperVocabulary:
    """The ids of a model's tokens: text first, then the special ones, then the timestamps."""

    def __init__(self, file: ModelFile, *, speaker_turns: bool) -> None:
        self.pieces = file.pieces
        self.max_tokens = file.text_positions // 2  # for a window's text, and as many for its prompt
        self.end = 50_257 if file.multilingual else 50_256
        self.start = self.end + 1
        self.time = file.vocabulary_size - TIMESTAMPS  # the token for 0 s
        self.translate = self.time - 6
        self.transcribe = self.time - 5
        self.turn = self.time - 4  # tinydiarize's mark that the speaker changes
        self.previous = self.time - 3
        self.no_speech = self.time - 2
        codes = zip(LANGUAGES, range(self.start + 1, self.translate), strict=False)
        self.languages = dict(codes) if file.multilingual else {}
        marks = [token for token, piece in enumerate(file.pieces[: self.end]) if any(m in piece for m in _NOT_SPEECH)]
        special = [token for token in range(self.start, self.time) if not (speaker_turns and token == self.turn)]
        self._never = np.array(marks + special)

    def opening(self, language: str, translate: bool) -> list[int]:
        task = self.translate if translate else self.transcribe
        return [self.start, self.languages[language], task] if self.languages else [self.start]

    def text(self, tokens: Sequence[int]) -> bytes:
        return b"".join(self.pieces[token] for token in tokens if token < self.end)

    def allowed(self, logits: Floats, tokens: Sequence[int]) -> Floats:
        """Log-probabilities after `tokens`, such that every phrase lies between two timestamps that move on."""
        logits = logits.copy()
        logits[self._never] = -np.inf
        times = [token for token in tokens if token >= self.time]
        if not tokens:
            logits[: self.time] = -np.inf
            logits[self.time + LATEST_START :] = -np.inf
        elif tokens[-1] < self.time:
            logits[self.time : times[-1] + 1] = -np.inf
        elif len(times) % 2:  # a phrase has opened
            logits[self.time :] = -np.inf
        else:
            logits[: self.end] = -np.inf
            logits[self.start : times[-1]] = -np.inf
        # The timestamps share out the probability that the phrase ends here, so they compete as one.
        if np.logaddexp.reduce(logits[self.time :]) > logits[: self.time].max():
            logits[: self.time] = -np.inf
        return log_softmax(logits)
