"""One window to its segments: a short encoding first, and again at full size when that goes wrong."""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np

from engines.types.messages import Floats
from engines.types.transcription import Language, Segment, SpeechOptions
from engines.worker.backends.whisper.mel import log_mel
from engines.worker.backends.whisper.model_file import ModelFile
from engines.worker.backends.whisper.search import Hypothesis, Search, loops
from engines.worker.backends.whisper.timing import segments_of
from engines.worker.backends.whisper.vocabulary import TICK, Vocabulary
from engines.worker.backends.whisper.windows import FRAME_SECONDS, Window, amplified
from engines.worker.logits import log_softmax
from native.errors import NativeError
from native.whisper.model import WhisperModel, WhisperState

SPARE_POSITIONS = 128  # of silence after the speech, from which the decoder learns that it has ended
LEAST_POSITIONS = 256
SURE_LANGUAGE = 0.5  # a short encoding that is less sure of the language is not trusted
# Mean log-probabilities below which a result is tried again: from a short encoding, and from a full one.
# Speech that is merely hard scores about -1 at either size, and gains nothing from the slower one.
DOUBTFUL_SHORT, DOUBTFUL = -1.3, -1.0
NO_SPEECH = 0.6
TEMPERATURE_STEP = 0.25
UNHEARD_SECONDS = 1.0  # of speech after the last timestamp, which then gets a window of its own

Logits = Callable[[Sequence[int]], Floats]  # the decoder's, after these tokens


@dataclass
class RecordingState:
    """What the windows of one recording share. They run on several threads."""

    options: SpeechOptions
    language: Language | None
    terms: Sequence[int]  # the vocabulary prompt, as the tokens that open each window
    known: threading.Event = field(default_factory=threading.Event)  # the first window has settled the language
    stopped: threading.Event = field(default_factory=threading.Event)


@dataclass(frozen=True)
class _Attempt:
    guess: Hypothesis
    temperature: float
    no_speech: float


class Recogniser:
    def __init__(self, model: WhisperModel, file: ModelFile, vocabulary: Vocabulary) -> None:
        self._model, self._file, self._vocabulary = model, file, vocabulary

    def terms(self, prompt: str) -> list[int]:
        """Whisper takes a prompt as the text of an earlier window, in at most half of its positions."""
        half = self._file.text_positions // 2
        tokens = self._model.tokenize(" " + prompt.strip()[-4 * half :]) if prompt.strip() else []
        return [self._vocabulary.previous, *tokens[8 - half :]] if tokens else []

    def recognise(
        self, window: Window, hearing: RecordingState, first: bool, threads: Callable[[], int]
    ) -> list[tuple[Segment, bool]]:
        """Segments, each with whether the speaker changes after it. The `first` window decides the language."""
        attempt = self._attempt(window, hearing, first, threads)
        guess = attempt.guess
        if attempt.no_speech > NO_SPEECH and guess.score < DOUBTFUL:
            return []
        found = [
            (replace(segment, temperature=attempt.temperature, no_speech_probability=attempt.no_speech), turn)
            for segment, turn in segments_of(guess, window, self._vocabulary)
            if not loops(segment.text.encode())
        ]
        if found and (rest := self._unheard(guess, window)):
            found += self.recognise(rest, hearing, False, threads)
        return found

    def _attempt(self, window: Window, hearing: RecordingState, first: bool, threads: Callable[[], int]) -> _Attempt:
        """The first attempt that is good enough, or else the best."""
        tried: list[_Attempt] = []
        positions = max(LEAST_POSITIONS, math.ceil(window.seconds / TICK) + SPARE_POSITIONS)
        if positions < self._file.positions:
            with self._encoded(window, hearing, positions, threads) as logits:
                tried += islice(self._attempts(logits, window, hearing, first, SURE_LANGUAGE), 1)
            if tried and self._trusted(tried[0].guess):
                return tried[0]
        with self._encoded(window, hearing, self._file.positions, threads) as logits:
            for attempt in self._attempts(logits, window, hearing, first, 0):
                if attempt.guess.ended and (attempt.guess.score > DOUBTFUL or attempt.no_speech > NO_SPEECH):
                    return attempt
                tried.append(attempt)
        return max(tried, key=lambda attempt: (attempt.guess.ended, attempt.guess.score))

    @contextmanager
    def _encoded(
        self, window: Window, hearing: RecordingState, positions: int, threads: Callable[[], int]
    ) -> Iterator[Logits]:
        def logits(tokens: Sequence[int]) -> Floats:
            if hearing.stopped.is_set():
                raise NativeError("stopped")
            return state.logits(tokens, threads())

        mel = log_mel(amplified(window.frames.ravel()), self._file.filters, 2 * positions)
        with closing(WhisperState(self._model)) as state:
            state.encode(mel, threads(), hearing.stopped.is_set)
            yield logits

    def _attempts(
        self, logits: Logits, window: Window, hearing: RecordingState, first: bool, min_language_probability: float
    ) -> Iterator[_Attempt]:
        """At rising temperatures. There are none if the language must be detected, and is less sure than asked."""
        start, options = logits([self._vocabulary.start]), hearing.options
        if first and not hearing.language:
            if ((language := self._language(start)).probability or 0) < min_language_probability:
                return
            hearing.language = language
        if first:
            hearing.known.set()
        hearing.known.wait()
        if not hearing.language:
            raise NativeError("stopped")
        no_speech = float(np.exp(log_softmax(start)[self._vocabulary.no_speech]))
        prompt = [*hearing.terms, *self._vocabulary.opening(hearing.language.code, options.translate)]
        most = min(self._file.text_positions // 2, 24 + round(15 * window.seconds))  # nobody says 15 tokens a second
        search = Search(lambda tokens: logits([*prompt, *tokens]), self._vocabulary, window.speech_end, most)
        for temperature in np.arange(options.temperature, 1.001, TEMPERATURE_STEP).tolist():
            yield _Attempt(search.run(options.beam_size, temperature), temperature, no_speech)

    def _trusted(self, short: Hypothesis) -> bool:
        return short.ended and short.score > DOUBTFUL_SHORT and not self._repeats(short)

    def _language(self, logits: Floats) -> Language:
        codes = self._vocabulary.languages
        probabilities = np.exp(log_softmax(logits[list(codes.values())]))
        return Language(list(codes)[probabilities.argmax()], float(probabilities.max()))

    def _repeats(self, guess: Hypothesis) -> bool:
        """Whether some run of three or more tokens comes twice in a row, or there is no text at all."""
        text = [token for token in guess.tokens if token < self._vocabulary.end]
        runs = ((at, size) for size in range(3, len(text) // 2 + 1) for at in range(len(text) - 2 * size + 1))
        return not text or any(text[at : at + size] == text[at + size : at + 2 * size] for at, size in runs)

    def _unheard(self, guess: Hypothesis, window: Window) -> Window | None:
        """Whisper may close a window early, and expect the rest to be offered again."""
        tokens = [token for token in guess.tokens if token != self._vocabulary.end]
        seconds = (tokens[-1] - self._vocabulary.time) * TICK
        rest = window.after(max(0, seconds))
        return rest if seconds > 1 and rest.voiced.sum() * FRAME_SECONDS > UNHEARD_SECONDS else None
