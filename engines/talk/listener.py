"""A microphone's audio, to turns and their words. Speech is recognised in each pause, in case that is its end."""

import asyncio
import weakref
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from engines.chat import check_parts
from engines.media.audio import RATE, wav_bytes
from engines.media.spacing import single_spaced, space_between
from engines.speech import Speech, Transcript
from engines.talk.echo import EchoSuppressor
from engines.talk.turns import (
    LONGEST_TURN,
    MS,
    SHORT_PAUSE,
    Heard,
    SpeechStarted,
    TurnDetector,
    TurnEnded,
    TurnEvent,
    TurnRules,
)
from engines.types.errors import QuartetError, TooLarge
from engines.types.limits import Limits
from engines.types.messages import Floats
from engines.types.transcription import SpeechOptions, Transcribe
from native.whisper.vad import FRAME, VoiceDetector

BLOCK = 32 * FRAME  # samples judged at a time, so that a long recording lets other listeners in between
# A part of a turn that is this long, with this pause after it, is not recognised again. That bounds the last pass.
SETTLED_PART = 6000 * MS
SETTLING_PAUSE = 160 * MS
LANGUAGE_SAMPLES = 1000 * MS  # of a recognition, whose language is then expected of the next
AUDIBLE = 0.003  # the root mean square from which the speakers count as sounding


@dataclass(frozen=True)
class _Pass:
    """One recognition of the turn's audio, from the end of its settled parts."""

    speech_end: int
    stop: int
    text: asyncio.Task[str | QuartetError]


class Listener:
    """One conversation's ear, for an event loop. Its events go to `on_event`, and their times are samples.

    The turns depend on the audio alone, and not on how fast it arrives: where a decision needs words, `hear` waits.
    """

    def __init__(self, speech: Speech, limits: Limits, visitor: str, on_event: Callable[[TurnEvent], None]) -> None:
        self.turns = TurnDetector(TurnRules())
        self.is_automatic = True  # False: only `commit` ends a turn
        self.options = SpeechOptions()
        self.model: str | None = None
        self._speech = speech
        self._limits = limits
        self._visitor = visitor
        self._on_event = on_event
        self._voice: VoiceDetector | None = None
        self._echo = EchoSuppressor()
        self._remainder = np.zeros((2, 0), np.float32)  # less than a frame, of the microphone and of the speakers
        self._frames: list[Floats] = []  # up to the detector's position
        self._parts: list[_Pass] = []  # the settled ones
        self._pass: _Pass | None = None
        self._language: str | None = None

    @property
    def is_waiting(self) -> bool:
        """Whether only more silence stands between an utterance and its end."""
        utterance = self.turns.utterance
        return bool(utterance and (utterance.is_overlap or self.turns.silence >= self.turns.rules.pause_ms * MS))

    async def hear(self, samples: Floats, played: Floats | None = None, *, is_playing: bool = False) -> None:
        """`played` is what the speakers gave out meanwhile. Where that is unknown, say whether they were sounding."""
        both = np.stack([samples, np.zeros_like(samples) if played is None else played])
        both = np.concatenate([self._remainder, both], axis=1)
        whole = both.shape[1] // FRAME * FRAME
        if not self.is_automatic and len(self._frames) * FRAME + whole > LONGEST_TURN:
            raise TooLarge(f"A turn can last {LONGEST_TURN // RATE} seconds at most.")
        self._remainder = both[:, whole:].copy()
        for start in range(0, whole, BLOCK):
            microphone, speakers = both[:, start : min(whole, start + BLOCK)].reshape(2, -1, FRAME)
            frames, probabilities = await asyncio.to_thread(self._judge, microphone, speakers)
            for frame, probability, level in zip(frames, probabilities, speakers.std(axis=1), strict=True):
                await self._take(frame, float(probability), is_playing or level > AUDIBLE)
        if self.turns.silence >= SHORT_PAUSE:
            self._recognise_utterance()

    async def conclude(self) -> None:
        """The audio has stopped coming while `is_waiting`, so the utterance is over."""
        await self._judge_words()
        self._tell(self.turns.decide(is_over=True))

    async def commit(self) -> TurnEnded | None:
        """End the turn now, with all the audio that is held. None if there is none."""
        if not self._frames:
            return None
        end = self.turns.position
        start = end - len(self._frames) * FRAME
        self._recognise(end, end)
        words = await self._words()
        self.clear()
        return TurnEnded(start, end, words) if isinstance(words, str) else TurnEnded(start, end, "", words)

    def clear(self) -> None:
        """Drop the turn that is under way."""
        self.turns.clear()
        for each in self._passes:
            each.text.cancel()
        self._parts, self._pass, self._frames = [], None, []

    async def transcribe(self, samples: Floats) -> str:
        """Any audio, with this conversation's model, options and language."""
        check_parts([self.options.prompt], self._limits)
        request = Transcribe(wav_bytes(samples), self.options, self._language)
        loop = asyncio.get_running_loop()
        arrived = asyncio.Event()

        def wake() -> None:
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(arrived.set)

        with self._speech.model(self.model).submit(request, self._visitor) as stream:
            stream.watch(wake)
            while not stream.ended:
                await arrived.wait()
                arrived.clear()
            transcript = Transcript().add(stream)
        if transcript.language and transcript.segments and len(samples) >= LANGUAGE_SAMPLES:
            self._language = transcript.language.code
        return single_spaced(transcript.text)

    @property
    def _passes(self) -> list[_Pass]:
        return [*self._parts, self._pass] if self._pass else self._parts

    def _judge(self, microphone: Floats, speakers: Floats) -> tuple[Floats, Floats]:
        """The frames without their echo, and the probability that each is speech."""
        frames = np.stack([self._echo.clean(*pair) for pair in zip(microphone, speakers, strict=True)])
        if not self.is_automatic:
            return frames, np.zeros(len(frames), np.float32)
        if not self._voice:
            self._voice = VoiceDetector()
            weakref.finalize(self, self._voice.close)  # not at a hang-up, when this thread may still be using it
        return frames, self._voice.probabilities(frames)

    async def _take(self, frame: Floats, probability: float, is_playing: bool) -> None:
        self._frames.append(frame)
        silence = self.turns.silence
        self._tell(self.turns.add(probability, is_playing))
        if silence >= SETTLING_PAUSE and not self.turns.silence:
            self._settle_part(self.turns.position - FRAME - silence)
        if self.turns.needs_words:
            await self._judge_words()
        self._tell(self.turns.decide())
        if self.is_automatic and not self.turns.utterance:
            del self._frames[: max(0, len(self._frames) - (self.turns.position - self.turns.earliest_start) // FRAME)]

    def _tell(self, events: list[TurnEvent]) -> None:
        if events and not self.turns.utterance:
            self.clear()
        for event in events:
            self._on_event(event)
            if isinstance(event, SpeechStarted) and self._pass:  # an overlap, whose words are known by now
                self._report()

    def _settle_part(self, speech_end: int) -> None:
        """Speech has resumed after a pause that began at `speech_end`."""
        if speech_end - self._open_start >= SETTLED_PART:
            self._parts.append(self._recognise(speech_end, speech_end + SHORT_PAUSE))
            self._pass = None

    @property
    def _open_start(self) -> int:
        return self._parts[-1].stop if self._parts else self.turns.position - len(self._frames) * FRAME

    async def _judge_words(self) -> None:
        self._recognise_utterance()
        self.turns.judge(await self._words())

    def _recognise_utterance(self) -> None:
        assert self.turns.utterance
        end = self.turns.utterance.end
        self._recognise(end, min(self.turns.position, end + SHORT_PAUSE))

    def _recognise(self, speech_end: int, stop: int) -> _Pass:
        """Start a pass, unless one has this speech already."""
        if self._pass and self._pass.speech_end == speech_end:
            return self._pass
        if self._pass:
            self._pass.text.cancel()
        first = self.turns.position - len(self._frames) * FRAME
        samples = np.concatenate(self._frames)[self._open_start - first : stop - first]
        self._pass = _Pass(speech_end, stop, asyncio.create_task(self._text_or_error(samples)))
        self._pass.text.add_done_callback(lambda _: self._report())
        return self._pass

    async def _text_or_error(self, samples: Floats) -> str | QuartetError:
        try:
            return await self.transcribe(samples)
        except QuartetError as error:
            return error

    async def _words(self) -> str | QuartetError:
        return _joined([await each.text for each in self._passes])

    def _report(self) -> None:
        """Tell the words so far, once all of them are known."""
        utterance = self.turns.utterance
        passes = self._passes
        if not utterance or utterance.is_overlap or not all(each.text.done() for each in passes):
            return
        words = _joined([each.text.result() for each in passes])
        if words and isinstance(words, str):
            is_paused = passes[-1].speech_end == utterance.end and self.turns.silence >= SHORT_PAUSE
            self._on_event(Heard(words, is_paused))


def _joined(results: list[str | QuartetError]) -> str | QuartetError:
    """The texts as one, or the first error."""
    text = ""
    for result in results:
        if isinstance(result, QuartetError):
            return result
        text = f"{text}{space_between(text, result)}{result}".strip()
    return text
