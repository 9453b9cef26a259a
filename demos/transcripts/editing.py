"""The edits that decide when words are said: the server's end of assets/js/speech/editor.js.

The page sends a few neighbouring lines. It is told, for each, the lines that replace it, or None to keep it.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from pydantic import BaseModel

from demos.transcripts.records import SavedSegment, Text
from engines import BadInput, Segment
from engines.internal import (
    FASTEST_PACE,
    Interval,
    clock,
    letters,
    needs_times,
    retimed,
    space_between,
    split_words,
    stretched,
    with_turns,
)

_TIME = re.compile(r"(\d{1,2}:){0,2}\d{1,5}([.,]\d*)?")
END_SLACK = 0.05  # seconds; the page shows times rounded, and decoders differ on where a recording ends

Replacements = list[list[SavedSegment] | None]


class Change(BaseModel):
    """What is to be done to one line."""

    kind: Literal["start", "end", "split", "merge"]
    value: Text = ""  # a time as it was typed, or for a split the line's text before the cursor


def retime(lines: Sequence[SavedSegment], duration: float | None) -> Replacements:
    """Give words to the lines whose text was typed. One that was emptied goes."""
    segments = [line.segment() for line in lines]
    replacements: Replacements = []
    for index, segment in enumerate(segments):
        segments[index] = _timed(segments, index, duration)
        if segment.words and not segment.text:
            replacements.append([])
        else:
            replacements.append(None if segments[index] is segment else [SavedSegment.of(segments[index])])
    return replacements


def edit(lines: Sequence[SavedSegment], index: int, change: Change, duration: float | None) -> Replacements:
    """Change the line at `index`. `duration` is the recording's, if that is known."""
    if not 0 <= index < len(lines) - (change.kind == "merge"):
        raise BadInput("There is no such line.")
    segments = [line.segment() for line in lines]
    segment = segments[index] = _timed(segments, index, duration)
    replacements: Replacements = [None] * len(lines)
    match change.kind:
        case "start":
            made = [_starting(segment, parse_time(change.value), duration or math.inf)]
        case "end":
            made = [_between(segment, Interval(segment.start, parse_time(change.value)), duration or math.inf)]
        case "split":
            made = _split(segment, len(change.value))
        case "merge":
            made = [_merged(segment, _timed(segments, index + 1, duration), duration or math.inf)]
            replacements[index + 1] = []
    replacements[index] = [SavedSegment.of(each) for each in made]
    return replacements


def all_timed(segments: Sequence[Segment]) -> list[Segment]:
    """The lines as they are written to a file, which may be before the page has had them retimed."""
    timed = [segment for segment in segments if segment.text]
    for index, segment in enumerate(timed):
        if segment.words or segment.start == segment.end:  # a subtitle needs no words
            timed[index] = _timed(timed, index, None)
    return with_turns(timed)


def parse_time(text: str) -> float:
    """The seconds in 65.25, 1:05.25 or 00:01:05,250."""
    if not _TIME.fullmatch(text.strip()):
        raise BadInput(f'"{text[:40]}" is not a time. Write it like 1:05.25.')
    seconds = 0.0
    for part in text.replace(",", ".").split(":"):
        seconds = 60 * seconds + float(part)
    return seconds


def _timed(segments: Sequence[Segment], index: int, duration: float | None) -> Segment:
    segment = segments[index]
    if not segment.text or not needs_times(segment):
        return segment
    last = duration or math.inf
    earliest = segments[index - 1].end if index else 0
    latest = segments[index + 1].start if index + 1 < len(segments) else last
    if segment.start == segment.end < earliest:  # it was added after a line that has grown since
        segment = replace(segment, start=earliest, end=earliest)
    return retimed(segment, Interval(earliest, latest), last)


def _starting(segment: Segment, start: float, duration: float) -> Segment:
    """A start that leaves no time to read the line moves all of it, or it could never be moved far in two steps."""
    shortest = letters(segment.text) / FASTEST_PACE
    if start > duration:
        raise _past_the_end(duration)
    if not segment.text:
        return replace(segment, start=start, end=max(start, segment.end))
    if segment.end - start >= shortest:
        return stretched(segment, Interval(start, segment.end))
    end = min(start + max(segment.end - segment.start, shortest), duration)
    return _between(segment, Interval(start, end), duration)


def _between(segment: Segment, interval: Interval, duration: float) -> Segment:
    shortest = letters(segment.text) / FASTEST_PACE
    if interval.end > max(duration + END_SLACK, segment.end):
        raise _past_the_end(duration)
    if interval.end <= interval.start:
        raise BadInput("A line must end after it starts.")
    if interval.end - interval.start < shortest - 0.001:
        raise BadInput(f"This line needs at least {math.ceil(10 * shortest) / 10} s to be read.")
    return stretched(segment, interval)


def _past_the_end(duration: float) -> BadInput:
    return BadInput(f"The recording ends at {clock(duration)}.{int(duration % 1 * 100):02}.")


def _split(segment: Segment, offset: int) -> list[Segment]:
    head, tail = segment.text[:offset].strip(), segment.text[offset:].strip()
    if not head or not tail:
        raise BadInput("Click in the line where it should be split, and then press Split.")
    parted = retimed(replace(segment, text=f"{head} {tail}"), Interval(segment.start, segment.end))
    count = len(split_words(head))
    first, second = parted.with_words(parted.words[:count]), parted.with_words(parted.words[count:])
    return [first, replace(second, new_speaker=False)]


def _merged(first: Segment, second: Segment, duration: float) -> Segment:
    if not first.text or not second.text:
        return first if first.text else second
    space = space_between(first.text, second.text)
    merged = replace(first, text=first.text + space + second.text, end=max(first.end, second.end), tokens=())
    if second.start < first.end:  # they were said at once, so their times say nothing of the order of the text
        return retimed(replace(merged, words=()), Interval(merged.start, merged.end), duration)
    opening = replace(second.words[0], text=space + second.words[0].text.lstrip())
    return replace(merged, words=(*first.words, opening, *second.words[1:]))
