"""A conversation in the shape that every template takes: one system prompt, and then speakers who alternate."""

from collections.abc import Iterable
from dataclasses import replace

from engines.types import catalogue
from engines.types.messages import Message, Part
from engines.types.model import WorkerSpec
from engines.types.requests import Generate
from engines.worker.generation.prompt.template import ChatTemplate

GAP = "\n\n"


def with_system_prompt(request: Generate, spec: WorkerSpec, template: ChatTemplate | None = None) -> Generate:
    """The caller's system messages become one, at the start. A caller who sends none gets the model's."""
    if request.raw:
        return request
    system = [message for message in request.messages if message.role == "system"]
    others = [message for message in request.messages if message.role != "system"]
    default = spec.options.system_prompt
    if default is None:
        default = catalogue.system_prompt(template.source if template else spec.name)
    if default and not system:
        system = [Message("system", default)]
    return replace(request, messages=(*joined_turns(system), *others))


def joined_turns(messages: Iterable[Message]) -> list[Message]:
    """What one speaker says twice in a row becomes one message. Calls and their results stay apart."""
    turns: list[list[Message]] = []
    for message in messages:
        last = turns[-1][-1] if turns else None
        if last and last.role == message.role != "tool" and not last.tool_calls:
            turns[-1].append(message)
        else:
            turns.append([message])
    return [_joined(turn) if len(turn) > 1 else turn[0] for turn in turns]


def _joined(turn: list[Message]) -> Message:
    parts: list[Part] = []
    for message in turn:
        if any(message.parts):
            parts += (GAP, *message.parts) if parts else message.parts
    reasoning = GAP.join(message.reasoning for message in turn if message.reasoning)
    return replace(turn[-1], content=tuple(parts), reasoning=reasoning)
