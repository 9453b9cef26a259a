"""Times for words that no model has timed: those of a subtitle, and those that were typed."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from typing import NamedTuple

from engines.media.spacing import columns, split_words
from engines.types.transcription import Segment, Word

# Letters a second, without spaces. A wide letter counts as two.
SPEAKING_PACE = 13.0
READING_PACE = 20.0
FASTEST_PACE = 35.0  # where there is no room for more

MAX_COMPARED_WORDS = 100  # past this, a changed passage counts as all new, since comparing takes its square


class Interval(NamedTuple):
    """A stretch of the recording."""

    start: float
    end: float


def letters(text: str) -> int:
    return columns("".join(text.split()))


def timed_words(segment: Segment) -> list[Word]:
    """Its own words, or where it has none, its text spread over its time."""
    own = [word for word in segment.words if word.text.strip()]
    return own or spread(split_words(f" {segment.text}"), Interval(segment.start, segment.end))


def spread(texts: Sequence[str], interval: Interval, probability: float = 1.0) -> list[Word]:
    """Words that share an interval by their letters."""
    total = sum(map(letters, texts))
    words = []
    start, done = interval.start, 0
    for text in texts:
        done += letters(text)
        end = interval.end - (interval.end - interval.start) * (1 - done / total)
        words.append(Word(start, end, text, probability))
        start = end
    return words


def needs_times(segment: Segment) -> bool:
    """Whether its text has changed since its words were timed, or it has a typed word that takes no time."""
    spelling = "".join(word.text for word in segment.words).strip()
    return spelling != segment.text or any(word.probability == 1 and word.end <= word.start for word in segment.words)


def retimed(segment: Segment, room: Interval, duration: float = math.inf) -> Segment:
    """A segment whose text was changed, with words that spell it and can each be read.

    Unchanged words keep their times where they can. `room` is the time that its neighbours leave it.
    """
    room = Interval(min(room.start, segment.start), max(room.end, segment.end))
    old = [
        part for word in segment.words for part in spread(split_words(word.text), _interval([word]), word.probability)
    ]
    texts = split_words(f" {segment.text}")
    words = _aligned(old, texts, room) if old else timed_words(replace(segment, words=()))

    interval = _interval(words)
    added = letters(segment.text) - sum(letters(word.text) for word in old)
    if interval.end == interval.start:  # a line that was just added
        interval = _widened(interval, letters(segment.text) / SPEAKING_PACE, room)
        words = spread(texts, interval)
    elif old and len(words) > len(old):
        wanted = min(letters(segment.text) / READING_PACE, interval.end - interval.start + added / SPEAKING_PACE)
        interval = _widened(interval, wanted, room)
    # If even the room is too short, the line overlaps the next one rather than flash by.
    shortest = letters(segment.text) / FASTEST_PACE
    for bounds in (room, Interval(0, duration), Interval(0, math.inf)):
        interval = _widened(interval, shortest, bounds)
    return _with_words(segment, _readable(words, interval))


def stretched(segment: Segment, interval: Interval) -> Segment:
    """The segment at other times. Its words keep their proportions, as far as each can still be read."""
    words = timed_words(segment)
    if not words:
        return replace(segment, start=interval.start, end=interval.end)
    old = _interval(words)
    scale = (interval.end - interval.start) / (old.end - old.start) if old.end > old.start else 0.0

    def moved(time: float) -> float:
        return interval.start + (time - old.start) * scale

    words = [replace(word, start=moved(word.start), end=moved(word.end)) for word in words]
    return _with_words(segment, _readable(words, interval))


def _aligned(old: Sequence[Word], texts: Sequence[str], room: Interval) -> list[Word]:
    """New words take the time of those that they replace. More words at either end reach into the room."""
    words: list[Word] = []
    for first, stop, new in _differences([word.text.strip() for word in old], texts):
        replaced = old[first:stop]
        if len(new) == len(replaced):
            words += [_respelt(word, text) for word, text in zip(replaced, new, strict=True)]
            continue
        interval = _interval(replaced) if replaced else _pause_before(old, first)
        if len(new) > len(replaced):
            reach = Interval(
                room.start if first == 0 else interval.start, room.end if stop == len(old) else interval.end
            )
            interval = _widened(interval, letters("".join(new)) / SPEAKING_PACE, reach)
        words += spread(new, interval)
    return words


def _pause_before(words: Sequence[Word], place: int) -> Interval:
    start = words[place - 1].end if place else words[0].start
    return Interval(start, max(start, words[place].start) if place < len(words) else start)


def _differences(old: Sequence[str], texts: Sequence[str]) -> Iterator[tuple[int, int, Sequence[str]]]:
    """Each run of the old words, as its bounds, with the texts that now stand in its place."""
    new = [text.strip() for text in texts]
    head = _shared_start(old, new)
    tail = _shared_start(old[head:][::-1], new[head:][::-1])
    old_tail, new_tail = len(old) - tail, len(new) - tail
    yield 0, head, texts[:head]
    if max(old_tail, new_tail) - head > MAX_COMPARED_WORDS:
        yield head, old_tail, texts[head:new_tail]
    else:
        matcher = SequenceMatcher(None, old[head:old_tail], new[head:new_tail], autojunk=False)
        for _, first, stop, new_first, new_stop in matcher.get_opcodes():
            yield head + first, head + stop, texts[head + new_first : head + new_stop]
    yield old_tail, len(old), texts[new_tail:]


def _shared_start(first: Sequence[str], second: Sequence[str]) -> int:
    differing = (place for place, pair in enumerate(zip(first, second, strict=False)) if pair[0] != pair[1])
    return next(differing, min(len(first), len(second)))


def _respelt(word: Word, text: str) -> Word:
    return replace(word, text=text, probability=word.probability if word.text.strip() == text.strip() else 1.0)


def _readable(words: Sequence[Word], interval: Interval) -> list[Word]:
    """The words filling `interval`, in order. One that is too brief takes time from its neighbours."""
    pace = max(READING_PACE, sum(letters(word.text) for word in words) / (interval.end - interval.start))
    least = [_least_seconds(word, pace) for word in words]
    pushed = []
    earliest = interval.start
    for word, seconds in zip(words, least, strict=True):
        start = max(word.start, earliest)
        earliest = max(word.end, start + seconds)
        pushed.append(replace(word, start=start, end=earliest))
    pulled = []
    latest = interval.end
    for word, seconds in zip(reversed(pushed), reversed(least), strict=True):
        end = min(word.end, latest)
        latest = min(word.start, end - seconds)
        pulled.append(replace(word, start=latest, end=end))
    pulled[0] = replace(pulled[0], end=interval.end)
    pulled[-1] = replace(pulled[-1], start=interval.start)
    return pulled[::-1]


def _widened(interval: Interval, seconds: float, bounds: Interval) -> Interval:
    """At least this long, if the bounds allow it: later first, and then earlier."""
    end = max(interval.end, min(interval.start + seconds, bounds.end))
    return Interval(min(interval.start, max(end - seconds, bounds.start)), end)


def _least_seconds(word: Word, pace: float) -> float:
    """A word that is brisk but can be read is not slowed down, so that a correction leaves the others in place."""
    own = word.end - word.start
    at_pace = letters(word.text) / pace
    return min(own, at_pace) if own >= letters(word.text) / FASTEST_PACE else at_pace


def _interval(words: Sequence[Word]) -> Interval:
    return Interval(words[0].start, max(words[0].start, words[-1].end))


def _with_words(segment: Segment, words: Sequence[Word]) -> Segment:
    rounded = tuple(replace(word, start=round(max(0, word.start), 3), end=round(word.end, 3)) for word in words)
    tokens = segment.tokens if [word.text for word in words] == [word.text for word in segment.words] else ()
    return replace(segment, start=rounded[0].start, end=rounded[-1].end, words=rounded, tokens=tokens)
