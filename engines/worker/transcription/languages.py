"""Which language each stretch of a recording is in, when the caller has not said."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby

from engines.types.transcription import Language
from engines.worker.transcription.recogniser import Lane, Recogniser
from engines.worker.transcription.window import Window

Probabilities = Mapping[str, float]  # by code

ENOUGH_SECONDS = 3.0  # of speech, to set the language of what follows
PROBE_SECONDS = 6.0  # a window that may be mixed is judged in parts of up to this much speech

MIN_LANGUAGE_PROBABILITY = 0.5  # a quick encoding that is less sure is not trusted
RIVAL_PROBABILITY = 0.04  # a window whose second language has this much may hold both
SURE = 0.8
# What it takes to leave the prevailing language: seconds of speech, the other's probability, and its odds against
# the prevailing one. Without such a margin, a recording would flicker between relatives such as Hindi and Urdu.
CHANGES = ((1.0, SURE, 200), (ENOUGH_SECONDS, 0.5, 20), (5.0, 0.5, 5))


@dataclass(frozen=True)
class Utterance:
    """A window, or a part of one, that is all in one language."""

    window: Window
    language: Language


class LanguageJudge:
    """Divides windows by language. It keeps nothing: the prevailing language is passed from window to window."""

    def __init__(self, recogniser: Recogniser, lane: Lane) -> None:
        self._recogniser = recogniser
        self._lane = lane

    def opening(self, speech: Window, probabilities: Probabilities | None = None) -> Language:
        """The language that prevails at first. Give the `probabilities` if the speech has been encoded already."""
        return _likeliest(probabilities or self.confirmed(speech, self._detect(speech)))

    def confirmed(self, window: Window, quick: Probabilities) -> Probabilities:
        """A quick encoding's probabilities, or a thorough one's if those are unsure."""
        return quick if max(quick.values()) >= MIN_LANGUAGE_PROBABILITY else self._detect(window, thorough=True)

    def utterances(self, window: Window, probabilities: Probabilities, prevailing: Language) -> list[Utterance]:
        """Given two languages at once, Whisper translates one into the other. So a mixed window is cut."""
        whole = Utterance(window, _judged(window, probabilities, prevailing))
        if sorted(probabilities.values())[-2] < RIVAL_PROBABILITY or not window.halves():
            return [whole]
        parts = [(part, self._detect(part)) for half in window.halves() for part in _probes(half)]
        heard = {_judged(part, own, whole.language).code for part, own in parts if max(own.values()) >= SURE}
        if not heard - {whole.language.code}:
            return [whole]
        candidates = sorted(heard | {whole.language.code})
        utterances = []
        for code, run in groupby(parts, lambda part: max(candidates, key=part[1].__getitem__)):
            windows, detected = zip(*run, strict=True)
            utterances.append(Utterance(Window.joined(windows), Language(code, max(own[code] for own in detected))))
        return utterances

    def _detect(self, window: Window, *, thorough: bool = False) -> Probabilities:
        with self._recogniser.encode(window, self._lane, thorough=thorough) as encoding:
            return encoding.languages()


def prevailing_after(utterances: list[Utterance], before: Language) -> Language:
    long = [utterance.language for utterance in utterances if utterance.window.speech_seconds >= ENOUGH_SECONDS]
    return long[-1] if long else before


def _judged(window: Window, probabilities: Probabilities, prevailing: Language) -> Language:
    likeliest = _likeliest(probabilities)
    probability = probabilities[likeliest.code]
    odds = probability / max(1e-9, probabilities[prevailing.code])
    for min_seconds, min_probability, min_odds in CHANGES:
        if window.speech_seconds >= min_seconds and probability >= min_probability and odds >= min_odds:
            return likeliest
    return prevailing


def _likeliest(probabilities: Probabilities) -> Language:
    code = max(probabilities, key=probabilities.__getitem__)
    return Language(code, probabilities[code])


def _probes(window: Window) -> Iterator[Window]:
    halves = window.halves() if window.speech_seconds > PROBE_SECONDS else []
    if not halves:
        yield window
    for half in halves:
        yield from _probes(half)
