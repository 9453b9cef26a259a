"""What a speech model is asked, and what it answers. Times are seconds from the start of the recording."""

import math
import string
import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path

from engines.types.capabilities import Capability
from engines.types.errors import BadInput
from engines.types.events import Progress
from engines.types.languages import language_code
from engines.types.requests import Request

MAX_BEAMS = 8
MAX_SPEAKERS = 20
FINDING_SPEAKERS = "Finding speakers"  # the stage, in Progress
INAUDIBLE = "[inaudible]"  # the text of a segment that stands for speech whose words are not known

# Notices that other code must recognise. Stored transcripts hold these words, so they do not change.
UNCLEAR = "No words could be made out."
DAMAGED = "A damaged part of the file was skipped."
NO_SPEAKERS = "The speakers are not labelled"  # its cause follows


@dataclass(frozen=True)
class SpeechOptions:
    """How one recording is to be transcribed."""

    language: str | None = None  # a code or an English name; None detects it
    translate: bool = False  # into English
    prompt: str = ""  # names and terms, spelt as they should come out
    beam_size: int = 1  # 1 is greedy search
    temperature: float = 0.0  # of the first attempt; it rises when a result looks wrong
    voice_detection: bool = True  # False has the model hear every sound, for songs and very quiet voices
    track: int | None = None  # the number of an audio track, from 1; None takes the one that a player would
    diarize: bool = False  # say who speaks each segment
    speaker_count: int | None = None  # None finds it; a number turns `diarize` on

    def __post_init__(self) -> None:
        object.__setattr__(self, "language", language_code(self.language) if self.language else None)
        if type(self.beam_size) is not int or not 1 <= self.beam_size <= MAX_BEAMS:
            raise BadInput(f"beam_size must be a whole number from 1 to {MAX_BEAMS}.")
        if not 0 <= self.temperature <= 1:
            raise BadInput("temperature must be from 0 to 1.")
        if self.track is not None and (type(self.track) is not int or self.track < 1):
            raise BadInput("track must be a whole number. The first audio track is 1.")
        if self.speaker_count is not None:
            if type(self.speaker_count) is not int or not 1 <= self.speaker_count <= MAX_SPEAKERS:
                raise BadInput(f"speaker_count must be a whole number from 1 to {MAX_SPEAKERS}.")
            object.__setattr__(self, "diarize", True)

    def needs(self) -> set[Capability]:
        changed = {field.name for field in fields(self) if getattr(self, field.name) != field.default}
        if self.language == "en":  # a model that offers no choice hears English
            changed.remove("language")
        # Speakers are not the speech model's work, so their options name no capability.
        return {capability for capability in Capability if capability in changed}


@dataclass(frozen=True)
class Language:
    """The language of a recording as a whole. Each segment carries its own too."""

    code: str
    probability: float | None = None  # None unless it was detected


@dataclass(frozen=True)
class Word:
    start: float
    end: float
    text: str  # with its punctuation, and the space before it if there is one
    probability: float


@dataclass(frozen=True)
class Segment:
    """A phrase of one speaker, in one language."""

    start: float
    end: float
    text: str  # no space at either end
    words: tuple[Word, ...] = ()
    new_speaker: bool = False  # the segment before it is someone else's
    tokens: tuple[int, ...] = ()
    mean_logprob: float = 0.0
    no_speech_probability: float = 0.0
    temperature: float = 0.0
    language: str | None = None  # the code of what was spoken, even when the text is a translation
    speaker: str | None = None  # "A", "B"... in the order in which they first speak

    def with_words(self, words: tuple[Word, ...]) -> "Segment":
        """The part of it that holds these of its words."""
        if words == self.words:
            return self
        text = "".join(word.text for word in words).strip()
        return replace(self, start=words[0].start, end=words[-1].end, text=text, words=words, tokens=())


@dataclass(frozen=True)
class Notice:
    """Something that a transcript lacks, and why. It has times when it is about one stretch of the recording."""

    text: str
    start: float | None = None
    end: float | None = None

    def __str__(self) -> str:
        return _summary([self])


@dataclass(frozen=True)
class Diarized:
    """Every segment again, with its speaker, to replace those sent before. Some are split where the voice changes."""

    segments: tuple[Segment, ...]


@dataclass(frozen=True)
class Transcribed:
    """The last event of a transcription."""

    duration: float  # of the whole recording
    notice: str = ""  # all the notices as one text
    notices: tuple[Notice, ...] = ()

    def with_notices(self, *more: Notice) -> "Transcribed":
        notices = (*self.notices, *more)
        return Transcribed(self.duration, _summary(notices), notices)


@dataclass(frozen=True)
class AudioTrack:
    """One of the audio tracks of a file, as its container describes it."""

    number: int  # from 1, as `SpeechOptions.track` takes it
    channels: int
    language: str = ""  # the container's tag, such as "ger"
    title: str = ""
    default: bool = False  # it is transcribed when no track is chosen


SpeechEvent = Progress | Language | Segment | Diarized | Transcribed


@dataclass(frozen=True)
class Transcribe(Request[SpeechEvent]):
    """A back end answers with `Language` once it is known, each `Segment` in order, and last `Transcribed`.

    `Language` comes again if another turns out to be the main one. A call that was split by channel gets `Diarized`.
    """

    audio: Path | bytes  # an absolute path, or the file itself
    options: SpeechOptions
    expected_language: str | None = None  # of the speech just before this, which prevails until another is clear

    def needs(self) -> set[Capability]:
        return self.options.needs()


@dataclass(frozen=True)
class Diarize(Request[Progress | Diarized]):
    """Find who speaks each of a recording's segments."""

    audio: Path | bytes
    options: SpeechOptions
    segments: tuple[Segment, ...]

    def needs(self) -> set[Capability]:
        return set()


def add_notice(notices: list[Notice], notice: Notice) -> None:
    """One that says the same as the last, within a second of it, only makes that one longer."""
    last = notices[-1] if notices else Notice("")
    if last.text == notice.text and last.end is not None and notice.start is not None and notice.start - last.end < 1:
        notices[-1] = replace(last, end=notice.end)
    else:
        notices.append(notice)


def main_language(segments: Iterable[Segment]) -> str | None:
    """The code of the language that is spoken longest."""
    seconds: defaultdict[str, float] = defaultdict(float)
    for segment in segments:
        if segment.language:
            seconds[segment.language] += segment.end - segment.start
    return max(seconds, key=seconds.__getitem__, default=None)


def speaker_name(number: int) -> str:
    return string.ascii_uppercase[number]


def with_named_speakers(segments: Iterable[Segment]) -> tuple[Segment, ...]:
    """The speakers renamed in the order in which they first speak, with `new_speaker` set at each change."""
    names: dict[str | None, str] = {}
    named = [replace(each, speaker=names.setdefault(each.speaker, speaker_name(len(names)))) for each in segments]
    return tuple(with_turns(named))


def with_turns(segments: Sequence[Segment]) -> list[Segment]:
    """With `new_speaker` set by the names. Between two segments that have none, it stays as the model gave it."""
    return [
        replace(each, new_speaker=each.speaker != before.speaker) if each.speaker or before.speaker else each
        for before, each in zip([*segments[:1], *segments], segments, strict=False)
    ]


def with_inaudible(segments: Sequence[Segment], notices: Iterable[Notice]) -> list[Segment]:
    """In order, with a segment for each stretch in which words were lost. Sound such as music gets none."""
    lost = [
        Segment(notice.start, notice.end, INAUDIBLE)
        for notice in notices
        if notice.text in (UNCLEAR, DAMAGED) and notice.start is not None and notice.end is not None
    ]
    return sorted([*segments, *lost], key=lambda segment: segment.start)


def compression_ratio(text: bytes) -> float:
    """High for text that repeats itself."""
    return len(text) / len(zlib.compress(text))


def _summary(notices: Iterable[Notice]) -> str:
    """Each text once, after all of its times."""
    times: dict[str, list[str]] = {}
    for notice in notices:
        own = times.setdefault(notice.text, [])
        if notice.start is not None and notice.end is not None:
            own.append(f"{clock(notice.start)} to {clock(math.ceil(notice.end))}")
    return " ".join(f"{', '.join(own)}: {text}" if own else text for text, own in times.items())


def clock(time: float) -> str:
    """Such as 1:05 or 1:02:05."""
    minutes, seconds = divmod(int(time), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{seconds:02}" if hours else f"{minutes}:{seconds:02}"
