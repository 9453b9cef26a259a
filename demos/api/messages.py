"""OpenAI's chat messages as the engines' values."""

import json
from collections.abc import Callable, Iterator
from typing import Any

from demos.api.bodies import GenerationBody
from demos.api.model_names import chat_name
from demos.web import Json
from demos.web.async_stream import gather, result_of
from demos.web.base64_data import from_base64, from_data_url
from demos.web.work import work_on
from engines import BadInput, Document, Message, Picture, Quartet, Rows, ToolCall
from engines.internal import MessageRole, Part

ROLES: dict[str, MessageRole] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
    "tool": "tool",
}
PART_TYPES = "text, image_url, file, prompt_embeds"


async def read_conversation(
    quartet: Quartet, body: GenerationBody, entries: list[Json], visitor: str
) -> tuple[str | None, list[Message]]:
    """The name of the model that is to answer, and the messages. A hosted model would see pictures, so ours must."""
    model = chat_name(quartet, body.model, with_ids=bool(body.logit_bias))
    quartet.chat.model(model)  # an unknown name is refused before any file is read
    messages = await MessageReader(quartet, model, visitor).read(entries)
    has_pictures = any(isinstance(part, Picture) for message in messages for part in message.parts)
    if model != body.model and has_pictures:
        model = quartet.chat.route(model, look=True).model.name
    return model, messages


class MessageReader:
    """Reads one request's messages. Its pictures, and its rows, are decoded together, so that their sum is judged."""

    def __init__(self, quartet: Quartet, model: str | None, visitor: str) -> None:
        self._quartet = quartet
        self._model = model
        self._visitor = visitor
        # The results of decoding, in the order of their parts.
        self._pictures: Iterator[Picture] = iter(())
        self._rows: Iterator[Rows] = iter(())

    async def read(self, entries: list[Json]) -> list[Message]:
        parts = self._checked_parts(entries)
        self._rows = iter(await self._read_rows(parts))
        self._pictures = iter(await self._read_pictures(parts))
        return [await self._message(entry) for entry in entries]

    def _checked_parts(self, entries: list[Json]) -> list[Any]:
        """All that can be refused without decoding anything."""
        limits = self._quartet.settings.limits
        limits.check("messages", len(entries), "The conversation has {} messages")
        count = sum(len(_content(entry)) + len(_field(entry, "tool_calls", list)) for entry in entries)
        limits.check("message_parts", count, "The messages have {} parts")
        for entry in entries:
            _role(entry)
        parts = [part for entry in entries for part in _content(entry)]
        kinds = list(map(_kind, parts))
        limits.check("images", kinds.count("image_url"), "There are {} images")
        limits.check("documents", kinds.count("file"), "There are {} files")
        texts = (_text(part) for part, kind in zip(parts, kinds, strict=True) if kind == "text")
        limits.check("text_chars", sum(map(len, texts)), "The text has {} characters")
        return parts

    async def _read_rows(self, parts: list[Any]) -> list[Rows]:
        encoded = [part["data"] for part in parts if _kind(part) == "prompt_embeds"]
        if not encoded:
            return []
        files = await _decoded(from_base64, encoded, "prompt_embeds")
        return await gather(self._quartet.inject.read(files, model=self._model, visitor=self._visitor))

    async def _read_pictures(self, parts: list[Any]) -> list[Picture]:
        images = [part["image_url"] for part in parts if _kind(part) == "image_url"]
        if not images:
            return []
        files = await _decoded(from_data_url, [image["url"] for image in images], "image_url")
        details: list[Any] = [_detail(image.get("detail")) for image in images]
        sources = list(zip(files, details, strict=True))
        return await gather(self._quartet.vision.read(sources, visitor=self._visitor))

    async def _message(self, entry: Json) -> Message:
        for name in ("function_call", "audio"):
            if entry.get(name):
                raise BadInput(f"The message field {name} is not supported.")
        return Message(
            role=_role(entry),
            content=tuple([await self._part(part) for part in _content(entry)]),
            tool_calls=tuple(map(_call, _field(entry, "tool_calls", list))),
            tool_call_id=_field(entry, "tool_call_id", str),
            reasoning=_field(entry, "reasoning_content", str) or _field(entry, "reasoning", str),
        )

    async def _part(self, part: Any) -> Part:
        match _kind(part):
            case "prompt_embeds":
                return next(self._rows)
            case "image_url":
                return next(self._pictures)
            case "file":
                return await self._document(part["file"]["file_data"], _field(part["file"], "filename", str))
        return _text(part)

    async def _document(self, data: str, name: str) -> Document:
        # OpenAI's reference says that file_data is base64, and its examples make it a data URL.
        [file] = await _decoded(from_data_url if ":" in data[:10] else from_base64, [data], "file_data")
        return await result_of(self._quartet.documents.read(file, name=name, visitor=self._visitor), Document)


async def _decoded(decode: Callable[[str, str], bytes], texts: list[str], name: str) -> list[bytes]:
    return await work_on(sum(map(len, texts)), lambda: [decode(text, name) for text in texts])


def _kind(part: object) -> str:
    """One of PART_TYPES, for a part that has all which that type needs."""
    match part:
        case str() | {"type": "text", "text": str()} | {"type": "refusal", "refusal": str()}:
            return "text"
        case {"type": "prompt_embeds", "data": str()}:
            return "prompt_embeds"
        case {"type": "image_url", "image_url": {"url": str()}}:
            return "image_url"
        case {"type": "file", "file": {"file_data": str()}}:
            return "file"
        case {"type": "file", "file": {"file_id": str()}}:
            raise BadInput("file_id is not supported, since no files are stored. Send the file as file_data.")
    kind = part.get("type") if isinstance(part, dict) else part
    raise BadInput(f"The content part {str(kind)[:40]!r} is incomplete, or not one of {PART_TYPES}.")


def _detail(name: object) -> object:
    return "high" if name == "original" else name or "auto"


def _text(part: str | Json) -> str:
    return part if isinstance(part, str) else part[part["type"]]


def _role(entry: Json) -> MessageRole:
    role = entry.get("role")
    if not isinstance(role, str) or role not in ROLES:
        raise BadInput(f"The role {str(role)[:40]!r} is not supported. Use {', '.join(ROLES)}.")
    return ROLES[role]


def _content(entry: Json) -> list[Any]:
    match entry.get("content"):
        case str(text):
            return [text]
        case list(parts):
            return parts
        case None if _role(entry) in ("assistant", "tool"):
            return [""]
    raise BadInput("A message's content must be a text or a list of parts.")


def _field(entry: Json, name: str, kind: type[str] | type[list[Any]]) -> Any:
    """An optional field. One that is missing or null is empty."""
    value = entry.get(name) or kind()
    if not isinstance(value, kind):
        raise BadInput(f"{name} must be {'a text' if kind is str else 'a list'}.")
    return value


def _call(entry: object) -> ToolCall:
    match entry:
        case {"id": str(call_id), "function": {"name": str(name)} as function}:
            arguments = function.get("arguments") or "{}"
            if isinstance(arguments, dict):  # as Ollama's and Hugging Face's clients keep them
                arguments = json.dumps(arguments, ensure_ascii=False)
            return ToolCall(name, arguments, call_id)
    raise BadInput("Each of a message's tool_calls needs an id, and a function with a name.")
