"""An answer as one value."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from engines.types.documents import Sources
from engines.types.events import Delta, Echo, Finished, Progress, SampledToken, Started, TextEvent, ToolCallDelta
from engines.types.messages import Message
from engines.types.tools import ToolCall


@dataclass
class Reply:
    """An answer so far, gathered from its events."""

    text: str = ""
    tokens: tuple[SampledToken, ...] = ()
    progress: Progress | None = None
    started: Started | None = None
    finished: Finished | None = None
    reasoning: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    sources: Sources | None = None
    echo: Echo | None = None
    index: int = 0  # which of a request's `n` answers this is; the others' events are passed over

    @property
    def message(self) -> Message:
        """The answer as the conversation's next message."""
        return Message("assistant", self.text, tool_calls=self.tool_calls, reasoning=self.reasoning)

    def add(self, events: Iterable[TextEvent]) -> "Reply":
        for event in events:
            match event:
                case Progress():
                    self.progress = event
                case Sources():
                    self.sources = event
                case Started():
                    self.started = event
                case Echo():
                    self.echo = event
                case Delta() if event.index == self.index:
                    self._add_delta(event)
                case Finished() if event.index == self.index:
                    self.finished = event
        return self

    def _add_delta(self, delta: Delta) -> None:
        self.text += delta.text
        self.tokens += delta.tokens
        self.reasoning += delta.reasoning
        for call in delta.tool_calls:
            self._add_call(call)

    def _add_call(self, delta: ToolCallDelta) -> None:
        calls = list(self.tool_calls)
        if delta.index < len(calls):
            calls[delta.index] = replace(calls[delta.index], arguments=calls[delta.index].arguments + delta.arguments)
        else:
            calls.append(ToolCall(delta.name, delta.arguments, delta.id))
        self.tool_calls = tuple(calls)
