"""A transcript as the browser stores it. The scripts' types are written from these."""

from typing import Annotated, Literal, NotRequired, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field
from typing_extensions import TypedDict

from engines import Segment, SpeechOptions, Word
from engines.internal import single_spaced

VERSION = 1  # of records and of JSON files; it rises when a field changes its meaning, not when one is added
BEAMS = 5

T = TypeVar("T")

# Otherwise pydantic describes every bad entry, and there may be a million.
Many = Annotated[list[T], Field(fail_fast=True)]
Seconds = Annotated[float, Field(ge=0, lt=1000 * 3600)]
# JSON can spell half of a surrogate pair, which UTF-8 cannot.
Text = Annotated[str, AfterValidator(lambda text: text.encode(errors="replace").decode())]

_FINITE = ConfigDict(allow_inf_nan=False)


class SavedWord(BaseModel):
    model_config = _FINITE

    word: Text  # with the space before it
    start: Seconds
    end: Seconds
    probability: float = 1.0


class SavedSegment(BaseModel):
    """A line of the editor. Typing changes only its text, so its words may not spell that until they are retimed."""

    model_config = _FINITE

    start: Seconds
    end: Seconds
    text: Text
    words: Many[SavedWord] = []
    tokens: Many[int] = []
    temperature: float = 0.0
    avg_logprob: float = 0.0
    no_speech_prob: float = 0.0
    new_speaker: bool = False
    speaker: Text | None = None
    language: Text | None = None

    @classmethod
    def of(cls, segment: Segment) -> "SavedSegment":
        words = [
            SavedWord.model_construct(word=word.text, start=word.start, end=word.end, probability=word.probability)
            for word in segment.words
        ]
        return cls.model_construct(
            start=segment.start,
            end=segment.end,
            text=segment.text,
            words=words,
            tokens=list(segment.tokens),
            temperature=segment.temperature,
            avg_logprob=segment.mean_logprob,
            no_speech_prob=segment.no_speech_probability,
            new_speaker=segment.new_speaker,
            speaker=segment.speaker,
            language=segment.language,
        )

    def segment(self) -> Segment:
        return Segment(
            self.start,
            max(self.start, self.end),
            single_spaced(self.text),
            words=tuple(Word(each.start, each.end, each.word, each.probability) for each in self.words),
            new_speaker=self.new_speaker,
            tokens=tuple(self.tokens),
            mean_logprob=self.avg_logprob,
            no_speech_probability=self.no_speech_prob,
            temperature=self.temperature,
            language=self.language,
            speaker=single_spaced(self.speaker or "") or None,
        )


class SavedNotice(BaseModel):
    text: Text
    start: Seconds | None = None
    end: Seconds | None = None


class SavedTranscript(BaseModel):
    """OpenAI's verbose_json, with the words inside their segments."""

    model_config = _FINITE

    segments: Many[SavedSegment]
    task: Literal["transcribe", "translate"] = "transcribe"
    language: Text = ""  # the English name of what was spoken, in lower case
    language_probability: float | None = None
    duration: Seconds | None = None  # of the recording, if all of it was heard
    notices: Many[SavedNotice] = []


class SavedTrack(BaseModel):
    """An audio track of the recording."""

    number: int
    language: Text = ""
    title: Text = ""
    default: bool = False


class Choices(TypedDict):
    """The form of options. A box that is not ticked is absent."""

    speakers: NotRequired[Annotated[str, Field(pattern=r"^(find|[0-9]{0,2})$")]]
    language: NotRequired[str]
    prompt: NotRequired[str]
    translate: NotRequired[str]
    beams: NotRequired[str]
    everything: NotRequired[str]


class TranscriptRecord(BaseModel):
    """An entry of the store "transcripts". Its recording has the same id in the store "recordings"."""

    id: Annotated[str, Field(min_length=1)]
    version: Annotated[int, Field(le=VERSION)]
    name: Text
    created: int  # milliseconds since 1970
    transcript: SavedTranscript
    tracks: Many[SavedTrack] = []
    track: int | None = None  # the one that was asked for
    choices: Choices = {}
    batch: str | None = None  # shared by the files of one queue
    outcome: Text | None = None  # how its transcription ended: "Stopped", or its speed
    error: Text | None = None


def speech_options(choices: Choices, track: int | None = None) -> SpeechOptions:
    speakers = choices.get("speakers", "")
    return SpeechOptions(
        language=choices.get("language"),
        translate="translate" in choices,
        prompt=choices.get("prompt", ""),
        beam_size=BEAMS if "beams" in choices else 1,
        voice_detection="everything" not in choices,
        track=track,
        diarize=bool(speakers),
        speaker_count=int(speakers) if speakers.isdigit() else None,
    )
