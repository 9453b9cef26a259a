"""A conversation's messages as the dicts that chat templates read."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

from engines.types.errors import BadInput
from engines.types.messages import Message
from engines.types.tools import ToolCall, plain_json
from engines.worker.generation.output.reasoning import split_reasoning
from engines.worker.generation.prompt.escaping import Escaper
from engines.worker.generation.prompt.template import TemplateMessage


def template_messages(messages: Sequence[Message], escaper: Escaper) -> Iterator[TemplateMessage]:
    """Each message must hold text alone. All that a user wrote comes out escaped."""
    calls: Sequence[ToolCall] = ()
    for is_result, group in groupby(messages, lambda message: message.role == "tool"):
        if is_result:
            yield from _results(list(group), calls, escaper)
            continue
        for message in group:
            calls = message.tool_calls
            yield _spoken(message, escaper)


def with_reasoning_apart(message: Message) -> Message:
    """Many clients keep an answer's reasoning in its text, and some templates refuse that."""
    if message.role != "assistant" or message.reasoning:
        return message
    split = split_reasoning(message.text)
    return replace(message, content=split.text, reasoning=split.reasoning) if split.text != message.text else message


def _spoken(message: Message, escaper: Escaper) -> TemplateMessage:
    fields: TemplateMessage = {"role": message.role, "content": message.text}
    if message.tool_calls:
        fields["tool_calls"] = [_call(call) for call in message.tool_calls]
    if message.reasoning:
        fields["reasoning_content"] = message.reasoning
        if not (message.tool_calls and message.text):  # gpt-oss's template refuses all three together
            fields["thinking"] = message.reasoning
    marked: TemplateMessage = escaper.mark_json(fields)
    return marked


def _results(results: Sequence[Message], calls: Sequence[ToolCall], escaper: Escaper) -> Iterator[TemplateMessage]:
    """In the order of their calls, which is all that most templates give a model to pair them by."""
    places = {call.id: place for place, call in enumerate(calls)}
    names = {call.id: call.name for call in calls}
    for result in sorted(results, key=lambda result: places.get(result.tool_call_id, len(calls))):
        name = names.get(result.tool_call_id, "")
        fields = {"role": "tool", "content": result.text, "name": name, "tool_call_id": _short(result.tool_call_id)}
        yield escaper.mark_json(fields)


def _call(call: ToolCall) -> dict[str, Any]:
    return {"id": _short(call.id), "type": "function", "function": {"name": call.name, "arguments": _arguments(call)}}


def _arguments(call: ToolCall) -> object:
    """Templates want an object. Arguments that were cut off, or never were JSON, stay text."""
    try:
        return plain_json(json.loads(call.arguments or "{}"), "The arguments")
    except (ValueError, RecursionError, BadInput):
        return call.arguments


def _short(call_id: str) -> str:
    """Mistral's templates insist on nine letters or digits."""
    return hashlib.sha256(call_id.encode()).hexdigest()[:9]
