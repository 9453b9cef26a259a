"""A transcript as running text, and as subtitles with cues of readable length."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape
from itertools import pairwise

from engines.types.transcription import Segment, Word

LINE_COLUMNS = 42  # the broadcasters' usual limit; a cue has one or two lines
MAX_CUE_SECONDS, MIN_CUE_SECONDS = 7.0, 1.0
PAUSE_MARKS = tuple(",;:.?!，、；：。？！")

# Scripts that put no spaces between words: Thai, Lao, Tibetan, Burmese, Khmer, kana and Han with their marks.
UNSPACED = re.compile("[\u0e00-\u109f\u1780-\u17ff\u3000-\u30ff\u3400-\u9fff\uff00-\uffef]")


@dataclass(frozen=True)
class Cue:
    start: float
    end: float
    lines: tuple[str, ...]


def plain_text(segments: Sequence[Segment]) -> str:
    """One paragraph for each speaker's turn."""
    parts = [segment.text for segment in segments[:1]]
    for before, segment in pairwise(segments):
        unspaced = UNSPACED.match(before.text[-1:]) and UNSPACED.match(segment.text)
        parts += ["\n\n" if segment.new_speaker else "" if unspaced else " ", segment.text]
    return "".join(parts)


def srt(segments: Sequence[Segment]) -> str:
    # SubRip has no escapes, and players obey <tags> and {\overrides}, so look-alikes stand in.
    harmless = str.maketrans("<>{}", "‹›()")
    return "".join(
        f"{number}\n{_span(cue, ',')}\n" + "\n".join(cue.lines).translate(harmless) + "\n\n"
        for number, cue in enumerate(cues(segments), 1)
    )


def vtt(segments: Sequence[Segment]) -> str:
    blocks = (f"{_span(cue, '.')}\n" + escape("\n".join(cue.lines), quote=False) + "\n\n" for cue in cues(segments))
    return "WEBVTT\n\n" + "".join(blocks)


def cues(segments: Sequence[Segment]) -> list[Cue]:
    """In order, never overlapping and never of zero length."""
    groups = [group for segment in segments for group in _split(_words(segment))]
    made: list[Cue] = []
    for group, following in zip(groups, [*groups[1:], None], strict=False):
        start = max(group[0].start, made[-1].end if made else 0.0)
        end = max(group[-1].end, start + MIN_CUE_SECONDS)  # a brief one stays long enough to be read
        end = min(end, following[0].start) if following else end
        made.append(Cue(start, max(end, start + 0.05), _lines(group)))
    return made


def columns(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text)


def _words(segment: Segment) -> list[Word]:
    """A back end that gives no words has its segment's time shared out by letters."""
    words = [word for word in segment.words if word.text.strip()]
    if not words:
        pace = (segment.end - segment.start) / max(1, len(segment.text))
        for found in re.finditer(rf"\s*(?:{UNSPACED.pattern}|\S+)", segment.text):
            start, end = (segment.start + pace * offset for offset in found.span())
            words.append(Word(start, end, found[0], 1.0))
    if words and segment.new_speaker:
        words[0] = Word(words[0].start, words[0].end, "- " + words[0].text.lstrip(), words[0].probability)
    return words


def _split(words: Sequence[Word]) -> Iterator[Sequence[Word]]:
    if not words:
        return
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
    total, before, costs = sum(columns(word.text) for word in words), 0, []
    for word in words[:-1]:
        before += columns(word.text)
        costs.append(abs(before / total - 0.5) - bonus * word.text.endswith(PAUSE_MARKS))
    return 1 + costs.index(min(costs))


def _joined(words: Sequence[Word]) -> str:
    return " ".join("".join(word.text for word in words).split())


def _span(cue: Cue, point: str) -> str:
    def stamp(time: float) -> str:
        seconds, milliseconds = divmod(round(time * 1000), 1000)
        return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{point}{milliseconds:03}"

    return f"{stamp(cue.start)} --> {stamp(cue.end)}"
