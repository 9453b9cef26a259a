"""A message, built from the engines' events."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from demos.api.choices import sources_field
from demos.api.streaming import new_id
from demos.web import Json
from engines import Delta, Finished, Sources, Started
from engines.internal import TextEvent

STOP_REASONS = {"stop": "end_turn", "length": "max_tokens", "tool_calls": "tool_use"}
# By the type of a block: the type of its deltas, and their field.
DELTAS = {
    "thinking": ("thinking_delta", "thinking"),
    "text": ("text_delta", "text"),
    "tool_use": ("input_json_delta", "partial_json"),
}


@dataclass
class _Block:
    """A part of an answer that is of one type. A call's text is its arguments."""

    type: str
    fields: Json = field(default_factory=dict)
    text: str = ""

    def json(self) -> Json:
        if self.type != "tool_use":
            return {"type": self.type, **self.fields, self.type: self.text}
        try:
            arguments = json.loads(self.text)
        except ValueError:  # it has only begun, or max_tokens has cut it off
            arguments = {}
        return {"type": self.type, **self.fields, "input": arguments}


class MessageBuilder:
    """Holds a message so far, and gives the streaming events that bring a client's copy up to date."""

    def __init__(self, model: str, stop_sequences: Sequence[str]) -> None:
        self._stop_sequences = stop_sequences
        self._fields: Json = {"id": new_id("msg_"), "type": "message", "role": "assistant", "model": model}
        self._ending: Json = {"stop_reason": None, "stop_sequence": None}
        self._sources: Json = {}
        self._usage: Json = {}
        self._blocks: list[_Block] = []
        self._calls: list[int] = []  # the index of each one's block

    def message(self) -> Json:
        content = [block.json() for block in self._blocks]
        return self._fields | {"content": content, "usage": self._usage} | self._ending | self._sources

    def add(self, events: Iterable[TextEvent]) -> list[Json]:
        return [sent for event in events for sent in self._add(event)]

    def _add(self, event: TextEvent) -> Iterator[Json]:
        match event:
            case Sources():
                self._sources = sources_field(event)
            case Started():
                self._usage = {"input_tokens": event.prompt_tokens, "output_tokens": 0}
                yield {"type": "message_start", "message": self.message()}
            case Delta():
                yield from self._add_delta(event)
            case Finished():
                yield from self._finish(event)

    def _add_delta(self, delta: Delta) -> Iterator[Json]:
        pieces = ((_Block("thinking", {"signature": ""}), delta.reasoning), (_Block("text"), delta.text))
        for block, text in pieces:
            if text and not (self._blocks and self._blocks[-1].type == block.type):
                yield from self._open(block)
            yield from self._extend(len(self._blocks) - 1, text)
        for call in delta.tool_calls:
            if call.index == len(self._calls):
                self._calls.append(len(self._blocks))
                yield from self._open(_Block("tool_use", {"id": call.id, "name": call.name}))
            yield from self._extend(self._calls[call.index], call.arguments)

    def _finish(self, finished: Finished) -> Iterator[Json]:
        yield from self._close_last()
        self._ending["stop_reason"] = STOP_REASONS[finished.reason]
        if finished.reason == "stop" and finished.stop_string in self._stop_sequences:  # and not the template's own
            self._ending = {"stop_reason": "stop_sequence", "stop_sequence": finished.stop_string}
        self._usage = {
            "input_tokens": finished.prompt_tokens - finished.cached_tokens,
            "cache_read_input_tokens": finished.cached_tokens,
            "cache_creation_input_tokens": 0,
            "output_tokens": finished.completion_tokens,
        }
        yield {"type": "message_delta", "delta": self._ending, "usage": self._usage} | self._sources
        yield {"type": "message_stop"}

    def _open(self, block: _Block) -> Iterator[Json]:
        yield from self._close_last()
        yield {"type": "content_block_start", "index": len(self._blocks), "content_block": block.json()}
        self._blocks.append(block)

    def _extend(self, index: int, text: str) -> Iterator[Json]:
        if text:
            block = self._blocks[index]
            block.text += text
            kind, name = DELTAS[block.type]
            yield {"type": "content_block_delta", "index": index, "delta": {"type": kind, name: text}}

    def _close_last(self) -> Iterator[Json]:
        if self._blocks:
            yield {"type": "content_block_stop", "index": len(self._blocks) - 1}
