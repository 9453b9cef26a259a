"""Tool calls, read from an answer while it streams."""

from collections.abc import Mapping, Sequence

from engines.types.events import ToolCallDelta
from engines.types.tools import Tool, new_call_id
from engines.worker.generation.formats.tools import ToolFormat
from engines.worker.generation.output.arguments import ArgumentReader, JsonArguments, TaggedArguments
from engines.worker.generation.output.relaxing import check
from engines.worker.generation.output.schema import Schema, has_sets, without_repeats
from engines.worker.generation.output.text_stream import safe_length


def schema_name(tool: Tool) -> str:
    return f"The schema of the tool {tool.name}"


class CallFinder:
    """Passes on an answer's text, and holds back whatever is or could become the start of its calls."""

    def __init__(self, format_: ToolFormat, tools: Sequence[Tool], *, constrained: bool) -> None:
        """A `constrained` answer is calls from its start or not at all, and its grammar tells which."""
        first = format_.first_triggers if constrained else format_.first_triggers_of([tool.name for tool in tools])
        self._first_triggers = (*first, *format_.triggers)
        self._triggers = () if constrained else format_.triggers
        self._held = ""
        self._at_start = True

    def push(self, text: str) -> tuple[str, str]:
        """The text that is certain, and all from a trigger on if one has come."""
        text = self._held + text
        self._held = ""
        if self._at_start:
            start = text.lstrip()
            if any(trigger.startswith(start) and trigger != start for trigger in self._first_triggers):
                self._held = text
                return "", ""
            self._at_start = False
            if start.startswith(self._first_triggers):
                return "", start
        found = [text.index(trigger) for trigger in self._triggers if trigger in text]
        if found:
            return text[: min(found)], text[min(found) :]
        # The white space before a call is layout.
        safe = text[: safe_length(text, self._triggers)].rstrip()
        self._held = text[len(safe) :]
        return safe, ""

    def flush(self) -> str:
        return self._held


class CallReader:
    """Turns the text of a run of calls into deltas. The grammar has ensured its form."""

    def __init__(self, format_: ToolFormat, tools: Sequence[Tool], checked: Mapping[str, Schema]) -> None:
        """`checked` has, by a tool's name, the whole of a schema that the grammar holds to only in part."""
        self.count = 0
        self.unread = ""
        self._format = format_
        self._head = format_.head_reader()
        self._tools = {tool.name: tool for tool in tools}
        self._arguments: ArgumentReader | None = None  # inside a call
        self._checked = checked
        self._waiting_tool: Tool | None = None  # the call's tool, if its arguments must wait until they are whole
        self._waiting = ""

    def push(self, text: str) -> list[ToolCallDelta]:
        self.unread += text
        deltas = []
        while self.unread:
            delta = self._read_arguments(self._arguments) if self._arguments else self._read_head()
            if not delta:
                break
            if delta.name or delta.arguments:
                deltas.append(delta)
        return deltas

    def _read_head(self) -> ToolCallDelta | None:
        head = self._head.search(self.unread)
        if not head or head["name"] not in self._tools:
            return None
        tool = self._tools[head["name"]]
        tags = self._format.tags
        self._arguments = TaggedArguments(tool, tags, self._format.tail) if tags else JsonArguments()
        self._waiting_tool = tool if has_sets(tool.parameters) or tool.name in self._checked else None
        self.unread = self.unread[head.end() :]
        self.count += 1
        return ToolCallDelta(self.count - 1, id=new_call_id(), name=tool.name)

    def _read_arguments(self, reader: ArgumentReader) -> ToolCallDelta:
        arguments = reader.push(self.unread)
        self.unread = reader.rest or ""
        is_whole = reader.rest is not None
        if is_whole:
            self._arguments = None
        if tool := self._waiting_tool:
            self._waiting += arguments
            arguments = ""
            if is_whole:
                arguments = without_repeats(self._waiting, tool.parameters)
                if tool.name in self._checked:
                    check(arguments, self._checked[tool.name], schema_name(tool))
                self._waiting = ""
        return ToolCallDelta(self.count - 1, arguments=arguments)
