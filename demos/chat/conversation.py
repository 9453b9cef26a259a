"""A conversation as the browser stores it and as it is exported. docs/chat.md describes the format."""

import json
import secrets
from dataclasses import dataclass, field, replace
from typing import Any

from demos.ui.markup import answer_markdown, inert, split_reasoning
from engines import BadInput, Limits, Message, parse_json

FORMAT, VERSION = "quartet-chat", 1


@dataclass(frozen=True)
class Conversation:
    turns: tuple[Message, ...] = ()
    system: str = ""
    id: str = field(default_factory=lambda: secrets.token_hex(8))

    def plus(self, *turns: Message) -> "Conversation":
        return replace(self, turns=self.turns + turns)

    def before(self, index: int) -> "Conversation":
        return replace(self, turns=self.turns[:index])

    def question_at(self, index: int) -> int:
        """The place of the last user's message at or before `index`."""
        places = [place for place, turn in enumerate(self.turns[: index + 1]) if turn.role == "user"]
        if not places:
            raise BadInput("There is no question before this answer.")
        return places[-1]

    def prompt(self) -> list[Message]:
        """Reasoning models are trained not to see their earlier reasoning."""
        system = [Message("system", self.system)] if self.system.strip() else []
        turns = (Message(t.role, split_reasoning(t.text)[1]) if t.role == "assistant" else t for t in self.turns)
        return [*system, *turns]

    def shown(self) -> list[dict[str, str]]:
        return [
            {"role": turn.role, "content": (inert if turn.role == "user" else answer_markdown)(turn.text)}
            for turn in self.turns
        ]

    def dump(self) -> str:
        messages = [{"role": turn.role, "content": turn.text} for turn in self.turns]
        saved = {"format": FORMAT, "version": VERSION, "id": self.id, "system": self.system, "messages": messages}
        return json.dumps(saved)


def load(text: str | None, limits: Limits) -> Conversation:
    return from_json(parse_json(text, limits, "The conversation")) if text else Conversation()


def from_json(value: Any) -> Conversation:
    """Quartet's own format, or messages as OpenAI's API takes them, bare or under `messages`."""
    saved = value if isinstance(value, dict) else {"messages": value}
    if saved.get("format") == FORMAT and saved.get("version") != VERSION:
        raise BadInput(f"This conversation has format version {saved.get('version')}; this Quartet reads {VERSION}.")
    if not isinstance(saved.get("messages"), list):
        raise BadInput("The conversation has no list of messages.")
    messages = [_message(number, message) for number, message in enumerate(saved["messages"], 1)]
    systems = [str(saved.get("system") or ""), *(message.text for message in messages if message.role == "system")]
    turns = tuple(message for message in messages if message.role != "system")
    conversation = Conversation(turns, "\n\n".join(filter(None, systems)))
    return replace(conversation, id=str(saved["id"])) if saved.get("id") else conversation


def _message(number: int, message: Any) -> Message:
    match message:
        case {"role": role, "content": str(text)}:
            return Message(role, text.encode(errors="replace").decode())
        case {"role": role, "content": list(parts)} if all(isinstance(p, dict) and "text" in p for p in parts):
            return _message(number, {"role": role, "content": "".join(str(part["text"]) for part in parts)})
    raise BadInput(f"Message {number} needs a role and text content.")
