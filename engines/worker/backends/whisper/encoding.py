"""Whisper's decoder over one encoded window: its language, its text, and how far the text can be trusted."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from engines.types.messages import Floats
from engines.types.transcription import SpeechOptions
from engines.worker.backends.whisper.search import Hypothesis, WindowSearch, loops
from engines.worker.backends.whisper.timing import phrases_of
from engines.worker.backends.whisper.vocabulary import WhisperVocabulary
from engines.worker.logits import log_softmax
from engines.worker.transcription.recogniser import Lane, Recognition, Verdict
from engines.worker.transcription.window import Window
from native.binding import NativeError
from native.whisper.model import WhisperState

N_FFT = 400  # samples in one transform: 25 ms
HOP_LENGTH = 160  # samples between two: 10 ms
_HANN = np.hanning(N_FFT + 1)[:-1].astype(np.float32)


def log_mel(samples: Floats, filters: Floats, frames: int) -> Floats:
    """[bands, frames], with silence after the samples."""
    padded = np.pad(np.pad(samples, (N_FFT // 2, 0), "reflect"), (0, N_FFT))
    slices = np.lib.stride_tricks.sliding_window_view(padded, N_FFT)[::HOP_LENGTH][:frames]
    power = np.zeros((len(filters), frames), np.float32)
    power[:, : len(slices)] = filters @ (np.abs(np.fft.rfft(slices * _HANN)) ** 2).T
    levels = np.log10(np.maximum(power, 1e-10))
    return np.asarray((np.maximum(levels, levels.max() - 8) + 4) / 4, np.float32)


# Mean log-probabilities below which a result is doubtful. Speech that is merely hard scores about -1 at either
# size of encoding, and gains nothing from the slower one.
DOUBTFUL_QUICK = -1.3
DOUBTFUL = -1.0
NO_SPEECH = 0.6
TEMPERATURE_STEP = 0.25
MAX_TOKENS_PER_SECOND = 15  # nobody speaks faster
SPARE_TOKENS = 24


class WhisperEncoding:
    """A quick one is searched once. A thorough one is searched at rising temperatures, until a result will do."""

    def __init__(
        self, state: WhisperState, vocabulary: WhisperVocabulary, window: Window, lane: Lane, *, thorough: bool
    ) -> None:
        self._state = state
        self._vocabulary = vocabulary
        self._window = window
        self._lane = lane
        self._thorough = thorough

    def languages(self) -> Mapping[str, float]:
        tokens = self._vocabulary.languages
        probabilities = np.exp(log_softmax(self._first_logits[list(tokens.values())]))
        return dict(zip(tokens, probabilities.tolist(), strict=True))

    def decode(self, options: SpeechOptions) -> Recognition:
        no_speech = float(np.exp(log_softmax(self._first_logits)[self._vocabulary.no_speech]))
        search = self._search(options)
        tried: dict[float, Hypothesis] = {}  # by temperature
        for temperature in np.arange(options.temperature, 1.001, TEMPERATURE_STEP).tolist():
            tried[temperature] = latest = search.run(options.beam_size, temperature)
            if not self._thorough or (latest.ended and (latest.score > DOUBTFUL or no_speech > NO_SPEECH)):
                break
        temperature = max(tried, key=lambda each: (tried[each].ended, tried[each].score))
        best = tried[temperature]
        phrases = [
            replace(phrase, segment=replace(phrase.segment, temperature=temperature, no_speech_probability=no_speech))
            for phrase in phrases_of(best, self._window, self._vocabulary)
            if not loops(phrase.segment.text.encode())
        ]
        return Recognition(phrases, self._verdict(best, no_speech), best.score if best.ended else -np.inf)

    @cached_property
    def _first_logits(self) -> Floats:
        return self._logits([self._vocabulary.start])

    def _logits(self, tokens: Sequence[int]) -> Floats:
        if self._lane.stopped.is_set():
            raise NativeError("stopped")
        return self._state.logits(tokens, self._lane.threads())

    def _search(self, options: SpeechOptions) -> WindowSearch:
        opening = self._vocabulary.opening(options.language or "en", options.translate)
        prompt_tokens = [*self._prompt_tokens(options.prompt.strip()), *opening]
        max_tokens = min(
            self._vocabulary.max_tokens, SPARE_TOKENS + round(MAX_TOKENS_PER_SECOND * self._window.seconds)
        )
        return WindowSearch(
            logits=lambda tokens: self._logits([*prompt_tokens, *tokens]),
            vocabulary=self._vocabulary,
            speech_end=self._window.speech_end,
            max_tokens=max_tokens,
        )

    def _prompt_tokens(self, prompt: str) -> list[int]:
        """Whisper takes a prompt as the text of an earlier window, in at most half of its positions."""
        if not prompt:
            return []
        room = self._vocabulary.max_tokens - 8  # the opening tokens share that half
        tokens = self._state.model.tokenize(" " + prompt[-4 * self._vocabulary.max_tokens :])
        return [self._vocabulary.previous, *tokens[-room:]]

    def _verdict(self, hypothesis: Hypothesis, no_speech: float) -> Verdict:
        text = [token for token in hypothesis.tokens if token < self._vocabulary.end]
        if _repeats(text):
            return Verdict.REPEATS
        usable = hypothesis.ended and bool(text)
        if not self._thorough and not (usable and hypothesis.score > DOUBTFUL_QUICK):
            return Verdict.DOUBTFUL
        if no_speech > NO_SPEECH and hypothesis.score < DOUBTFUL:
            return Verdict.NO_SPEECH
        if self._thorough and not (usable and hypothesis.score > DOUBTFUL):
            return Verdict.DOUBTFUL
        return Verdict.GOOD


def _repeats(tokens: Sequence[int]) -> bool:
    """Whether some run of three or more tokens comes twice in a row."""
    return any(
        tokens[at : at + size] == tokens[at + size : at + 2 * size]
        for size in range(3, len(tokens) // 2 + 1)
        for at in range(len(tokens) - 2 * size + 1)
    )
