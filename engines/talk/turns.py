"""Turn detection. It has no model and no clock: it is told how likely each frame is speech, and counts samples."""

from dataclasses import dataclass

from engines.media.audio import RATE
from engines.talk.words import is_backchannel, is_echo, is_unfinished, spoken_words
from engines.types.errors import QuartetError
from native.whisper.vad import FRAME

MS = RATE // 1000  # samples

# All in samples.
ONSET = 3 * FRAME  # of speech, from which it is more than a click
SHORT_PAUSE = 2 * FRAME  # from which a pause may be the end, so that work can start
UNFINISHED_PAUSE = 1500 * MS  # added to the pause that ends a turn, in the middle of a sentence
OVERLAP_PAUSE = 320 * MS  # ends a sound that was made over the answer
OVERLAP_STEP = 400 * MS  # of such a sound, after which its words are looked at again
LONGEST_OVERLAP = 3000 * MS
ECHO_TAIL = 500 * MS  # for which a microphone may still hear what the speakers played
LONGEST_TURN = 120_000 * MS

RELEASE = 0.7  # of the threshold; speech that has begun goes on down to this probability


@dataclass(frozen=True)
class TurnRules:
    threshold: float = 0.5  # the probability at which speech begins
    pause_ms: int = 500  # ends a turn
    padding_ms: int = 300  # kept before its first speech


@dataclass(frozen=True)
class Overlap:
    """A sound has begun over the answer. `SpeechStarted` or `Dismissed` follows, once its words are known."""


@dataclass(frozen=True)
class Dismissed:
    """The overlap was a noise, a backchannel or the answer's own echo."""

    end: int


@dataclass(frozen=True)
class SpeechStarted:
    """The visitor has taken the turn. An answer that is under way is interrupted."""

    start: int


@dataclass(frozen=True)
class Heard:
    """The turn's words so far. If the visitor is still silent, they may be all, and an answer can be begun."""

    text: str
    is_paused: bool


@dataclass(frozen=True)
class SpeechResumed:
    """The pause was not the end, so work that was begun in it is void."""


@dataclass(frozen=True)
class TurnEnded:
    start: int
    end: int
    text: str  # empty if there were no words in it
    error: QuartetError | None = None  # why it could not be recognised


TurnEvent = Overlap | Dismissed | SpeechStarted | Heard | SpeechResumed | TurnEnded


@dataclass
class Utterance:
    start: int  # with the padding
    end: int  # of its last speech
    is_overlap: bool  # it began over the answer, and has not yet been found to interrupt it
    judged: int  # where it ended when its words were last looked at
    may_be_echo: bool = True  # all of it came while the speakers were sounding
    text: str = ""  # up to `judged`
    error: QuartetError | None = None  # why that is not known


class TurnDetector:
    """After each `add`, call `judge` with the utterance's words if `needs_words`, and then `decide`."""

    def __init__(self, rules: TurnRules) -> None:
        self.rules = rules
        self.answer: str | None = None  # the text of an answer that is being written or played
        self.position = 0
        self.utterance: Utterance | None = None
        self._run = 0  # samples of unbroken speech before an utterance
        self._floor = 0  # where the last utterance ended
        self._last_played = -ECHO_TAIL

    @property
    def silence(self) -> int:
        return self.position - self.utterance.end if self.utterance else 0

    @property
    def earliest_start(self) -> int:
        """Of the utterance that is under way, or of the next. Audio before it is no longer needed."""
        if self.utterance:
            return self.utterance.start
        return max(self._floor, self.position - self._run - self.rules.padding_ms * MS)

    @property
    def needs_words(self) -> bool:
        utterance = self.utterance
        if not utterance or utterance.judged == utterance.end:
            return False
        if utterance.is_overlap:
            return self.silence >= OVERLAP_PAUSE or utterance.end - utterance.judged >= OVERLAP_STEP
        return self.silence >= max(self.rules.pause_ms * MS, SHORT_PAUSE) or self._has_lasted(LONGEST_TURN)

    def add(self, probability: float, is_playing: bool = False) -> list[TurnEvent]:
        """Take one frame. `is_playing` is whether the speakers sound during it."""
        was_paused = self.silence >= SHORT_PAUSE
        self.position += FRAME
        if is_playing:
            self._last_played = self.position
        utterance = self.utterance
        if not utterance:
            self._run = self._run + FRAME if probability >= self.rules.threshold else 0
            return self._begin() if self._run >= ONSET else []
        if probability < self.rules.threshold * (1 if was_paused else RELEASE):
            return []
        utterance.end = self.position
        utterance.may_be_echo &= self.position - self._last_played < ECHO_TAIL
        return [SpeechResumed()] if was_paused and not utterance.is_overlap else []

    def judge(self, words: str | QuartetError) -> None:
        """Take the words of the utterance up to its last speech, or the reason why they are not known."""
        assert self.utterance
        self.utterance.judged = self.utterance.end
        self.utterance.text, self.utterance.error = (words, None) if isinstance(words, str) else ("", words)

    def decide(self, *, is_over: bool = False) -> list[TurnEvent]:
        """What follows from the words and the silence after them. `is_over` says that no more audio will come."""
        utterance = self.utterance
        if not utterance or utterance.judged != utterance.end:
            return []
        if utterance.is_overlap and self._interrupts(utterance):
            utterance.is_overlap = False
            return [SpeechStarted(utterance.start), *self.decide(is_over=is_over)]
        if utterance.is_overlap:
            is_over |= self.silence >= OVERLAP_PAUSE or self._has_lasted(LONGEST_OVERLAP)
        else:
            pause = self.rules.pause_ms * MS + (UNFINISHED_PAUSE if is_unfinished(utterance.text) else 0)
            is_over |= self.silence >= max(pause, SHORT_PAUSE) or self._has_lasted(LONGEST_TURN)
        if not is_over:
            return []
        self.clear()
        if utterance.is_overlap:
            return [Dismissed(self.position)]
        text = utterance.text if spoken_words(utterance.text) else ""
        return [TurnEnded(utterance.start, self.position, text, utterance.error)]

    def clear(self) -> None:
        self.utterance = None
        self._run = 0
        self._floor = self.position

    def _begin(self) -> list[TurnEvent]:
        is_overlap = self.answer is not None
        self.utterance = Utterance(self.earliest_start, self.position, is_overlap, judged=self.position - self._run)
        self.utterance.may_be_echo = self.position - self._last_played < ECHO_TAIL
        return [Overlap() if is_overlap else SpeechStarted(self.utterance.start)]

    def _interrupts(self, utterance: Utterance) -> bool:
        if utterance.error:
            return True  # it may have been a question, so the visitor must hear of the failure
        if self.silence < SHORT_PAUSE and len(spoken_words(utterance.text)) < 2:
            return False  # half a word can be heard as anything
        if utterance.may_be_echo and is_echo(utterance.text, self.answer or ""):
            return False
        return not is_backchannel(utterance.text)

    def _has_lasted(self, samples: int) -> bool:
        return self.utterance is not None and self.position - self.utterance.start >= samples
