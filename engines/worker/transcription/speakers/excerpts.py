"""Excerpts: the pieces of a transcript that are each taken to have one speaker."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

import numpy as np

from engines.media.audio import RATE
from engines.media.subtitles import PAUSE_MARKS
from engines.types.messages import Floats
from engines.types.transcription import Segment, Word, with_named_speakers

# All in seconds.
CHANGE_PAUSE = 0.25  # the speaker may change at a pause this long
MIN_EXCERPT = 0.8  # a segment is not cut into less
MAX_EXCERPT = 5.0  # longer speech is cut even where it has no pause
MIN_HEARD = 0.5  # a model is given at least this, by repeating a shorter excerpt
MAX_HEARD = 2.5  # and at most this, from the middle, since more costs as much again and adds little
PUNCTUATION_BONUS = 0.15  # counts as this much more pause


@dataclass(frozen=True)
class Excerpt:
    """Some words of one segment, or a whole segment that has no words."""

    segment: int  # its place in the transcript
    words: tuple[Word, ...]
    start: float
    end: float

    @property
    def seconds(self) -> float:
        return self.end - self.start


def excerpts_of(segments: Sequence[Segment]) -> list[Excerpt]:
    excerpts = []
    for place, segment in enumerate(segments):
        if segment.words:
            excerpts += [Excerpt(place, words, words[0].start, words[-1].end) for words in _cut(segment.words)]
        else:
            excerpts.append(Excerpt(place, (), segment.start, segment.end))
    return excerpts


def sounds_of(excerpts: Sequence[Excerpt], blocks: Iterable[Floats]) -> Iterator[tuple[int, Floats] | None]:
    """Each excerpt's place and samples, in order of time. None follows each block, where the caller may pause."""
    spans = sorted(((*_heard_span(excerpt), place) for place, excerpt in enumerate(excerpts)), reverse=True)
    kept = np.zeros(0, np.float32)
    read = 0  # samples, up to the end of `kept`
    for block in blocks:
        kept = np.concatenate([kept[-round(2 * MAX_HEARD * RATE) :], block])
        read += len(block)
        while spans and spans[-1][1] <= read:
            first, last, place = spans.pop()
            yield place, _padded(kept[first - read + len(kept) : last - read + len(kept)])
        yield None
    for first, _, place in reversed(spans):  # a remote model's times may run past the end
        yield place, _padded(kept[first - read + len(kept) :])


def labelled(segments: Sequence[Segment], excerpts: Sequence[Excerpt], speakers: Sequence[int]) -> tuple[Segment, ...]:
    """The segments with the speakers of their excerpts, split where those differ."""
    parts = []
    for (place, speaker), run in groupby(zip(excerpts, speakers, strict=True), lambda pair: (pair[0].segment, pair[1])):
        words = tuple(word for excerpt, _ in run for word in excerpt.words)
        parts.append(replace(segments[place].with_words(words), speaker=str(speaker)))
    return with_named_speakers(parts)


def _cut(words: tuple[Word, ...]) -> Iterator[tuple[Word, ...]]:
    """At the clearest break, and again within each part."""
    start = words[0].start
    end = words[-1].end
    breaks = {
        place: after.start - before.end + (PUNCTUATION_BONUS if before.text.endswith(PAUSE_MARKS) else 0)
        for place, (before, after) in enumerate(pairwise(words), 1)
        if min(before.end - start, end - after.start) >= MIN_EXCERPT
    }
    if not breaks or (max(breaks.values()) < CHANGE_PAUSE and end - start <= MAX_EXCERPT):
        yield words
        return
    cut = max(breaks, key=lambda place: (round(breaks[place], 2), -abs(words[place].start - (start + end) / 2)))
    yield from _cut(words[:cut])
    yield from _cut(words[cut:])


def _heard_span(excerpt: Excerpt) -> tuple[int, int]:
    """In samples."""
    spare = max(0.0, excerpt.seconds - MAX_HEARD) / 2
    first = max(0, round((excerpt.start + spare) * RATE))
    return first, max(first, round((excerpt.end - spare) * RATE))


def _padded(samples: Floats) -> Floats:
    return np.resize(samples, max(len(samples), round(MIN_HEARD * RATE)))
