"""One connection: its settings and its conversation, and what each of the client's events does to them."""

import asyncio
from typing import Any, TypeVar

from starlette.types import Receive, Scope, Send
from starlette.websockets import WebSocket

from demos.api.bodies import MAX_NODES
from demos.api.model_names import own_name
from demos.api.realtime.items import Content, Item, new_id
from demos.api.realtime.settings import SessionSettings, Transcription, checked
from demos.api.realtime.turns import Turns
from demos.web import Json
from demos.web.base64_data import from_base64
from demos.web.errors import HttpError, as_http_error, openai_error
from demos.web.talk import TalkSocket
from demos.web.visitors import visitor_of
from demos.web.work import work_on
from engines import BadInput, Quartet, QuartetError
from engines.internal import RATE, Resampler, parse_json

T = TypeVar("T")

MAX_SETTINGS_CHARS = 1_000_000
AUDIO_BYTES = 240_000  # heard at a time. On its way to the listener, audio takes some twenty times its size.
RESPONSE_SECONDS = 0.1  # between two that a client asks for, since each gives the workers a prompt to read


async def serve(quartet: Quartet, scope: Scope, receive: Receive, send: Send) -> None:
    """A spoken conversation, or live transcription, in the events of OpenAI's Realtime API."""
    socket = WebSocket(scope, receive, send)
    query = socket.query_params
    session = _Session(quartet, TalkSocket(socket), visitor_of(socket))
    kind = "transcription" if query.get("intent") == "transcription" else "realtime"
    modality = "audio" if quartet.voice.names else "text"
    opening = {"type": kind, "model": query.get("model"), "output_modalities": [modality]}
    session.configure(checked(SessionSettings, opening))
    await session.run()


def realtime_error(error: HttpError, client_event_id: str | None = None) -> Json:
    fault = openai_error(error)["error"] | {"event_id": client_event_id}
    return {"type": "error", "event_id": new_id("event"), "error": fault}


class _Session:
    def __init__(self, quartet: Quartet, socket: TalkSocket, visitor: str) -> None:
        self._id = new_id("sess")
        self._quartet = quartet
        self._limits = quartet.settings.limits
        self._socket = socket
        self._turns = Turns(quartet, socket, visitor)
        self._conversation = self._turns.conversation
        self._emit = self._turns.emit
        self._next_response = 0.0  # by the event loop's clock
        self._resampler = Resampler(self._settings.audio.input.format.pcm, RATE)

    @property
    def _settings(self) -> SessionSettings:
        return self._turns.settings

    async def run(self) -> None:
        self._emit_settings("session.created")
        try:
            await self._socket.serve(self._turns.listener, self._receive)
        finally:
            self._turns.close()

    def configure(self, settings: SessionSettings) -> None:
        """Nothing changes unless all of it is valid."""
        quartet = self._quartet
        heard = settings.audio.input
        transcription = heard.transcription or Transcription()
        options = transcription.options
        speech_model = own_name(quartet, transcription.model, "speech")
        if speech_model or settings.type == "transcription":
            quartet.speech.model(speech_model)
        if settings.type == "realtime":
            settings.model = quartet.chat.model(own_name(quartet, settings.model, "chat")).name
            self._check_answering(settings)
        if heard.format.pcm != self._settings.audio.input.format.pcm:
            self._resampler = Resampler(heard.format.pcm, RATE)
        self._turns.configure(settings, speech_model, options)

    def _check_answering(self, settings: SessionSettings) -> None:
        self._limits.check("text_chars", len(settings.instructions), "The instructions have {} characters")
        _ = settings.sampling, settings.options  # which refuse what is wrong with them
        if settings.speaks:
            self._quartet.voice.check(settings.audio.output.voice, settings.audio.output.speed)

    async def _receive(self, message: str | bytes) -> None:
        """A bad event gets an error, and the session goes on."""
        event_id = None
        try:
            event = await work_on(
                len(message), lambda: parse_json(message, self._limits, "The event", max_nodes=MAX_NODES)
            )
            if not isinstance(event, dict):
                raise BadInput("An event must be a JSON object.")
            event_id = _field(event, "event_id", str, "")[:512] or None
            if event.get("type") == "session.update" and len(message) > MAX_SETTINGS_CHARS:
                raise HttpError(413, f"The settings have over {MAX_SETTINGS_CHARS:,} characters.", "limit_exceeded")
            await self._handle(event)
        except (QuartetError, HttpError) as error:
            self._socket.send(realtime_error(as_http_error(error), event_id))

    async def _handle(self, event: Json) -> None:
        match kind := event.get("type"):
            case "session.update":
                self.configure(self._settings.updated(_field(event, "session", dict)))
                self._emit_settings("session.updated")
            case "input_audio_buffer.append":
                await self._append(_field(event, "audio", str))
            case "input_audio_buffer.commit":
                await self._turns.commit()
            case "input_audio_buffer.clear":
                self._turns.clear()
                self._emit("input_audio_buffer.cleared")
            case "conversation.item.create":
                item = await self._read_item(_field(event, "item", dict))
                self._turns.add(item, _field(event, "previous_item_id", str, "") or None)
            case "conversation.item.retrieve":
                item = self._conversation.find(_field(event, "item_id", str))
                self._emit("conversation.item.retrieved", item=item.shown)
            case "conversation.item.delete":
                self._conversation.remove(_field(event, "item_id", str))
                self._emit("conversation.item.deleted", item_id=event["item_id"])
            case "conversation.item.truncate":
                self._turns.truncate(_field(event, "item_id", str), _field(event, "audio_end_ms", int))
            case "response.create":
                await self._create_response(dict(_field(event, "response", dict, {})))
            case "response.cancel":
                self._turns.cancel(_field(event, "response_id", str, ""))
            case _:
                raise HttpError(400, f"The event type {str(kind)[:60]!r} is not supported.", "invalid_event")

    async def _append(self, encoded: str) -> None:
        self._quartet.speech.model(self._turns.listener.model)  # refuses, on a server that has none
        audio = await work_on(len(encoded), lambda: from_base64(encoded, "audio"))
        for start in range(0, len(audio), AUDIO_BYTES):
            await self._turns.hear(self._resampler(audio[start : start + AUDIO_BYTES])[0])

    async def _create_response(self, fields: Json) -> None:
        """All but three of its fields are settings for this response alone."""
        if self._settings.type == "transcription":
            raise BadInput("A transcription session has no responses.")
        loop = asyncio.get_running_loop()
        if self._next_response > loop.time():
            await asyncio.sleep(self._next_response - loop.time())
        self._next_response = loop.time() + RESPONSE_SECONDS
        is_apart = fields.pop("conversation", "auto") == "none"
        metadata = _field(fields, "metadata", dict, {}) or None
        entries = None if fields.get("input") is None else _field(fields, "input", list)
        self._limits.check("messages", len(entries or ()), "The input has {} items")
        settings = self._settings.updated({name: fields[name] for name in fields.keys() - {"metadata", "input"}})
        self._check_answering(settings)
        items = None if entries is None else [await self._read_item(entry) for entry in entries]
        self._turns.respond(settings, items, is_apart=is_apart, metadata=metadata)

    async def _read_item(self, entry: object) -> Item:
        match entry:
            case {"type": "item_reference", "id": str(item_id)}:
                return self._conversation.find(item_id)
        item = checked(Item, entry)
        item.check()
        for part in item.content or ():
            if part.type == "input_audio" and part.audio and not part.transcript:
                part.transcript = await self._transcribe(part)
            part.audio = None
        return item

    async def _transcribe(self, part: Content) -> str:
        resampler = Resampler(self._settings.audio.input.format.pcm, RATE)
        samples = await asyncio.to_thread(lambda: resampler(from_base64(part.audio or "", "audio")))
        return await self._turns.listener.transcribe(samples[0])

    def _emit_settings(self, kind: str) -> None:
        shown = self._settings.model_dump()
        if self._settings.type == "transcription":
            shown = {"type": "transcription", "audio": {"input": shown["audio"]["input"]}}
        self._emit(kind, session={"id": self._id, "object": "realtime.session", **shown})


def _field(event: Json, name: str, kind: type[T], default: T | None = None) -> Any:
    value = default if event.get(name) is None else event[name]
    if type(value) is not kind:
        noun = {str: "a text", int: "a whole number", dict: "an object", list: "a list"}[kind]
        raise BadInput(f"{name} must be {noun}.")
    return value
