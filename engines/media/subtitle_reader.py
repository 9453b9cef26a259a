"""SubRip and WebVTT files as segments."""

import re
from dataclasses import replace
from html import unescape
from itertools import pairwise

import webvtt
from webvtt.errors import MalformedCaptionError, MalformedFileError

from engines.media.subtitles import TURN_MARK, space_between
from engines.types.errors import BadInput
from engines.types.transcription import Notice, Segment

_OVERRIDE = re.compile(r"\{\\[^{}]*\}")  # such as {\an8}, which places a cue at the top
_LESS_THAN = re.compile(r"<(?!/?\w)")  # the sign, as opposed to the start of a tag
_FALSE_REFERENCE = re.compile(r"&(?=#\d{8})")  # no character has so high a number, and `unescape` raises on a long one
_NAMED = re.compile(r"([^\W\d][^:]{0,39}): (.+)")


def parse_subtitles(text: str) -> tuple[list[Segment], list[Notice]]:
    """A segment for each cue, without its styling, and a notice if any cue was left out."""
    text = _FALSE_REFERENCE.sub("&amp;", text)
    lines = [_LESS_THAN.sub("&lt;", line.strip()) for line in text.strip().split("\n")]
    kind = "vtt" if lines[0].startswith("WEBVTT") else "srt"
    try:
        captions = webvtt.from_buffer(lines if kind == "vtt" else _numbered(lines), format=kind).captions
    except (MalformedCaptionError, MalformedFileError) as error:
        raise BadInput(f"The file is not SRT or WebVTT subtitles: {str(error)[:100]}.") from None
    segments = [segment for segment in map(_segment, captions) if segment.text]
    segments.sort(key=lambda segment: segment.start)
    cue_count = sum("-->" in line for line in lines)
    notices = []
    if cue_count > len(segments):
        left_out = cue_count - len(segments)
        notices.append(Notice(f"Left out {left_out} of {cue_count} cues, for having no text or no readable times."))
    return (_with_names(segments) if kind == "srt" else segments), notices


def _numbered(lines: list[str]) -> list[str]:
    """Players take SubRip cues that have no number, and the parser does not."""
    numbered = []
    for before, line in pairwise(["", *lines]):
        if "-->" in line and not before:
            numbered.append("1")
        numbered.append(line)
    return numbered


def _segment(caption: webvtt.Caption) -> Segment:
    text = ""
    for line in unescape(_OVERRIDE.sub("", caption.text)).splitlines():
        text += space_between(text, line) + line
    text = " ".join(text.split())
    start = caption.start_time.in_milliseconds() / 1000
    end = caption.end_time.in_milliseconds() / 1000
    return Segment(
        start,
        max(start, end),
        text.removeprefix(TURN_MARK),
        new_speaker=text.startswith(TURN_MARK),
        speaker=unescape(caption.voice) if caption.voice else None,
    )


def _with_names(segments: list[Segment]) -> list[Segment]:
    """SubRip has no field for speakers. "Name: " is taken for one if the file opens so, and two names occur."""
    matches = [_NAMED.fullmatch(segment.text) for segment in segments]
    names = {match[1] for match in matches if match}
    if len(names) < 2 or not matches[0]:
        return segments
    named: list[Segment] = []
    for segment, match in zip(segments, matches, strict=True):
        if match:
            named.append(replace(segment, speaker=match[1], text=match[2], new_speaker=bool(named)))
        else:
            speaker = None if segment.new_speaker else named[-1].speaker
            named.append(replace(segment, speaker=speaker))
    return named
