"""A window's tokens as segments of words, timed in the original recording."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from engines.media.spacing import UNSPACED, columns
from engines.media.subtitles import PAUSE_MARKS
from engines.types.messages import Floats
from engines.types.transcription import Segment, Word
from engines.worker.backends.whisper.search import Hypothesis
from engines.worker.backends.whisper.vocabulary import TICK, WhisperVocabulary
from engines.worker.transcription.recogniser import Phrase
from engines.worker.transcription.window import FRAME_SECONDS, MARGIN, Flags, Window, runs, seconds_at

# Seconds.
SPLIT_PAUSE = 0.9  # a longer pause ends a segment
SENTENCE_PAUSE = 0.2  # and after a full stop, this does
SNAP = 0.4  # how far a timestamp may be moved to a pause
SHORTEST_WORD = 0.15
FULL_STOPS = tuple(".?!。？！")

# How far a word's length strays from an even pace: seconds, plus a share of that length.
PACE_SLACK = 0.03
PACE_SPREAD = 0.4
# Log-odds.
PAUSE_ODDS = 3.0  # against a pause inside a word, and for one after punctuation
LONG_PAUSE_ODDS = 6.0  # against a pause that ends a segment, after a word with no punctuation
SKIP_ODDS = 8.0  # against each second of speech that lies within a phrase's timestamps, and before or after its words


@dataclass(frozen=True)
class _Unit:
    """A word, before it has times."""

    text: str
    places: tuple[int, ...]  # of its tokens in the hypothesis


def phrases_of(hypothesis: Hypothesis, window: Window, vocabulary: WhisperVocabulary) -> Iterator[Phrase]:
    """A phrase that the search broke off is left out, since nothing says how far it reaches."""
    tokens = hypothesis.tokens
    marks = [place for place, token in enumerate(tokens) if token >= vocabulary.time]
    if hypothesis.ended:
        marks.append(len(tokens))
    for opening, closing in pairwise(marks):
        units = list(_units(range(opening + 1, closing), tokens, vocabulary))
        if not units:
            continue
        start = (tokens[opening] - vocabulary.time) * TICK
        end = (tokens[closing] - vocabulary.time) * TICK if closing < len(tokens) else window.seconds
        last = min(len(window.frames), max(1, _frame_at(end, window)))
        first = min(last - 1, _frame_at(start, window))
        edges = _edges(units, hypothesis.timestamp_logits, window, first, last)
        words = [_word(unit, hypothesis, window, *span) for unit, span in zip(units, pairwise(edges), strict=True)]
        words = _with_first_words_joined(words)
        cuts = [at for at in range(1, len(words)) if _parted(words[at - 1], words[at])]
        for begin, stop in pairwise([0, *cuts, len(words)]):
            ends_turn = stop == len(words) and vocabulary.turn in tokens[opening:closing]
            yield Phrase(_segment(units[begin:stop], words[begin:stop], hypothesis), ends_turn)


def _segment(units: Sequence[_Unit], words: Sequence[Word], hypothesis: Hypothesis) -> Segment:
    places = [place for unit in units for place in unit.places]
    return Segment(
        start=words[0].start,
        end=words[-1].end,
        text="".join(word.text for word in words).strip(),
        words=tuple(words),
        tokens=tuple(hypothesis.tokens[place] for place in places),
        mean_logprob=float(np.mean([hypothesis.logprobs[place] for place in places])),
    )


def _frame_at(seconds: float, window: Window) -> int:
    """A timestamp that cuts into speech just beside a pause was meant for that pause."""
    frame = round(seconds / FRAME_SECONDS)
    pauses = np.flatnonzero(~window.voiced)
    nearest = int(pauses[np.abs(pauses - frame).argmin()]) if len(pauses) else frame
    return nearest if abs(nearest - frame) * FRAME_SECONDS <= SNAP else frame


def _with_first_words_joined(words: Sequence[Word]) -> list[Word]:
    """A sentence's first word is said with its second, so what seems to be it before a pause is a breath or a click."""
    joined = list(words)
    for place, (word, following) in enumerate(pairwise(words)):
        opens_sentence = place == 0 or words[place - 1].text.endswith(FULL_STOPS)
        stands_alone = word.text.endswith(PAUSE_MARKS) and word.end - word.start >= SHORTEST_WORD
        if opens_sentence and not stands_alone and following.start - word.end > SPLIT_PAUSE:
            share = len(word.text) / len(word.text + following.text)
            edge = round(following.start + share * (following.end - following.start), 3)
            joined[place] = replace(word, start=following.start, end=edge)
            joined[place + 1] = replace(following, start=edge)
    return joined


def _parted(before: Word, after: Word) -> bool:
    return after.start - before.end > (SENTENCE_PAUSE if before.text.endswith(FULL_STOPS) else SPLIT_PAUSE)


def _units(places: range, tokens: Sequence[int], vocabulary: WhisperVocabulary) -> Iterator[_Unit]:
    """Words with their punctuation. In a script without spaces, each run of whole characters is one."""
    unit = _Unit("", ())
    pending = []
    for place in (place for place in places if tokens[place] < vocabulary.end):
        pending.append(place)
        text = vocabulary.text([tokens[each] for each in pending]).decode(errors="replace")
        if text.endswith("\ufffd"):  # half a character
            continue
        if unit.text.strip() and (text.startswith(" ") or (UNSPACED.match(text) and text[0].isalnum())):
            yield unit
            unit = _Unit("", ())
        unit = _Unit(unit.text + text, (*unit.places, *pending))
        pending.clear()
    if unit.text.strip():
        yield unit


def _edges(
    units: Sequence[_Unit], timestamp_logits: Sequence[Floats], window: Window, first: int, last: int
) -> list[int]:
    """The frames at which the words meet: the likeliest that run forward, by dynamic programming.

    The evidence is where the model would have closed the phrase after each word, each word's length in letters,
    and the pauses. A phrase's timestamps often take in a breath, or the end of its neighbour, beyond a pause.
    So its words may start and end at any pause within them.
    """
    ticks = np.minimum((np.arange(first, last + 1) * FRAME_SECONDS / TICK).astype(int), len(timestamp_logits[0]) - 1)
    silent = np.append(~window.voiced[first:last], True)
    spoken = np.append(0, np.cumsum(~silent[:-1])).astype(np.float32) * FRAME_SECONDS  # before each edge
    lengths = spoken[None] - spoken[:, None]  # [from, to]
    onsets = np.cumsum(~silent & np.append(True, silent[:-1]))  # stretches of speech begun by each edge
    pauses_inside = np.maximum(0, np.append(0, onsets[:-1])[None] - (onsets + silent)[:, None])
    costs = PAUSE_ODDS * pauses_inside + np.tril(np.full(lengths.shape, np.inf), -1)
    letters = np.array([columns(unit.text) for unit in units])
    long_pause = np.append(_long_pauses(window)[first:last], False)
    totals = np.where(silent | (spoken == 0), -SKIP_ODDS * spoken, -np.inf)
    origins = []
    for unit, following, usual in zip(units, [*units[1:], None], spoken[-1] * letters / letters.sum(), strict=True):
        off_pace = (lengths - usual) / (PACE_SLACK + PACE_SPREAD * usual)
        scores = totals[:, None] - off_pace**2 - costs
        origins.append(scores.argmax(axis=0))
        totals = scores.max(axis=0)
        if following:
            totals += timestamp_logits[following.places[0]][ticks] + _pause_odds(unit, silent, long_pause)
    edges = [int(np.where(silent, totals - SKIP_ODDS * (spoken[-1] - spoken), -np.inf).argmax())]
    for origin in reversed(origins):
        edges.append(int(origin[edges[-1]]))
    return [first + edge for edge in reversed(edges)]


def _pause_odds(unit: _Unit, silent: Flags, long_pause: Flags) -> Floats:
    """For each edge, the log-odds that its pause adds to the word's ending there."""
    if unit.text.endswith(FULL_STOPS):
        return np.float32(3 * PAUSE_ODDS) * silent
    if unit.text.endswith(PAUSE_MARKS):
        return np.float32(PAUSE_ODDS) * silent
    return np.float32(-LONG_PAUSE_ODDS) * long_pause


def _long_pauses(window: Window) -> Flags:
    """The frames of the pauses that were long in the recording, however the window has shortened them."""
    long = np.zeros(len(window.frames), bool)
    for first, last in runs(~window.voiced):
        long[first:last] = (window.origins[last - 1] - window.origins[first]) * FRAME_SECONDS > SPLIT_PAUSE
    return long


def _word(unit: _Unit, hypothesis: Hypothesis, window: Window, first: int, last: int) -> Word:
    """A word lies on speech, and on one side of a pause."""
    numbers = window.origins[first:last][window.voiced[first:last]]
    if not len(numbers):
        numbers = window.origins[: first + 1][-1:]
    stretches = np.split(numbers, np.flatnonzero(np.diff(numbers) > MARGIN) + 1)
    longest = max(stretches, key=len)
    probability = math.exp(min(hypothesis.logprobs[place] for place in unit.places[: max(1, len(unit.places) - 1)]))
    return Word(seconds_at(longest[0]), seconds_at(longest[-1] + 1), unit.text, probability)
