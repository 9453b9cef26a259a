"""Taking turns in a session: the visitor's speech becomes items, and starts and interrupts responses."""

import asyncio
import math
from contextlib import suppress

from demos.api.realtime.items import Content, Conversation, Item, messages_of, new_id
from demos.api.realtime.response import Answer, Prompt, Response
from demos.api.realtime.settings import SessionSettings
from demos.web.errors import HttpError, as_http_error, openai_error
from demos.web.talk import TalkSocket
from engines import BadInput, Quartet, QuartetError, SpeechOptions
from engines.internal import (
    RATE,
    Dismissed,
    Floats,
    Heard,
    Listener,
    Overlap,
    SpeechResumed,
    SpeechStarted,
    TurnEnded,
    TurnEvent,
)

TRANSCRIPTION = "conversation.item.input_audio_transcription"
ECHO_SECONDS = 5.0  # before and after the place that is being played, whose words may come back as echo
TRUNCATION_SLACK = 0.1  # seconds by which a client's count of the audio may pass the server's


class Turns:
    def __init__(self, quartet: Quartet, socket: TalkSocket, visitor: str) -> None:
        self.settings = SessionSettings()
        self.conversation = Conversation(quartet.settings.limits)
        self.listener = Listener(quartet.speech, quartet.settings.limits, visitor, self._on_turn)
        self._quartet = quartet
        self._socket = socket
        self._visitor = visitor
        self._item_id = new_id("item")  # of the visitor's next turn
        self._responses: list[Response] = []  # those that are running, and perhaps some that are done
        self._audible: Response | None = None  # the conversation's last, until it is interrupted
        self._ahead: Answer | None = None  # begun before its response was asked for
        self._may_speak = asyncio.Event()  # no overlap is waiting to be judged
        self._may_speak.set()

    def emit(self, kind: str, **fields: object) -> None:
        self._socket.send({"type": kind, "event_id": new_id("event"), **fields})

    def configure(self, settings: SessionSettings, speech_model: str | None, options: SpeechOptions) -> None:
        detection = settings.audio.input.turn_detection
        if self.listener.is_automatic != bool(detection):
            self.clear()
        self.settings = settings
        self.listener.model = speech_model
        self.listener.options = options
        self.listener.is_automatic = bool(detection)
        if detection:
            self.listener.turns.rules = detection.rules
        if settings.type == "realtime" and settings.speaks:
            self._quartet.voice.prepare(settings.audio.output.voice)

    def close(self) -> None:
        self._drop_ahead()
        for response in self._responses:
            response.cancel("client_cancelled")

    async def hear(self, samples: Floats) -> None:
        """The server cannot hear the client's speakers. It takes them to play each sound as soon as they can."""
        response = self._audible
        left = response.plays_until - asyncio.get_running_loop().time() if response else 0.0
        if response and (left > 0 or not response.is_done):
            place = response.audio.seconds - max(0, left)
            self.listener.turns.answer = response.audio.between(place - ECHO_SECONDS, place + ECHO_SECONDS)
        elif not self.listener.turns.utterance:
            self.listener.turns.answer = None
        await self.listener.hear(samples, is_playing=left > 0)

    async def commit(self) -> None:
        turn = await self.listener.commit()
        if not turn:
            raise HttpError(400, "The audio buffer is empty.", "input_audio_buffer_commit_empty")
        self._may_speak.set()
        self._commit(turn)

    def clear(self) -> None:
        self.listener.clear()
        self._may_speak.set()
        self._drop_ahead()

    def add(self, item: Item, after: str | None = None) -> None:
        self.conversation.check_room(item)
        self.conversation.add(item, after)
        for stage in ("added", "done"):
            self.emit(f"conversation.item.{stage}", previous_item_id=self.conversation.id_before(item), item=item.shown)

    def respond(
        self,
        settings: SessionSettings,
        items: list[Item] | None = None,
        *,
        is_apart: bool = False,
        metadata: object = None,
    ) -> None:
        """Answer `items`, or else the conversation. A response that `is_apart` adds nothing to it."""
        self._responses = [response for response in self._responses if not response.is_done]
        if not is_apart and self._running:
            cause = "The conversation has a response in progress. Wait for response.done, or cancel it."
            raise HttpError(400, cause, "conversation_already_has_active_response")
        prompt = Prompt(
            messages_of(settings.instructions, self.conversation.items if items is None else items), settings
        )
        response = Response(self.emit, settings, None if is_apart else self.conversation, metadata)
        self._responses.append(response)
        if not is_apart:
            self._audible = response
        try:
            answer = self._answer(prompt)
        except QuartetError as error:
            response.fail(error)
        else:
            response.start(answer, self._socket, self._may_speak)

    def cancel(self, response_id: str) -> None:
        """With no id, the conversation's own response."""
        named = (response for response in self._responses if response.id == response_id and not response.is_done)
        response = next(named, None) if response_id else self._running
        if not response:
            raise HttpError(400, "There is no such response in progress.", "response_cancel_not_active")
        response.cancel("client_cancelled")
        if response is self._audible:
            self._audible = None

    def truncate(self, item_id: str, end_ms: int) -> None:
        """Keep only the words that the client has played."""
        item = self.conversation.find(item_id)
        audio = self.conversation.audio.get(item_id)
        if not audio or not item.content:
            raise BadInput("Only the audio of an assistant's message can be truncated.")
        if not 0 <= end_ms <= 1000 * (audio.seconds + TRUNCATION_SLACK):
            raise BadInput(f"audio_end_ms must be from 0 to {math.ceil(1000 * audio.seconds)}, the audio's length.")
        if self._audible and self._audible.message is item:
            self._audible.cancel("client_cancelled")
            self._audible = None
        audio.seconds = min(audio.seconds, end_ms / 1000)
        item.content[0].transcript = audio.between(0, audio.seconds + 0.001)
        self.emit("conversation.item.truncated", item_id=item_id, content_index=0, audio_end_ms=end_ms)

    @property
    def _running(self) -> Response | None:
        return next((response for response in self._responses if response.conversation and not response.is_done), None)

    def _on_turn(self, event: TurnEvent) -> None:
        detection = self.settings.audio.input.turn_detection
        answers = self.settings.type == "realtime" and detection and detection.create_response
        interrupts = detection and detection.interrupt_response
        match event:
            case Overlap() if interrupts:
                self._may_speak.clear()
            case Dismissed():
                self._may_speak.set()
            case SpeechStarted(start):
                self.emit("input_audio_buffer.speech_started", audio_start_ms=_ms(start), item_id=self._item_id)
                if interrupts and self._audible:
                    self._audible.cancel("turn_detected")
                    self._audible = self.listener.turns.answer = None
                self._may_speak.set()
                if answers:
                    self._read_history()
            case Heard(text, is_paused=True) if answers:
                self._answer_ahead(text, self.settings)
            case SpeechResumed() if self._ahead and self._ahead.prompt.settings is self.settings:
                self._drop_ahead()  # an answer, and not the reading of the history
            case TurnEnded():
                self.emit("input_audio_buffer.speech_stopped", audio_end_ms=_ms(event.end), item_id=self._item_id)
                self._commit(event)
                if answers and event.text and not self._running:
                    self.respond(self.settings)
                self._drop_ahead()

    def _commit(self, turn: TurnEnded) -> None:
        item = Item(id=self._item_id, role="user", content=[Content(type="input_audio", transcript=turn.text)])
        self._item_id = new_id("item")
        self.conversation.check_room(item)
        before = self.conversation.items[-1].id if self.conversation.items else None
        self.emit("input_audio_buffer.committed", previous_item_id=before, item_id=item.id)
        self.add(item)
        part = {"item_id": item.id, "content_index": 0}
        if turn.error:
            self.emit(f"{TRANSCRIPTION}.failed", **part, **openai_error(as_http_error(turn.error)))
        elif self.settings.audio.input.transcription:
            usage = {"type": "duration", "seconds": (turn.end - turn.start) / RATE}
            self.emit(f"{TRANSCRIPTION}.delta", **part, delta=turn.text)
            self.emit(f"{TRANSCRIPTION}.completed", **part, transcript=turn.text, usage=usage)

    def _read_history(self) -> None:
        """While the visitor speaks, have the model read all that comes before their words into its cache."""
        if self.settings.instructions or self.settings.tools or self.conversation.items:
            self._answer_ahead("…", self.settings.updated({"max_output_tokens": 1, "output_modalities": ["text"]}))

    def _answer_ahead(self, text: str, settings: SessionSettings) -> None:
        question = Item(role="user", content=[Content(type="input_text", text=text)])
        prompt = Prompt(messages_of(settings.instructions, [*self.conversation.items, question]), settings)
        with suppress(QuartetError):  # the response will meet it again, and report it
            self._ahead = self._answer(prompt)

    def _answer(self, prompt: Prompt) -> Answer:
        if self._ahead and self._ahead.prompt == prompt:
            answer, self._ahead = self._ahead, None
            return answer
        self._drop_ahead()
        return Answer(self._quartet, prompt, self._visitor)

    def _drop_ahead(self) -> None:
        if self._ahead:
            self._ahead.cancel()
            self._ahead = None


def _ms(samples: int) -> int:
    return samples * 1000 // RATE
