"""A transcript from a file that was exported, or from the page that holds it."""

from collections import deque
from typing import Annotated, Literal, TypeVar

from engines.internal import LANGUAGES, Language, Notice, Transcribed, decode_text, parse_json, parse_subtitles
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from demos.transcripts.writing import VERSION
from engines import BadInput, Limits, Segment, Transcript, Word

LANGUAGE_CODES = {name.lower(): code for code, name in LANGUAGES.items()}

T = TypeVar("T")

# Otherwise pydantic describes every bad entry, and there may be a million.
Many = Annotated[list[T], Field(fail_fast=True)]
Seconds = Annotated[float, Field(ge=0, lt=1000 * 3600)]
# JSON can spell half of a surrogate pair, which UTF-8 cannot.
Text = Annotated[str, AfterValidator(lambda text: text.encode(errors="replace").decode())]


class _Json(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class _Word(_Json):
    word: Text
    start: Seconds
    end: Seconds
    probability: float = 1.0


class _Segment(_Json):
    start: Seconds
    end: Seconds
    text: Text
    words: Many[_Word] | None = None  # the page keeps them here, and a file in one list for all segments
    tokens: Annotated[tuple[int, ...], Field(fail_fast=True)] = ()
    temperature: float = 0.0
    avg_logprob: float = 0.0
    no_speech_prob: float = 0.0
    new_speaker: bool = False
    speaker: Text | None = None
    language: Text | None = None


class _Notice(_Json):
    text: Text
    start: Seconds | None = None
    end: Seconds | None = None


class _Transcript(_Json):
    segments: Many[_Segment]
    task: Literal["transcribe", "translate"] = "transcribe"
    language: str = ""
    language_probability: float | None = None
    duration: Seconds | None = None
    words: Many[_Word] = []
    notices: Many[_Notice] = []
    notice: Text = ""  # the first release wrote only this


def parse_file(data: bytes, limits: Limits) -> tuple[Transcript, bool]:
    """The transcript in a JSON, SRT or WebVTT file, and whether it is a translation."""
    text = decode_text(data)
    if text.lstrip().startswith(("{", "[")):
        return from_json(parse_json(text, limits, "The transcript"))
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
        stored = _Transcript.model_validate(value)
    except ValidationError as error:
        fault = error.errors()[0]
        raise BadInput(f"The transcript's {'.'.join(map(str, fault['loc']))} is wrong: {fault['msg']}.") from None

    words = deque(stored.words)
    transcript = Transcript([_segment(segment, words) for segment in stored.segments])
    if code := LANGUAGE_CODES.get(stored.language.lower()):
        transcript.language = Language(code, stored.language_probability)
    transcript.notices = [Notice(notice.text, notice.start, notice.end) for notice in stored.notices]
    if stored.notice and not stored.notices:
        transcript.notices = [Notice(stored.notice)]
    if stored.duration is not None:
        transcript.finished = Transcribed(stored.duration).with_notices(*transcript.notices)
    return transcript, stored.task == "translate"


def _segment(stored: _Segment, remaining: deque[_Word]) -> Segment:
    text = " ".join(stored.text.split())
    end = max(stored.start, stored.end)
    words = remaining if stored.words is None else deque(stored.words)
    return Segment(
        stored.start,
        end,
        text,
        words=_take_words(text, stored.start, end, words),
        new_speaker=stored.new_speaker,
        tokens=stored.tokens,
        mean_logprob=stored.avg_logprob,
        no_speech_probability=stored.no_speech_prob,
        temperature=stored.temperature,
        language=stored.language,
        speaker=" ".join((stored.speaker or "").split()) or None,
    )


def _take_words(text: str, start: float, end: float, words: deque[_Word]) -> tuple[Word, ...]:
    """Take a segment's words off the front, and give each the space that it has in the text.

    Subtitles are made of the words, so none are kept unless they spell the text, which a hand may have changed.
    """
    taken = []
    spaced = " " + text
    place = 0
    while place < len(spaced) and words and words[0].start <= end:
        word = words.popleft()
        spelt = (" " if spaced[place] == " " else "") + word.word.strip()
        if spaced.startswith(spelt, place) and word.end >= start:
            taken.append(Word(word.start, word.end, spelt, word.probability))
            place += len(spelt)
        elif word.start == end:  # it opens the next segment
            words.appendleft(word)
            break
    return () if place < len(spaced) else tuple(taken)
