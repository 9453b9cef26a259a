"""A transcript from a file that was exported, or from the page that holds it."""

import json
from collections import deque
from dataclasses import replace

from pydantic import Field, ValidationError

from demos.transcripts.editing import all_timed
from demos.transcripts.records import VERSION, Many, SavedSegment, SavedTranscript, SavedWord, Text
from engines import BadInput, Language, Limits, Notice, Segment, Transcribed, Transcript, Word
from engines.internal import LANGUAGES, decode_text, parse_json, parse_subtitles

LANGUAGE_CODES = {name.lower(): code for code, name in LANGUAGES.items()}


class _JsonFile(SavedTranscript):
    words: Many[SavedWord] = Field([])  # of all segments, without their spaces
    notice: Text = ""  # the first release wrote only this


def parse_file(data: bytes, limits: Limits) -> tuple[Transcript, bool]:
    """The transcript in a JSON, SRT or WebVTT file, and whether it is a translation."""
    encoding = json.detect_encoding(data)
    if data[:1000].decode(encoding, "ignore").lstrip().startswith(("{", "[")):
        try:
            return from_json(parse_json(data.decode(encoding), limits, "The transcript"))
        except UnicodeDecodeError:
            raise BadInput("The transcript is not valid JSON: it must be saved as UTF-8.") from None
    text = decode_text(data)
    limits.check("text_chars", len(text), "The subtitles have {} characters")
    segments, notices = parse_subtitles(text)
    return Transcript(segments, notices=notices), False


def from_json(value: object) -> tuple[Transcript, bool]:
    """The transcript in parsed verbose_json or diarized_json, and whether it is a translation."""
    if not isinstance(value, dict) or "segments" not in value:
        raise BadInput("The JSON is not a transcript: it has no segments.")
    version = value.get("version")
    if isinstance(version, int) and version > VERSION:
        raise BadInput(f"The transcript has version {version}, from a newer Quartet. This one reads up to {VERSION}.")
    try:
        stored = _JsonFile.model_validate(value)
    except ValidationError as error:
        fault = error.errors()[0]
        raise BadInput(f"The transcript's {'.'.join(map(str, fault['loc']))} is wrong: {fault['msg']}.") from None

    words = deque(stored.words)
    transcript = Transcript(all_timed([_segment(segment, words) for segment in stored.segments]))
    if code := LANGUAGE_CODES.get(stored.language.lower()):
        transcript.language = Language(code, stored.language_probability)
    transcript.notices = [Notice(notice.text, notice.start, notice.end) for notice in stored.notices]
    if stored.notice and not stored.notices:
        transcript.notices = [Notice(stored.notice)]
    if stored.duration is not None:
        transcript.finished = Transcribed(stored.duration).with_notices(*transcript.notices)
    return transcript, stored.task == "translate"


def _segment(stored: SavedSegment, remaining: deque[SavedWord]) -> Segment:
    segment = stored.segment()
    spelt = _take_words(segment, deque(stored.words) or remaining)
    return replace(segment, words=spelt or segment.words)


def _take_words(segment: Segment, words: deque[SavedWord]) -> tuple[Word, ...]:
    """Take a segment's words off the front, and give each the space that it has in the text.

    Subtitles are made of the words, so none are given unless they spell the text, which a hand may have changed.
    """
    taken = []
    spaced = " " + segment.text
    place = 0
    while place < len(spaced) and words and words[0].start <= segment.end:
        word = words.popleft()
        spelt = (" " if spaced[place] == " " else "") + word.word.strip()
        if spaced.startswith(spelt, place) and word.end >= segment.start:
            taken.append(Word(word.start, word.end, spelt, word.probability))
            place += len(spelt)
        elif word.start == segment.end:  # it opens the next segment
            words.appendleft(word)
            break
    return () if place < len(spaced) else tuple(taken)
