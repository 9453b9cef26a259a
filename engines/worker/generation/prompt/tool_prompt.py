"""Showing a model its tools, and the calls and results so far: through its template, or else in plain text."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from engines.types.tools import Tool
from engines.worker.generation.formats.tools import FALLBACK, JSON_IN_TAGS, TOOL_FORMATS, ToolFormat, expand
from engines.worker.generation.prompt.template import HELLO, ChatTemplate, TemplateMessage

Definition = dict[str, Any]  # a tool, in OpenAI's shape

INSTRUCTIONS = """You can call these functions:
{tools}

If one of them can help with the user's request, answer with nothing but the call, in this form:
<tool_call>
{{"name": "function_name", "arguments": {{"argument_name": "value"}}}}
</tool_call>"""
# It follows the results. Told of them any sooner, a small model makes one up instead of calling.
AFTER_RESULTS = "Now say in plain words what this result means for my question."

_PROBE_TOOL = Tool("probe_tool", "Probes.", {"type": "object", "properties": {"key": {"type": "string"}}})
_PROBE_CALL = {"id": "probe0001", "type": "function", "function": {"name": "probe_tool", "arguments": {"key": "a"}}}
_PROBE_LOOP = (
    HELLO,
    {"role": "assistant", "content": "", "tool_calls": [_PROBE_CALL]},
    {"role": "tool", "content": "Done", "name": "probe_tool", "tool_call_id": "probe0001"},
)


@dataclass(frozen=True)
class ToolPrompt:
    """How much of the work with tools one template does itself, and the format that its model writes."""

    format: ToolFormat = FALLBACK
    lists_tools: bool = False
    writes_calls: bool = False

    @classmethod
    def of(cls, template: ChatTemplate) -> "ToolPrompt":
        tools = [definition(_PROBE_TOOL)]
        listing = template.probe([HELLO], tools=tools)
        if _PROBE_TOOL.name not in listing:
            return cls()
        loop = template.probe(_PROBE_LOOP, tools=tools).rpartition(HELLO["content"])[2]
        for format_ in TOOL_FORMATS:
            if _reads_probe(format_, loop):
                return cls(format_, lists_tools=True, writes_calls=True)
        # SmolLM3's template describes the calls, and expects earlier ones as text.
        if _PROBE_TOOL.name not in loop and "<tool_call>" in listing:
            return cls(JSON_IN_TAGS, lists_tools=True)
        return cls()

    def adapt(
        self, messages: Sequence[TemplateMessage], tools: Sequence[Definition], *, takes_system: bool
    ) -> list[TemplateMessage]:
        """The messages, with whatever the template would leave out written into their text."""
        if self.writes_calls:
            return list(_one_call_each(messages) if self.format.separator is None else messages)
        messages = [_with_calls_as_text(message) for message in messages]
        if self.lists_tools:
            return messages
        messages = list(_with_results_as_text(messages))
        return _with_instructions(messages, tools, takes_system) if tools else messages


def definition(tool: Tool) -> Definition:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return {"type": "function", "function": function}


def _reads_probe(format_: ToolFormat, written: str) -> bool:
    arguments = r' \{ "key": "a" \}'
    if format_.tags:
        arguments = format_.tags.opening.replace("NAME", "key") + "a" + format_.tags.closing
    pattern = format_.opening + format_.head + arguments + format_.tail + format_.closing
    return bool(re.search(expand(pattern, _PROBE_TOOL.name), written))


def _one_call_each(messages: Sequence[TemplateMessage]) -> Iterator[TemplateMessage]:
    """Calls that were made together become a message each, followed by its result."""
    waiting: list[TemplateMessage] = []
    after_result = False
    for message in messages:
        if message["role"] == "tool" and after_result and waiting:
            yield waiting.pop(0)
        after_result = message["role"] == "tool"
        calls = message.get("tool_calls")
        if calls:
            waiting = [{"role": "assistant", "content": "", "tool_calls": [call]} for call in calls[1:]]
        yield message | {"tool_calls": calls[:1]} if calls else message


def _with_calls_as_text(message: TemplateMessage) -> TemplateMessage:
    calls = [_tagged("tool_call", _json(call["function"])) for call in message.get("tool_calls", ())]
    others = {key: value for key, value in message.items() if key != "tool_calls"}
    return others | {"content": "\n".join(filter(None, [message["content"], *calls]))}


def _with_results_as_text(messages: Sequence[TemplateMessage]) -> Iterator[TemplateMessage]:
    """Results join the user's message beside them, since many templates insist that the speakers alternate."""
    for _, group in groupby(messages, lambda message: message["role"] in ("user", "tool")):
        run = list(group)
        if all(message["role"] != "tool" for message in run):
            yield from run
            continue
        texts = [_tagged("tool_response", m["content"]) if m["role"] == "tool" else m["content"] for m in run]
        if run[-1]["role"] == "tool":
            texts.append(AFTER_RESULTS)
        yield {"role": "user", "content": "\n".join(texts)}


def _with_instructions(
    messages: Sequence[TemplateMessage], tools: Sequence[Definition], takes_system: bool
) -> list[TemplateMessage]:
    instructions = INSTRUCTIONS.format(tools="\n".join(_json(tool["function"]) for tool in tools))
    first, *others = messages
    if first["role"] == "system":
        return [first | {"content": f"{first['content']}\n\n{instructions}"}, *others]
    if takes_system:
        return [{"role": "system", "content": instructions}, *messages]
    return [first | {"content": f"{instructions}\n\n{first['content']}"}, *others]


def _tagged(tag: str, text: str) -> str:
    return f"<{tag}>\n{text}\n</{tag}>"


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
