"""A transcript as running text, and as subtitles with cues of readable length."""

import heapq
import math
import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from html import escape
from itertools import groupby, pairwise

from engines.media.spacing import columns, single_spaced, space_between
from engines.media.word_times import timed_words
from engines.types.transcription import Notice, Segment, Word, with_inaudible

LINE_COLUMNS = 42  # the broadcasters' usual limit; a cue has one or two lines
MAX_CUE_SECONDS = 7.0
MIN_CUE_SECONDS = 1.0  # long enough to be read, unless the next cue comes sooner
FRAME_SECONDS = 0.05  # players skip a cue that is shorter
SLIGHT_OVERLAP = 0.1  # of a cue's time; it gives up this much rather than share the screen with the next
PAUSE_MARKS = tuple(",;:.?!，、；：。？！")
TURN_MARK = "- "  # opens the first cue of a new speaker

_LABEL = re.compile(r"([^\W\d][^:]{0,39}): ")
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


def named_text(segments: Sequence[Segment]) -> str:
    """`plain_text`, with its speaker's name before each turn."""
    turns = ((speaker, plain_text(list(turn))) for speaker, turn in groupby(segments, lambda each: each.speaker))
    return "\n\n".join(f"{speaker}: {text}" if speaker else text for speaker, text in turns)


def srt(segments: Sequence[Segment], notices: Sequence[Notice] = ()) -> str:
    """SubRip. Each turn opens with its speaker's name. Speech that a notice says was lost is an [inaudible] cue."""
    blocks = []
    for number, cue in enumerate(cues(with_inaudible(segments, notices), named=True), 1):
        text = "\n".join(cue.lines).translate(_SRT_LOOK_ALIKES)
        blocks.append(f"{number}\n{_timing(cue, ',')}\n{text}\n\n")
    return "".join(blocks)


def vtt(segments: Sequence[Segment], notices: Sequence[Notice] = ()) -> str:
    """WebVTT. Speakers are voice tags. Lost speech is as in `srt`, and each notice is a comment, which players hide."""
    blocks = ["WEBVTT", *(f"NOTE {_vtt_line(str(notice))}" for notice in notices)]
    for cue in cues(with_inaudible(segments, notices)):
        voice = f"<v {_vtt_line(cue.speaker)}>" if cue.speaker else ""
        text = "\n".join(map(_vtt_line, cue.lines))
        blocks.append(f"{_timing(cue, '.')}\n{voice}{text}")
    return "\n\n".join(blocks) + "\n\n"


def cues(segments: Sequence[Segment], *, named: bool = False) -> list[Cue]:
    """In order, and never of zero length. Two overlap only where their words do.

    A turn opens with a dash, or if `named` with its speaker's name.
    """
    spoken = list(_spoken_cues(segments, named))
    starts = [*(cue.start for cue in spoken), math.inf]
    timed = []
    for cue in spoken:
        earliest_end = cue.start + max(FRAME_SECONDS, (1 - SLIGHT_OVERLAP) * (cue.end - cue.start))
        next_start = starts[bisect_left(starts, earliest_end)]
        timed.append(replace(cue, end=min(max(cue.end, cue.start + MIN_CUE_SECONDS), next_start)))
    return timed


def label_of(text: str) -> str | None:
    """What stands before a colon at the start of a cue, if it could be a name: "Ann van Dijk", not "My point is"."""
    found = _LABEL.match(text)
    if not found:
        return None
    words = found[1].split()
    return found[1] if len(words) <= 2 or (len(words) <= 5 and is_capitalised(found[1])) else None


def is_capitalised(label: str) -> bool:
    """Whether its first and last words start as a name's do. Scripts without capitals pass."""
    words = label.split()
    return not words[0][0].islower() and not words[-1][0].islower()


def _spoken_cues(segments: Sequence[Segment], named: bool) -> Iterator[Cue]:
    """Cues that last exactly as long as their words.

    They are cut in the order in which they are shown, so that a speaker who was interrupted is named again.
    """
    words_of = [timed_words(segment) for segment in segments]
    # A run of one segment's words: its start, the segment's number, and the run's bounds among those words.
    runs = [(words[0].start, number, 0, len(words)) for number, words in enumerate(words_of) if words]
    heapq.heapify(runs)
    has_names = named and any(segment.speaker for segment in segments)
    last_speaker = segments[runs[0][1]].speaker if runs and not named else None
    while runs:
        start, number, first, stop = heapq.heappop(runs)
        segment = segments[number]
        words = list(words_of[number][first:stop])
        is_turn = segment.speaker != last_speaker or (first == 0 and segment.new_speaker and not segment.speaker)
        # Words such as "Note: " would be read as a name, unless the true one comes first.
        if is_turn or (has_names and label_of(_joined(words))):
            opening = f"{segment.speaker}: " if named and segment.speaker else TURN_MARK
            words[0] = replace(words[0], text=opening + words[0].text.lstrip())
        if _fit_one_cue(words):
            last_speaker = segment.speaker
            yield Cue(start, words[-1].end, _lines(words), segment.speaker)
        else:
            cut = _best_cut(words, bonus=0.25)
            heapq.heappush(runs, (start, number, first, first + cut))
            heapq.heappush(runs, (max(start, words[cut].start), number, first + cut, stop))


def _fit_one_cue(words: Sequence[Word]) -> bool:
    brief = words[-1].end - words[0].start <= MAX_CUE_SECONDS
    return len(words) == 1 or (brief and max(map(columns, _lines(words))) <= LINE_COLUMNS)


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
    return single_spaced("".join(word.text for word in words))


def _vtt_line(text: str) -> str:
    return escape(single_spaced(text), quote=False)


def _timing(cue: Cue, point: str) -> str:
    def stamp(time: float) -> str:
        seconds, milliseconds = divmod(round(time * 1000), 1000)
        return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{point}{milliseconds:03}"

    return f"{stamp(cue.start)} --> {stamp(cue.end)}"
