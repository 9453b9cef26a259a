"""The items of a response's output. Each knows the events that stream it."""

from collections.abc import Iterator, Sequence

from demos.api.choices import logprob_entry
from demos.api.responses.tools import ClientTool
from demos.api.streaming import new_id
from demos.web import Json
from engines.internal import SampledToken


class Item:
    """A part of an answer that is of one kind, and grows until it is closed."""

    id_prefix: str

    def __init__(self, output_index: int) -> None:
        self.id = new_id(self.id_prefix)
        self.status = "in_progress"
        self.text = ""
        self._output_index = output_index

    def json(self) -> Json:
        return {"id": self.id, "status": self.status}

    def open(self) -> Iterator[Json]:
        yield {"type": "response.output_item.added", "output_index": self._output_index, "item": self.json()}

    def close(self, status: str) -> Iterator[Json]:
        self.status = status
        yield {"type": "response.output_item.done", "output_index": self._output_index, "item": self.json()}

    def _event(self, kind: str, **fields: object) -> Json:
        return {"type": f"response.{kind}", "item_id": self.id, "output_index": self._output_index, **fields}


class MessageItem(Item):
    id_prefix = "msg_"

    def __init__(self, output_index: int) -> None:
        super().__init__(output_index)
        self._logprobs: list[Json] = []

    def json(self) -> Json:
        content = [] if self.status == "in_progress" else [self._part()]
        return super().json() | {"type": "message", "role": "assistant", "content": content}

    def open(self) -> Iterator[Json]:
        yield from super().open()
        yield self._event("content_part.added", content_index=0, part=self._part())

    def extend(self, text: str, tokens: Sequence[SampledToken]) -> Json:
        logprobs = list(map(logprob_entry, tokens))
        self.text += text
        self._logprobs += logprobs
        return self._event("output_text.delta", content_index=0, delta=text, logprobs=logprobs)

    def close(self, status: str) -> Iterator[Json]:
        yield self._event("output_text.done", content_index=0, text=self.text, logprobs=self._logprobs)
        yield self._event("content_part.done", content_index=0, part=self._part())
        yield from super().close(status)

    def _part(self) -> Json:
        return {"type": "output_text", "text": self.text, "annotations": [], "logprobs": list(self._logprobs)}


class ReasoningItem(Item):
    id_prefix = "rs_"

    def json(self) -> Json:
        content = [] if self.status == "in_progress" else [self._part()]
        return super().json() | {"type": "reasoning", "summary": [], "content": content}

    def open(self) -> Iterator[Json]:
        yield from super().open()
        yield self._event("content_part.added", content_index=0, part=self._part())

    def extend(self, text: str) -> Json:
        self.text += text
        return self._event("reasoning_text.delta", content_index=0, delta=text)

    def close(self, status: str) -> Iterator[Json]:
        yield self._event("reasoning_text.done", content_index=0, text=self.text)
        yield self._event("content_part.done", content_index=0, part=self._part())
        yield from super().close(status)

    def _part(self) -> Json:
        return {"type": "reasoning_text", "text": self.text}


class CallItem(Item):
    """A tool's call. Its text is its arguments, which only a function's call streams."""

    id_prefix = "fc_"

    def __init__(self, output_index: int, call_id: str, tool: ClientTool) -> None:
        super().__init__(output_index)
        self._call_id = call_id
        self._tool = tool

    def json(self) -> Json:
        return super().json() | {"call_id": self._call_id} | self._tool.call_fields(self.text)

    def extend(self, text: str) -> Iterator[Json]:
        self.text += text
        if self._tool.kind == "function":
            yield self._event("function_call_arguments.delta", delta=text)

    def close(self, status: str) -> Iterator[Json]:
        fields = self.json()
        if self._tool.kind == "function":
            yield self._event("function_call_arguments.done", name=fields["name"], arguments=self.text)
        elif self._tool.kind == "custom":
            yield self._event("custom_tool_call_input.delta", delta=fields["input"])
            yield self._event("custom_tool_call_input.done", input=fields["input"])
        yield from super().close(status)
