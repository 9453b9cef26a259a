"""A transcript as running text, and as subtitles with cues of readable length."""

import re
import textwrap
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from html import escape
from itertools import pairwise, zip_longest

from engines.types.transcription import Notice, Segment, Word

LINE_COLUMNS = 42  # the broadcasters' usual limit; a cue has one or two lines
MAX_CUE_SECONDS = 7.0
MIN_CUE_SECONDS = 1.0  # long enough to be read, unless the next cue comes sooner
FRAME_SECONDS = 0.05  # players skip a cue that is shorter
PAUSE_MARKS = tuple(",;:.?!，、；：。？！")
TURN_MARK = "- "  # opens the first cue of a new speaker

# Scripts that put no spaces between words: Thai, Lao, Tibetan, Burmese, Khmer, kana and Han with their marks.
UNSPACED = re.compile("[\u0e00-\u109f\u1780-\u17ff\u3000-\u30ff\u3400-\u9fff\uff00-\uffef]")
# SubRip has no escapes, and players obey <tags> and {\overrides}, so look-alikes stand in.
_SRT_LOOK_ALIKES = str.maketrans("<>{}", "‹›()")


@dataclass(frozen=True)
class Cue:
    """One subtitle: the lines that are on screen from `start` to `end`."""

    start: float
    end: float
    lines: tuple[str, ...]
    speaker: str | None = None


def plain_text(segments: Sequence[Segment]) -> str:
    """One paragraph for each speaker's turn."""
    parts = [segment.text for segment in segments[:1]]
    for before, segment in pairwise(segments):
        parts.append("\n\n" if segment.new_speaker else space_between(before.text, segment.text))
        parts.append(segment.text)
    return "".join(parts)


def srt(segments: Sequence[Segment], notices: Sequence[Notice] = ()) -> str:
    """SubRip. Each turn opens with its speaker's name. A notice with times is a cue in square brackets."""
    blocks = []
    for number, cue in enumerate(_with_notices(cues(segments, named=True), notices), 1):
        text = "\n".join(cue.lines).translate(_SRT_LOOK_ALIKES)
        blocks.append(f"{number}\n{_timing(cue, ',')}\n{text}\n\n")
    return "".join(blocks)


def vtt(segments: Sequence[Segment], notices: Sequence[Notice] = ()) -> str:
    """WebVTT. Speakers are voice tags. A notice with times is a cue in square brackets, and any other a comment."""
    blocks = ["WEBVTT"]
    blocks += [f"NOTE {_vtt_line(notice.text)}" for notice in notices if notice.start is None]
    for cue in _with_notices(cues(segments), notices):
        voice = f"<v {_vtt_line(cue.speaker)}>" if cue.speaker else ""
        text = "\n".join(map(_vtt_line, cue.lines))
        blocks.append(f"{_timing(cue, '.')}\n{voice}{text}")
    return "\n\n".join(blocks) + "\n\n"


def cues(segments: Sequence[Segment], *, named: bool = False) -> list[Cue]:
    """In order, and never of zero length. Two overlap only where two speakers talk at once.

    A turn opens with a dash, or if `named` with its speaker's name.
    """
    spoken = sorted(_spoken_cues(segments, named), key=lambda cue: cue.start)
    free_from: dict[str | None, float] = {}  # by speaker: the end of their last cue
    timed = []
    for cue, following in zip_longest(spoken, spoken[1:]):
        start = max(cue.start, free_from.get(cue.speaker, 0.0))
        end = max(cue.end, start + MIN_CUE_SECONDS)
        if following and (following.speaker == cue.speaker or following.start >= cue.end):
            end = min(end, following.start)
        end = max(end, start + FRAME_SECONDS)
        free_from[cue.speaker] = end
        timed.append(replace(cue, start=start, end=end))
    return timed


def columns(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text)


def space_between(before: str, after: str) -> str:
    return "" if UNSPACED.match(before[-1:]) and UNSPACED.match(after) else " "


def _spoken_cues(segments: Sequence[Segment], named: bool) -> Iterator[Cue]:
    """Cues that last exactly as long as their words."""
    last_speaker = None
    for segment in segments:
        words = _words(segment)
        if not words:
            continue
        opening = TURN_MARK if segment.new_speaker else ""
        if named and segment.speaker and segment.speaker != last_speaker:
            opening = f"{segment.speaker}: "
        last_speaker = segment.speaker
        words[0] = replace(words[0], text=opening + words[0].text.lstrip())
        for group in _split(words):
            yield Cue(group[0].start, group[-1].end, _lines(group), segment.speaker)


def _with_notices(speech: list[Cue], notices: Sequence[Notice]) -> list[Cue]:
    gaps = []
    for notice in notices:
        if notice.start is not None and notice.end is not None:
            seconds = min(max(notice.end - notice.start, MIN_CUE_SECONDS), MAX_CUE_SECONDS)
            lines = textwrap.wrap(f"[{notice}]", LINE_COLUMNS)
            gaps.append(Cue(notice.start, notice.start + seconds, tuple(lines)))
    return sorted([*speech, *gaps], key=lambda cue: cue.start)


def _words(segment: Segment) -> list[Word]:
    """A back end that gives no words has its segment's time shared out by letters."""
    words = [word for word in segment.words if word.text.strip()]
    if not words:
        pace = (segment.end - segment.start) / max(1, len(segment.text))
        for found in re.finditer(rf"\s*(?:{UNSPACED.pattern}|\S+)", segment.text):
            start = segment.start + pace * found.start()
            end = segment.start + pace * found.end()
            words.append(Word(start, end, found[0], probability=1.0))
    return words


def _split(words: Sequence[Word]) -> Iterator[Sequence[Word]]:
    brief = words[-1].end - words[0].start <= MAX_CUE_SECONDS
    if len(words) == 1 or (brief and max(map(columns, _lines(words))) <= LINE_COLUMNS):
        yield words
    else:
        cut = _best_cut(words, bonus=0.25)
        yield from _split(words[:cut])
        yield from _split(words[cut:])


def _lines(words: Sequence[Word]) -> tuple[str, ...]:
    if len(words) == 1 or columns(_joined(words)) <= LINE_COLUMNS:
        return (_joined(words),)
    cut = _best_cut(words, bonus=0.05)
    return _joined(words[:cut]), _joined(words[cut:])


def _best_cut(words: Sequence[Word], bonus: float) -> int:
    """Near the middle. A cut after punctuation may lie further from it, by `bonus` of the whole length."""
    total = sum(columns(word.text) for word in words)
    before = 0
    costs = []
    for word in words[:-1]:
        before += columns(word.text)
        distance = abs(before / total - 0.5)
        costs.append(distance - bonus if word.text.endswith(PAUSE_MARKS) else distance)
    return 1 + costs.index(min(costs))


def _joined(words: Sequence[Word]) -> str:
    return " ".join("".join(word.text for word in words).split())


def _vtt_line(text: str) -> str:
    return escape(" ".join(text.split()), quote=False)


def _timing(cue: Cue, point: str) -> str:
    def stamp(time: float) -> str:
        seconds, milliseconds = divmod(round(time * 1000), 1000)
        return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{point}{milliseconds:03}"

    return f"{stamp(cue.start)} --> {stamp(cue.end)}"
