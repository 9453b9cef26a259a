"""A window's tokens as segments of words, timed in the original recording."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from engines.backends.whisper.search import Guess
from engines.backends.whisper.vocabulary import TICK, Vocabulary
from engines.backends.whisper.windows import FRAME_SECONDS, MARGIN, Window
from engines.media.subtitles import PAUSE_MARKS, UNSPACED, columns
from engines.messages import Floats
from engines.transcription import Segment, Word

SPLIT_PAUSE = 0.9  # seconds; no segment holds a longer one
PACE_SPREAD = 0.5  # seconds by which speech strays from an even pace
PAUSE_BONUS = 3.0  # log-odds that a word ends in a pause, rather than inside speech


@dataclass(frozen=True)
class _Unit:
    text: str
    places: tuple[int, ...]  # of its tokens in the guess


def segments_of(guess: Guess, window: Window, vocabulary: Vocabulary) -> Iterator[tuple[Segment, bool]]:
    """Each segment, and whether the speaker changes after it."""
    tokens = guess.tokens
    marks = [place for place, token in enumerate(tokens) if token >= vocabulary.time]
    for opening, closing in pairwise([*marks, len(tokens)]):
        units = list(_units(range(opening + 1, closing), tokens, vocabulary))
        if not units:
            continue
        start = (tokens[opening] - vocabulary.time) * TICK
        end = (tokens[closing] - vocabulary.time) * TICK if closing < len(tokens) else window.seconds
        last = min(len(window.frames), max(1, round(end / FRAME_SECONDS)))
        first = min(last - 1, round(start / FRAME_SECONDS))
        edges = _edges(units, guess.clocks, window, first, last)
        words = [_word(unit, guess, window, *span) for unit, span in zip(units, pairwise(edges), strict=True)]
        cuts = [at for at in range(1, len(words)) if words[at].start - words[at - 1].end > SPLIT_PAUSE]
        for begin, stop in pairwise([0, *cuts, len(words)]):
            places = [place for unit in units[begin:stop] for place in unit.places]
            part = tuple(words[begin:stop])
            text = "".join(word.text for word in part).strip()
            mean = float(np.mean([guess.logprobs[place] for place in places]))
            segment = Segment(part[0].start, part[-1].end, text, part, False, tuple(tokens[p] for p in places), mean)
            yield segment, stop == len(words) and vocabulary.turn in tokens[opening:closing]


def _units(places: range, tokens: Sequence[int], vocabulary: Vocabulary) -> Iterator[_Unit]:
    """Words with their punctuation. In a script without spaces, each run of whole characters is one."""
    unit, pending = _Unit("", ()), []
    for place in (place for place in places if tokens[place] < vocabulary.end):
        pending.append(place)
        text = vocabulary.text([tokens[each] for each in pending]).decode(errors="replace")
        if text.endswith("\ufffd"):  # half a character
            continue
        if unit.text.strip() and (text.startswith(" ") or (UNSPACED.match(text) and text[0].isalnum())):
            yield unit
            unit = _Unit("", ())
        unit, pending = replace(unit, text=unit.text + text, places=(*unit.places, *pending)), []
    if unit.text.strip():
        yield unit


def _edges(units: Sequence[_Unit], clocks: Sequence[Floats], window: Window, first: int, last: int) -> list[int]:
    """The frames at which the words meet: the likeliest that run forward, by dynamic programming.

    The evidence is where the model would have closed the phrase after each word, an even pace, and the pauses.
    """
    frames = np.arange(first, last)
    ticks = np.minimum((frames * FRAME_SECONDS / TICK).astype(int), len(clocks[0]) - 1)
    voiced = window.voiced[first:last]
    spoken = np.cumsum(voiced) * FRAME_SECONDS
    letters = np.cumsum([columns(unit.text) for unit in units])
    totals = [np.zeros(len(frames))]
    for before, unit, said in zip(units, units[1:], letters, strict=False):
        off_pace = (spoken - spoken[-1] * said / letters[-1]) / PACE_SPREAD
        pause = PAUSE_BONUS * (1 + before.text.endswith(PAUSE_MARKS)) * ~voiced
        # A word needs some speech of its own, so the edge before it lies at an earlier voiced frame.
        best = np.maximum.accumulate(totals[-1])
        earlier = best[np.maximum(0, np.searchsorted(spoken, spoken - 1.5 * FRAME_SECONDS) - 1)]
        totals.append(earlier + clocks[unit.places[0]][ticks] - np.log1p(off_pace**2) * 3 + pause)
    edges = [len(frames)]
    for total in reversed(totals[1:]):
        limit = np.searchsorted(spoken, spoken[min(edges[-1], len(frames) - 1)] - 1.5 * FRAME_SECONDS)
        edges.append(int(total[: max(1, limit)].argmax()))
    return [first + edge for edge in (0, *reversed(edges))]


def _word(unit: _Unit, guess: Guess, window: Window, first: int, last: int) -> Word:
    """A word lies on speech, and on one side of a pause."""
    numbers = window.origins[first:last][window.voiced[first:last]]
    if not len(numbers):
        numbers = window.origins[first : first + 1]
    stretches = np.split(numbers, np.flatnonzero(np.diff(numbers) > MARGIN) + 1)
    longest = max(stretches, key=len)
    probability = math.exp(min(guess.logprobs[place] for place in unit.places[: max(1, len(unit.places) - 1)]))
    start, end = (round(float(frame) * FRAME_SECONDS, 3) for frame in (longest[0], longest[-1] + 1))
    return Word(start, end, unit.text, probability)
