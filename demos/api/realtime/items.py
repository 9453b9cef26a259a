"""A session's conversation: OpenAI's items, and the messages that they make for the model."""

import secrets
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

from pydantic import Field

from demos.api.realtime.settings import Fields
from demos.web import Json
from engines import BadInput, Limits, Message, ToolCall

NEEDED = {"message": ("role",), "function_call": ("name", "arguments"), "function_call_output": ("call_id", "output")}


def new_id(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(12)}"


class Content(Fields):
    type: Literal["input_text", "input_audio", "output_text", "output_audio"]
    text: str | None = None
    transcript: str | None = None
    audio: str | None = Field(default=None, exclude=True)  # only its transcript is kept


class Item(Fields):
    id: str = Field(default_factory=lambda: new_id("item"), max_length=200)
    object: Literal["realtime.item"] = "realtime.item"
    type: Literal["message", "function_call", "function_call_output"] = "message"
    status: Literal["completed", "incomplete", "in_progress"] = "completed"
    role: Literal["system", "user", "assistant"] | None = None
    content: list[Content] | None = Field(default=None, max_length=100)
    name: str | None = Field(default=None, max_length=200)
    call_id: str | None = Field(default=None, max_length=200)
    arguments: str | None = None
    output: str | None = None

    @property
    def shown(self) -> Json:
        return self.model_dump(exclude_none=True)

    @property
    def text(self) -> str:
        texts = [part.text or part.transcript for part in self.content or ()]
        return "\n".join(filter(None, [*texts, self.arguments, self.output]))

    def check(self) -> None:
        for name in NEEDED[self.type]:
            if getattr(self, name) is None:
                raise BadInput(f"An item of the type {self.type} needs {name}.")


@dataclass
class SentAudio:
    """What has been sent of an item's sound, for `conversation.item.truncate`."""

    seconds: float = 0.0
    text: list[tuple[float, str]] = field(default_factory=list)  # pieces, and the second by which each is said

    def between(self, start: float, end: float) -> str:
        return "".join(piece for seconds, piece in self.text if start <= seconds <= end)


class Conversation:
    def __init__(self, limits: Limits) -> None:
        self.id = new_id("conv")
        self.items: list[Item] = []
        self.audio: dict[str, SentAudio] = {}  # by item
        self._limits = limits

    def find(self, item_id: str) -> Item:
        for item in self.items:
            if item.id == item_id:
                return item
        raise BadInput(f"The conversation has no item {item_id[:60]!r}.")

    def check_room(self, item: Item) -> None:
        self._limits.check("messages", len(self.items) + 1, "The conversation has {} items")
        characters = sum(len(each.text) for each in [*self.items, item])
        self._limits.check("text_chars", characters, "The conversation has {} characters")

    def add(self, item: Item, after: str | None = None) -> None:
        """At the end, unless `after` is an item's id, or "root" for the beginning."""
        if any(each.id == item.id for each in self.items):
            raise BadInput(f"The conversation already has an item {item.id!r}.")
        place = len(self.items) if after is None else 0 if after == "root" else self.items.index(self.find(after)) + 1
        self.items.insert(place, item)

    def remove(self, item_id: str) -> None:
        self.items.remove(self.find(item_id))
        self.audio.pop(item_id, None)

    def id_before(self, item: Item) -> str | None:
        place = self.items.index(item) if item in self.items else 0
        return self.items[place - 1].id if place else None


def messages_of(instructions: str, items: Iterable[Item]) -> tuple[Message, ...]:
    """Neighbours of one role are joined, so a question is whole again if its first answer was never heard."""
    messages = [Message("system", instructions)] if instructions else []
    for item in items:
        if item.type == "function_call_output":
            messages.append(Message("tool", item.text, tool_call_id=item.call_id or ""))
            continue
        if item.type == "function_call":
            message = Message("assistant", "", (ToolCall(item.name or "", item.text, item.call_id or item.id),))
        elif item.text.strip():
            message = Message(item.role or "user", item.text)
        else:
            continue
        if messages and messages[-1].role == message.role:
            before = messages.pop()
            text = "\n".join(filter(None, [before.text, message.text]))
            message = replace(message, content=text, tool_calls=before.tool_calls + message.tool_calls)
        messages.append(message)
    return tuple(messages)
