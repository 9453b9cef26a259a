"""SubRip and WebVTT files as segments. Like a player, it goes by the lines of times and forgives the rest."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from html import unescape
from itertools import pairwise

from engines.media.spacing import single_spaced, space_between
from engines.media.subtitles import FRAME_SECONDS, TURN_MARK, is_capitalised, label_of
from engines.media.word_times import Interval, spread
from engines.types.errors import BadInput
from engines.types.transcription import INAUDIBLE, Notice, Segment, with_turns

_TIME = r"(?:(\d{1,3}):)?(\d{1,2}):(\d{1,2})(?:[.,:](\d{1,6}))?"
_TIMES = re.compile(rf"{_TIME}\s*-+ ?>\s*{_TIME}(?![\d:])")
_BROKEN_TIMES = re.compile(r"-?\d+:\d.*-->")
_NOT_A_CUE = re.compile(r"(NOTE|STYLE|REGION)(\s|$)")  # opens a block of WebVTT
_VOICE = re.compile(r"<v(?:\.[^\s<>]*)?\s([^<>]*)>")
# Tags, the times of single words, and overrides such as {\an8}, which places a cue at the top.
_STYLING = re.compile(r"</?(?:[biusc]|v|font|span|lang|ruby|rt)(?:[\s.][^<>]*)?>|<[\d:.]{9,13}>|\{\\[^{}]*\}", re.I)
_LINE_BREAK = re.compile(r"<br ?/?>|\\N", re.IGNORECASE)
_FALSE_REFERENCE = re.compile(r"&(?=#\d{8})")  # no character has so high a number, and `unescape` raises on a long one


@dataclass(frozen=True)
class _Block:
    """A cue as the file has it, with its tags."""

    interval: Interval
    lines: list[str]


def parse_subtitles(text: str) -> tuple[list[Segment], list[Notice]]:
    """A segment for each voice of each cue, without its styling, and a notice if any cue was left out."""
    lines = re.split(r"\r*\n|\r", text.strip()) if "\n" in text else text.strip().split("\r")
    is_vtt = lines[0].startswith("WEBVTT")
    places = [place for place, line in enumerate(lines) if _is_times(line.strip())]
    if not places and not is_vtt:
        raise BadInput("The file is not SRT or WebVTT subtitles: it has no line of times.")

    blocks = []
    for place, next_place in pairwise([*places, len(lines)]):
        body = lines[place + 1 : next_place]
        if next_place < len(lines):
            body = _without_next_name(body, is_vtt)
        if interval := _interval(lines[place].strip()):
            blocks.append(_Block(interval, _spoken_lines(body, is_vtt)))
    notices = []
    if left_out := len(places) - len(blocks):
        notices.append(Notice(f"Left out {left_out} of {len(places)} cues, for having no readable times."))

    blocks.sort(key=lambda block: block.interval.start)
    segments = [segment for block in _unrolled(blocks) for segment in _segments(block)]
    segments.sort(key=lambda segment: segment.start)
    has_voices = any(segment.speaker for segment in segments)
    return with_turns(segments if has_voices else _with_names(segments)), notices


def _is_times(line: str) -> bool:
    return bool(_TIMES.match(line) or _BROKEN_TIMES.match(line))


def _interval(line: str) -> Interval | None:
    found = _TIMES.match(line)
    if not found:
        return None
    start, end = _seconds(*found.groups()[:4]), _seconds(*found.groups()[4:])
    return Interval(start, max(start, end))


def _seconds(hours: str | None, minutes: str, seconds: str, fraction: str | None) -> float:
    return round(3600 * int(hours or 0) + 60 * int(minutes) + float(f"{seconds}.{fraction or 0}"), 3)


def _without_next_name(body: list[str], is_vtt: bool) -> list[str]:
    """The next cue's number or name comes before its times, and so at the end of these lines."""
    filled = [place for place, line in enumerate(body) if line.strip()]
    if not filled:
        return []
    last = filled[-1]
    name = body[last].strip().removeprefix("\ufeff")  # files that were joined have the mark in the middle
    touches_times = last == len(body) - 1
    stands_apart = last > 0 and not body[last - 1].strip()
    is_name = (touches_times or stands_apart) if name.isdigit() else (is_vtt and touches_times and stands_apart)
    return body[:last] if is_name else body


def _spoken_lines(body: Sequence[str], is_vtt: bool) -> list[str]:
    """A stray blank line does not end a cue."""
    paragraphs = "\n".join(body).split("\n\n")
    spoken = [paragraphs[0], *(each for each in paragraphs[1:] if not (is_vtt and _NOT_A_CUE.match(each.lstrip())))]
    lines = _LINE_BREAK.sub("\n", "\n".join(spoken)).split("\n")
    return [line for line in lines if _plain(line) or _VOICE.search(line)]


def _unrolled(blocks: Sequence[_Block]) -> Sequence[_Block]:
    """Rolling captions show each line again above the next one. A line that is merely said twice is kept."""
    repeats = [_repeated_lines(before, block) for before, block in pairwise(blocks)]
    if sum(map(bool, repeats)) < max(2, len(repeats) / 2):
        return blocks
    return [replace(block, lines=block.lines[count:]) for block, count in zip(blocks, [0, *repeats], strict=True)]


def _repeated_lines(before: _Block, block: _Block) -> int:
    """How many of a cue's first lines were the last of the cue before it."""
    if block.interval.start > before.interval.end + FRAME_SECONDS:
        return 0
    shown, lines = [_plain(line) for line in before.lines[-4:]], [_plain(line) for line in block.lines[:5]]
    only_scrolls = block.interval.end - block.interval.start < FRAME_SECONDS  # too brief to bring a line of its own
    most = len(lines) if only_scrolls else len(lines) - 1
    return next((count for count in range(most, 0, -1) if shown[-count:] == lines[:count]), 0)


def _segments(block: _Block) -> Iterator[Segment]:
    """Several voices share the cue's time by their letters."""
    unvoiced, *voiced = _VOICE.split("\n".join(block.lines))
    parts = [("", unvoiced), *zip(voiced[::2], voiced[1::2], strict=True)]
    spoken = [(_plain(voice), text) for voice, tagged in parts if (text := _plain(tagged))]
    for (voice, text), share in zip(spoken, spread([text for _, text in spoken], block.interval), strict=True):
        is_turn = text.startswith(TURN_MARK)
        start, end = round(share.start, 3), round(share.end, 3)
        yield Segment(start, end, text.removeprefix(TURN_MARK), new_speaker=is_turn, speaker=voice or None)


def _plain(tagged: str) -> str:
    """One line of text, without tags or character references."""
    text = unescape(_FALSE_REFERENCE.sub("&amp;", _STYLING.sub("", tagged)))
    lines = [line for line in map(single_spaced, text.splitlines()) if line]
    return "".join(space_between(before, line) + line for before, line in pairwise(["", *lines])).strip()


def _with_names(segments: list[Segment]) -> list[Segment]:
    """Where no cue has a voice tag, "Name: " is taken for one if the file opens so and two names occur."""
    labels = [None if segment.new_speaker else label_of(segment.text) for segment in segments]
    spoken = (label for label, segment in zip(labels, segments, strict=True) if segment.text != INAUDIBLE)
    opening = next(spoken, None)
    if not opening:
        return segments
    # "Remember this: " is no name among capitalised ones, unless it keeps coming back.
    counts = Counter(filter(None, labels))
    names = {label for label in counts if is_capitalised(label) or not is_capitalised(opening) or counts[label] > 1}
    if len(names) < 2:
        return segments
    named = []
    speaker = None
    for segment, label in zip(segments, labels, strict=True):
        if label in names:
            speaker = label
        elif segment.new_speaker:
            speaker = None
        text = segment.text.removeprefix(f"{label}: ") if label in names else segment.text
        named.append(replace(segment, speaker=speaker, text=text))
    return named
