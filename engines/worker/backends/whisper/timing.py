"""A window's tokens as segments of words, timed in the original recording."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from engines.media.subtitles import PAUSE_MARKS, UNSPACED, columns
from engines.types.messages import Floats
from engines.types.transcription import Segment, Word
from engines.worker.backends.whisper.search import Hypothesis
from engines.worker.backends.whisper.vocabulary import TICK, Vocabulary
from engines.worker.backends.whisper.windows import FRAME_SECONDS, MARGIN, Window

SPLIT_PAUSE, SENTENCE_PAUSE = 0.9, 0.2  # seconds; a longer pause ends a segment, anywhere or after a full stop
PACE_SLACK, PACE_SPREAD = 0.03, 0.4  # how far a word's length strays from an even pace: seconds, plus a share
FULL_STOPS = tuple(".?!。？！")
SNAP = 0.4  # seconds
PAUSE_ODDS = 3.0  # log-odds against a pause inside a word, and for one after punctuation


@dataclass(frozen=True)
class _Unit:
    text: str
    places: tuple[int, ...]  # of its tokens in the guess


def segments_of(guess: Hypothesis, window: Window, vocabulary: Vocabulary) -> Iterator[tuple[Segment, bool]]:
    """Each segment, and whether the speaker changes after it."""
    tokens = guess.tokens
    marks = [place for place, token in enumerate(tokens) if token >= vocabulary.time]
    for opening, closing in pairwise([*marks, len(tokens)]):
        units = list(_units(range(opening + 1, closing), tokens, vocabulary))
        if not units:
            continue
        start = (tokens[opening] - vocabulary.time) * TICK
        end = (tokens[closing] - vocabulary.time) * TICK if closing < len(tokens) else window.seconds
        last = min(len(window.frames), max(1, _frame_at(end, window)))
        first = min(last - 1, _frame_at(start, window))
        edges = _edges(units, guess.timestamp_logits, window, first, last)
        words = [_word(unit, guess, window, *span) for unit, span in zip(units, pairwise(edges), strict=True)]
        cuts = [at for at in range(1, len(words)) if _parted(words[at - 1], words[at])]
        for begin, stop in pairwise([0, *cuts, len(words)]):
            places = [place for unit in units[begin:stop] for place in unit.places]
            part = tuple(words[begin:stop])
            text = "".join(word.text for word in part).strip()
            mean = float(np.mean([guess.logprobs[place] for place in places]))
            segment = Segment(part[0].start, part[-1].end, text, part, False, tuple(tokens[p] for p in places), mean)
            yield segment, stop == len(words) and vocabulary.turn in tokens[opening:closing]


def _frame_at(seconds: float, window: Window) -> int:
    """A timestamp that cuts into speech just beside a pause was meant for that pause."""
    frame, pauses = round(seconds / FRAME_SECONDS), np.flatnonzero(~window.voiced)
    nearest = int(pauses[np.abs(pauses - frame).argmin()]) if len(pauses) else frame
    return nearest if abs(nearest - frame) * FRAME_SECONDS <= SNAP else frame


def _parted(before: Word, after: Word) -> bool:
    return after.start - before.end > (SENTENCE_PAUSE if before.text.endswith(FULL_STOPS) else SPLIT_PAUSE)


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


def _edges(
    units: Sequence[_Unit], timestamp_logits: Sequence[Floats], window: Window, first: int, last: int
) -> list[int]:
    """The frames at which the words meet: the likeliest that run forward, by dynamic programming.

    The evidence is where the model would have closed the phrase after each word, each word's length in letters,
    and the pauses.
    """
    ticks = np.minimum((np.arange(first, last + 1) * FRAME_SECONDS / TICK).astype(int), len(timestamp_logits[0]) - 1)
    silent = np.append(~window.voiced[first:last], True)
    spoken = np.append(0, np.cumsum(~silent[:-1])).astype(np.float32) * FRAME_SECONDS  # before each edge
    lengths = spoken[None] - spoken[:, None]  # [from, to]
    onsets = np.cumsum(~silent & np.append(True, silent[:-1]))  # stretches of speech begun by each edge
    pauses_inside = np.maximum(0, np.append(0, onsets[:-1])[None] - (onsets + silent)[:, None])
    costs = PAUSE_ODDS * pauses_inside + np.tril(np.full(lengths.shape, np.inf), -1)
    letters = np.array([columns(unit.text) for unit in units])
    totals = np.where(np.arange(len(spoken)), -np.inf, 0)
    origins = []
    for unit, following, usual in zip(units, [*units[1:], None], spoken[-1] * letters / letters.sum(), strict=True):
        off_pace = (lengths - usual) / (PACE_SLACK + PACE_SPREAD * usual)
        scores = totals[:, None] - off_pace**2 - costs
        origins.append(scores.argmax(axis=0))
        marks = unit.text.endswith(PAUSE_MARKS) + 2 * unit.text.endswith(FULL_STOPS)
        totals = scores.max(axis=0) + PAUSE_ODDS * marks * silent
        totals += timestamp_logits[following.places[0]][ticks] if following else 0
    edges = [len(spoken) - 1]
    for origin in reversed(origins):
        edges.append(int(origin[edges[-1]]))
    return [first + edge for edge in reversed(edges)]


def _word(unit: _Unit, guess: Hypothesis, window: Window, first: int, last: int) -> Word:
    """A word lies on speech, and on one side of a pause."""
    numbers = window.origins[first:last][window.voiced[first:last]]
    if not len(numbers):
        numbers = window.origins[: first + 1][-1:]
    stretches = np.split(numbers, np.flatnonzero(np.diff(numbers) > MARGIN) + 1)
    longest = max(stretches, key=len)
    probability = math.exp(min(guess.logprobs[place] for place in unit.places[: max(1, len(unit.places) - 1)]))
    start, end = (round(float(frame) * FRAME_SECONDS, 3) for frame in (longest[0], longest[-1] + 1))
    return Word(start, end, unit.text, probability)
