"""A session's settings, in OpenAI's shape. A field that would change the result and is not supported is refused."""

from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from demos.api.tools import ConversationBody
from demos.web import Json
from engines import AnswerOptions, BadInput, Sampling, Sound, SpeechOptions
from engines.internal import PcmFormat, TurnRules

FORMATS = {
    "audio/pcm": PcmFormat(Sound.RATE),
    "audio/pcmu": PcmFormat(8000, "ULAW"),
    "audio/pcma": PcmFormat(8000, "ALAW"),
}
PAUSES_MS = {"low": 1000, "medium": 500, "auto": 500, "high": 300}  # by the eagerness of semantic_vad


class Fields(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


F = TypeVar("F", bound=Fields)


class AudioFormat(Fields):
    type: Literal["audio/pcm", "audio/pcmu", "audio/pcma"] = "audio/pcm"
    rate: Literal[24000] | None = None

    @property
    def pcm(self) -> PcmFormat:
        return FORMATS[self.type]


class TurnDetection(Fields):
    type: Literal["server_vad", "semantic_vad"] = "server_vad"
    threshold: float = Field(default=TurnRules.threshold, ge=0, le=1)
    prefix_padding_ms: int = Field(default=TurnRules.padding_ms, ge=0, le=5000)
    silence_duration_ms: int = Field(default=TurnRules.pause_ms, ge=0, le=10_000)
    eagerness: Literal["low", "medium", "high", "auto"] = "auto"
    create_response: bool = True
    interrupt_response: bool = True
    idle_timeout_ms: None = None

    @property
    def rules(self) -> TurnRules:
        pause_ms = PAUSES_MS[self.eagerness] if self.type == "semantic_vad" else self.silence_duration_ms
        return TurnRules(self.threshold, pause_ms, self.prefix_padding_ms)


class Transcription(Fields):
    model: str | None = None
    language: str | None = None
    prompt: str | None = None
    keywords: list[str] | None = Field(default=None, max_length=1000)
    delay: str | None = None  # has no effect

    @property
    def options(self) -> SpeechOptions:
        terms = filter(None, [self.prompt, *(self.keywords or ())])
        return SpeechOptions(language=self.language, prompt=", ".join(terms))


class Input(Fields):
    format: AudioFormat = AudioFormat(rate=24000)
    transcription: Transcription | None = Transcription()  # None only withholds the transcript's events
    turn_detection: TurnDetection | None = TurnDetection()
    noise_reduction: Json | None = None  # has no effect


class Output(Fields):
    format: AudioFormat = AudioFormat(rate=24000)
    voice: str = "voice"
    speed: float = 1.0


class Audio(Fields):
    input: Input = Input()
    output: Output = Output()


class Reasoning(Fields):
    effort: str | None = None


class SessionSettings(Fields):
    type: Literal["realtime", "transcription"] = "realtime"
    model: str | None = None
    instructions: str = ""
    output_modalities: list[Literal["text", "audio"]] = Field(default=["audio"], min_length=1, max_length=2)
    audio: Audio = Audio()
    tools: list[Json] = Field(default=[], max_length=1000)
    tool_choice: str | Json = "auto"
    parallel_tool_calls: bool = True
    max_output_tokens: int | Literal["inf"] = "inf"
    reasoning: Reasoning | None = None
    truncation: Literal["auto", "disabled"] | Json = "auto"
    tracing: Any = None  # has no effect
    include: list[str] | None = Field(default=None, max_length=0)
    prompt: None = None

    @property
    def speaks(self) -> bool:
        return "audio" in self.output_modalities

    @property
    def sampling(self) -> Sampling:
        return Sampling() if self.max_output_tokens == "inf" else Sampling(max_tokens=self.max_output_tokens)

    @property
    def options(self) -> AnswerOptions:
        body = ConversationBody(
            tools=self.tools, tool_choice=self.tool_choice, parallel_tool_calls=self.parallel_tool_calls
        )
        return body.options(reasoning_effort=self.reasoning.effort if self.reasoning else None)

    def updated(self, changes: Json) -> "SessionSettings":
        """What `changes` leaves out stays as it is."""
        old = self.model_dump()
        new = {name: _merged(old.get(name), value) for name, value in changes.items() if name not in ("id", "object")}
        return checked(SessionSettings, old | new)


def checked(kind: type[F], value: object) -> F:
    try:
        return kind.model_validate(value)
    except ValidationError as error:
        fault = error.errors()[0]
        name = ".".join(map(str, fault["loc"]))[:100] or "the event"
        if fault["type"] in ("extra_forbidden", "none_required"):
            raise BadInput(f"The parameter {name} is not supported.") from None
        raise BadInput(f"Bad value for {name}: {fault['msg']}.") from None


def _merged(old: Any, new: Any) -> Any:
    """Objects of one `type` are merged, and anything else is replaced."""
    if not isinstance(old, dict) or not isinstance(new, dict):
        return new
    if new.get("type", old.get("type")) != old.get("type"):
        return new
    return old | {name: _merged(old.get(name), value) for name, value in new.items()}
