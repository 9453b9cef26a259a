"""OpenAI's chat messages as the engines' values."""

import base64
import json
from typing import Any

from starlette.concurrency import run_in_threadpool

from demos.api.http import Json
from demos.web.async_stream import gather
from engines import BadInput, Document, Message, MessageRole, Part, Quartet, ToolCall, Unavailable

ROLES: dict[str, MessageRole] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
    "tool": "tool",
}
PART_TYPES = "text, image_url, file, prompt_embeds"


class MessageReader:
    """Reads one request's messages. Pictures, files and rows are decoded off the event loop."""

    def __init__(self, quartet: Quartet, model: str | None, visitor: str) -> None:
        self._quartet = quartet
        self._model = model
        self._visitor = visitor

    async def read(self, entries: list[Json]) -> list[Message]:
        limits = self._quartet.settings.limits
        limits.check("messages", len(entries), "The conversation has {} messages")
        kinds = [part.get("type") for entry in entries for part in _content(entry) if isinstance(part, dict)]
        limits.check("images", kinds.count("image_url"), "There are {} images")
        limits.check("documents", kinds.count("file"), "There are {} files")
        return [await self._message(entry) for entry in entries]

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

    async def _part(self, part: object) -> Part:
        match part:
            case str(text) | {"type": "text", "text": str(text)} | {"type": "refusal", "refusal": str(text)}:
                return text
            case {"type": "prompt_embeds", "data": str(data)}:
                rows = await run_in_threadpool(from_base64, data, "prompt_embeds")
                return await run_in_threadpool(self._quartet.inject.load, rows, model=self._model)
            case {"type": "image_url", "image_url": {"url": str(url)} as image}:
                picture = await run_in_threadpool(_from_data_url, url, "image_url")
                return await run_in_threadpool(self._quartet.vision.load, picture, image.get("detail") or "auto")
            case {"type": "file", "file": {"file_data": str(data)} as file}:
                return await self._document(data, _field(file, "filename", str))
            case {"type": "file", "file": {"file_id": str()}}:
                raise BadInput("file_id is not supported, since no files are stored. Send the file as file_data.")
        kind = part.get("type") if isinstance(part, dict) else part
        raise BadInput(f"The content part {str(kind)[:40]!r} is incomplete, or not one of {PART_TYPES}.")

    async def _document(self, data: str, name: str) -> Document:
        # OpenAI's reference says that file_data is base64, and its examples make it a data URL.
        decode = _from_data_url if ":" in data[:10] else from_base64
        file = await run_in_threadpool(decode, data, "file_data")
        for event in await gather(self._quartet.documents.read(file, name=name, visitor=self._visitor)):
            if isinstance(event, Document):
                return event
        raise Unavailable("Reading the file was cut off.")


def from_base64(text: str, name: str) -> bytes:
    """Either alphabet, with or without padding and line breaks."""
    try:
        return base64.b64decode("".join(text.split()).rstrip("=") + "==", b"-_")
    except ValueError:
        raise BadInput(f"The data of {name} is not base64.") from None


def _from_data_url(url: str, name: str) -> bytes:
    header, comma, data = url.partition(",")
    if not (comma and header.startswith("data:") and header.endswith(";base64")):
        raise BadInput(f"{name} takes only data URLs (data:TYPE;base64,...). Nothing is fetched.")
    return from_base64(data, name)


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
