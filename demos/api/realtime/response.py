"""One response: an answer, which may have been begun ahead, as OpenAI's events."""

import asyncio
import base64
from collections.abc import Callable
from dataclasses import dataclass

from demos.api.model_names import own_name
from demos.api.realtime.items import Content, Conversation, Item, SentAudio, new_id
from demos.api.realtime.settings import SessionSettings
from demos.web import Json
from demos.web.async_stream import follow
from demos.web.errors import as_http_error, openai_error
from demos.web.talk import SpokenAnswer, TalkSocket, timed_text
from engines import Delta, Message, Quartet, Reply, Sound, ToolCall
from engines.internal import PcmFormat, Resampler, TextEvent

DELTA_BYTES = 48_000  # of audio in one event. Many clients take no message of over 1 MB.
NO_QUESTION = Message("user", "")  # lets the model open the conversation, which chat templates do not provide for


@dataclass(frozen=True)
class Prompt:
    """All that an answer depends on. One that was begun ahead serves a response whose prompt is equal."""

    messages: tuple[Message, ...]
    settings: SessionSettings


class Answer(SpokenAnswer[list[TextEvent]]):
    def __init__(self, quartet: Quartet, prompt: Prompt, visitor: str) -> None:
        self.prompt = prompt
        settings = prompt.settings
        output = settings.audio.output
        if settings.speaks:
            quartet.voice.check(output.voice, output.speed)
        has_question = any(message.role == "user" for message in prompt.messages)
        self._stream = quartet.chat.stream(
            prompt.messages if has_question else (*prompt.messages, NO_QUESTION),
            settings.sampling,
            model=own_name(quartet, settings.model, "chat"),
            trim=settings.truncation != "disabled",
            visitor=visitor,
            options=settings.options,
        )
        narration = None
        if settings.speaks:
            narration = quartet.voice.narrate(voice=output.voice, speed=output.speed, visitor=visitor)
        super().__init__(follow(self._stream), _text_of, narration)

    def cancel(self) -> None:
        self._stream.cancel()
        super().cancel()


class Response:
    """Sends an answer's events. Its items join `conversation`, unless that is None."""

    def __init__(
        self, emit: Callable[..., None], settings: SessionSettings, conversation: Conversation | None, metadata: object
    ) -> None:
        self.id = new_id("resp")
        self.conversation = conversation
        self.message: Item | None = None
        self.audio = SentAudio()
        self.plays_until = 0.0  # on the event loop's clock, if the client plays each sound as soon as it can
        self.is_done = False
        self._emit = emit
        self._settings = settings
        self._metadata = metadata
        self._output: list[Item] = []
        self._reply = Reply()
        self._format = settings.audio.output.format.pcm
        self._resampler = Resampler(PcmFormat(Sound.RATE), self._format.rate)
        self._work: tuple[Answer, asyncio.Task[None]] | None = None
        emit("response.created", response=self._shown("in_progress"))

    def start(self, answer: Answer, socket: TalkSocket, may_speak: asyncio.Event) -> None:
        self._work = (answer, asyncio.create_task(self._run(answer, socket, may_speak)))

    def cancel(self, reason: str) -> None:
        self._end("cancelled", reason=reason)

    def fail(self, error: Exception) -> None:
        fault = openai_error(as_http_error(error))["error"]
        self._end("failed", error={name: fault[name] for name in ("type", "code", "message")})

    async def _run(self, answer: Answer, socket: TalkSocket, may_speak: asyncio.Event) -> None:
        try:
            async for update in answer:
                if isinstance(update, Sound):
                    await may_speak.wait()
                    self._say(update)
                else:
                    self._reply.add(update)
                    if not self._settings.speaks:
                        self._write(_text_of(update))
                await socket.catch_up()
        except Exception as error:
            self.fail(error)
            return
        if self._reply.finished and self._reply.finished.reason == "length":
            self._end("incomplete", reason="max_output_tokens")
        else:
            self._end("completed")

    def _write(self, text: str) -> None:
        if text:
            part = self._part()
            part.text = (part.text or "") + text
            self._emit_of_part("response.output_text.delta", delta=text)

    def _say(self, sound: Sound) -> None:
        if not self.message and not sound.text.strip():
            return
        part = self._part()
        part.transcript = (part.transcript or "") + sound.text
        self.audio.text += timed_text(sound, self.audio.seconds)
        self.audio.seconds += sound.seconds
        self.plays_until = max(self.plays_until, asyncio.get_running_loop().time()) + sound.seconds
        self._emit_of_part("response.output_audio_transcript.delta", delta=sound.text)
        data = sound.pcm if self._format.rate == Sound.RATE else self._format.encode(self._resampler(sound.pcm))
        for start in range(0, len(data), DELTA_BYTES):
            delta = base64.b64encode(data[start : start + DELTA_BYTES]).decode()
            self._emit_of_part("response.output_audio.delta", delta=delta)

    def _part(self) -> Content:
        """The one part of the response's message. Both are announced with their first words."""
        if not self.message:
            self.message = Item(role="assistant", status="in_progress", content=[])
            self._open(self.message)
            if self._settings.speaks:
                self.message.content = [Content(type="output_audio")]
                if self.conversation:
                    self.conversation.audio[self.message.id] = self.audio
            else:
                self.message.content = [Content(type="output_text")]
            self._emit_of_part("response.content_part.added", part=self._shown_part(""))
        assert self.message.content
        return self.message.content[0]

    def _end(self, status: str, **details: object) -> None:
        if self.is_done:
            return
        self.is_done = True
        if self._work:
            for work in self._work:
                work.cancel()
        if self.message:
            self._close_message(self.message, is_whole=status == "completed")
        for call in self._reply.tool_calls if status == "completed" else ():
            self._call(call)
        shown = self._shown(status) | {"status_details": {"type": status, **details} if details else None}
        self._emit("response.done", response=shown | {"usage": self._usage()})

    def _close_message(self, message: Item, *, is_whole: bool) -> None:
        if self._settings.speaks:
            self._emit_of_part("response.output_audio.done")
            self._emit_of_part("response.output_audio_transcript.done", transcript=message.text)
        else:
            self._emit_of_part("response.output_text.done", text=message.text)
        self._emit_of_part("response.content_part.done", part=self._shown_part(message.text))
        message.status = "completed" if is_whole else "incomplete"
        self._announce(message, "done")

    def _call(self, call: ToolCall) -> None:
        """Calls come after the last sound, and whole, so that none is run for an answer that was interrupted."""
        item = Item(type="function_call", status="in_progress", name=call.name, call_id=call.id, arguments="")
        self._open(item)
        place = {"response_id": self.id, "item_id": item.id, "output_index": len(self._output) - 1, "call_id": call.id}
        self._emit("response.function_call_arguments.delta", **place, delta=call.arguments)
        self._emit("response.function_call_arguments.done", **place, name=call.name, arguments=call.arguments)
        item.arguments = call.arguments
        item.status = "completed"
        self._announce(item, "done")

    def _open(self, item: Item) -> None:
        self._output.append(item)
        if self.conversation:
            self.conversation.add(item)
        self._announce(item, "added")

    def _announce(self, item: Item, stage: str) -> None:
        index = self._output.index(item)
        self._emit(f"response.output_item.{stage}", response_id=self.id, output_index=index, item=item.shown)
        if self.conversation:
            before = self.conversation.id_before(item)
            self._emit(f"conversation.item.{stage}", previous_item_id=before, item=item.shown)

    def _emit_of_part(self, kind: str, **fields: object) -> None:
        assert self.message
        self._emit(kind, response_id=self.id, item_id=self.message.id, output_index=0, content_index=0, **fields)

    def _shown_part(self, text: str) -> Json:
        return {"type": "audio", "transcript": text} if self._settings.speaks else {"type": "text", "text": text}

    def _shown(self, status: str) -> Json:
        return {
            "id": self.id,
            "object": "realtime.response",
            "status": status,
            "output": [item.shown for item in self._output],
            "conversation_id": self.conversation.id if self.conversation else None,
            "output_modalities": ["audio" if self._settings.speaks else "text"],
            "max_output_tokens": self._settings.max_output_tokens,
            "audio": {"output": self._settings.audio.output.model_dump(exclude={"speed"})},
            "metadata": self._metadata,
        }

    def _usage(self) -> Json | None:
        """The model reads and writes only text. Its count is not known if it was stopped."""
        if not (finished := self._reply.finished):
            return None
        read, written = finished.prompt_tokens, finished.completion_tokens
        return {
            "input_tokens": read,
            "output_tokens": written,
            "total_tokens": read + written,
            "input_token_details": {"text_tokens": read, "audio_tokens": 0, "cached_tokens": finished.cached_tokens},
            "output_token_details": {"text_tokens": written, "audio_tokens": 0},
        }


def _text_of(events: list[TextEvent]) -> str:
    return "".join(event.text for event in events if isinstance(event, Delta))
