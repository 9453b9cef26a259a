"""A response, built from the engines' events."""

import time
from collections.abc import Generator, Iterable, Iterator
from typing import TypeVar

from demos.api.choices import sources_field
from demos.api.responses.items import CallItem, Item, MessageItem, ReasoningItem
from demos.api.responses.request import ResponseBody
from demos.api.responses.tools import ClientTool, client_tools
from demos.api.streaming import new_id
from demos.web import Json
from demos.web.errors import as_http_error, openai_error
from engines import AnswerOptions, Delta, Finished, Sources, Started
from engines.internal import SampledToken, TextEvent

TextItem = TypeVar("TextItem", MessageItem, ReasoningItem)


class ResponseBuilder:
    """Holds a response so far, and gives the streaming events that bring a client's copy up to date."""

    def __init__(self, body: ResponseBody, options: AnswerOptions, model: str) -> None:
        self._fields: Json = {
            "id": new_id("resp_"),
            "object": "response",
            "created_at": int(time.time()),
            "model": model,
            "status": "in_progress",
            "error": None,
            "incomplete_details": None,
            "usage": None,
            **_request_fields(body, options),
        }
        self._tools = {tool.function()["name"]: tool for tool in client_tools(body.tools or [])}
        self._items: list[Item] = []
        self._calls: list[CallItem] = []
        self._tokens: list[SampledToken] = []  # sampled, while their text is held back
        self._events_sent = 0

    def response(self) -> Json:
        return self._fields | {"output": [item.json() for item in self._items]}

    def add(self, events: Iterable[TextEvent]) -> list[Json]:
        return self._numbered(sent for event in events for sent in self._add(event))

    def fail(self, error: Exception) -> list[Json]:
        fields = openai_error(as_http_error(error))["error"]
        closing = list(self._close_last("incomplete"))
        self._fields |= {"status": "failed", "error": {"code": "server_error", "message": fields["message"]}}
        # OpenAI's reference has the error's fields flat, and its client raises only when they are nested.
        failure = fields | {"type": "error", "error": fields}
        return self._numbered([*closing, failure, self._state("failed")])

    def _add(self, event: TextEvent) -> Iterator[Json]:
        match event:
            case Sources():
                self._fields |= sources_field(event)
            case Started():
                yield self._state("created")
                yield self._state("in_progress")
            case Delta():
                yield from self._add_delta(event)
            case Finished():
                yield from self._finish(event)

    def _add_delta(self, delta: Delta) -> Iterator[Json]:
        self._tokens += delta.tokens
        if delta.reasoning:
            reasoning = yield from self._current(ReasoningItem)
            yield reasoning.extend(delta.reasoning)
        if delta.text:
            message = yield from self._current(MessageItem)
            yield message.extend(delta.text, self._tokens)
        for call in delta.tool_calls:
            if call.index == len(self._calls):
                self._calls.append(CallItem(len(self._items), call.id, self._tool(call.name)))
                yield from self._open(self._calls[-1])
            if call.arguments:
                yield from self._calls[call.index].extend(call.arguments)
        if delta.reasoning or delta.text or delta.tool_calls:
            self._tokens = []

    def _finish(self, finished: Finished) -> Iterator[Json]:
        status = "incomplete" if finished.reason == "length" else "completed"
        if not self._items:
            yield from self._current(MessageItem)
        yield from self._close_last(status)
        self._fields |= {"status": status, "usage": _usage(finished)}
        if status == "incomplete":
            self._fields["incomplete_details"] = {"reason": "max_output_tokens"}
        else:
            self._fields["completed_at"] = int(time.time())
        yield self._state(status)

    def _tool(self, name: str) -> ClientTool:
        """A remote model may call a tool that it was not offered."""
        return self._tools.get(name) or ClientTool({"type": "function", "name": name})

    def _current(self, kind: type[TextItem]) -> Generator[Json, None, TextItem]:
        """The last item, after opening a new one if that is of another kind."""
        if self._items and isinstance(self._items[-1], kind):
            return self._items[-1]
        item = kind(len(self._items))
        yield from self._open(item)
        return item

    def _open(self, item: Item) -> Iterator[Json]:
        yield from self._close_last("completed")
        self._items.append(item)
        yield from item.open()

    def _close_last(self, status: str) -> Iterator[Json]:
        if self._items:
            yield from self._items[-1].close(status)

    def _state(self, name: str) -> Json:
        return {"type": f"response.{name}", "response": self.response()}

    def _numbered(self, events: Iterable[Json]) -> list[Json]:
        numbered = [event | {"sequence_number": number} for number, event in enumerate(events, self._events_sent)]
        self._events_sent += len(numbered)
        return numbered


def _request_fields(body: ResponseBody, options: AnswerOptions) -> Json:
    """What a response repeats of its request."""
    sampling = body.answer_sampling()
    return {
        "instructions": body.instructions,
        "max_output_tokens": body.max_output_tokens,
        "metadata": body.metadata or {},
        "parallel_tool_calls": options.parallel_tool_calls,
        "previous_response_id": None,
        "reasoning": {"effort": options.reasoning_effort, "summary": None},
        "store": False,
        "temperature": sampling.temperature,
        "text": body.text or {"format": {"type": "text"}},
        "tool_choice": body.tool_choice or "auto",
        "tools": [tool | {"strict": True} if tool["type"] == "function" else tool for tool in body.tools or ()],
        "top_p": sampling.top_p,
        "truncation": body.truncation or "disabled",
    }


def _usage(finished: Finished) -> Json:
    return {
        "input_tokens": finished.prompt_tokens,
        "input_tokens_details": {"cached_tokens": finished.cached_tokens, "cache_write_tokens": 0},
        "output_tokens": finished.completion_tokens,
        "output_tokens_details": {"reasoning_tokens": finished.reasoning_tokens},
        "total_tokens": finished.prompt_tokens + finished.completion_tokens,
    }
