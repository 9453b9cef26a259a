"""Answers in the shapes of /v1/chat/completions and /v1/completions."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from typing import Protocol

from demos.web import Json
from engines import Delta, Finished, Passage, Reply, Sources, ToolCall
from engines.internal import Candidate, SampledToken, TextEvent


class ChoiceShape(Protocol):
    """How one route words a choice, but for its index and its finish_reason."""

    id_prefix: str

    def object_name(self, streamed: bool) -> str: ...

    def whole(self, reply: Reply) -> Json: ...

    def chunk(self, reply: Reply, events: Sequence[TextEvent]) -> Json:
        """One chunk's worth. `reply` is gathered from these events alone."""


class ChatShape:
    id_prefix = "chatcmpl"

    def object_name(self, streamed: bool) -> str:
        return "chat.completion.chunk" if streamed else "chat.completion"

    def whole(self, reply: Reply) -> Json:
        message: Json = {"role": "assistant", "content": reply.text}
        if reply.reasoning:
            message["reasoning_content"] = reply.reasoning
        if reply.tool_calls:
            message |= {"content": reply.text or None, "tool_calls": list(map(_call, reply.tool_calls))}
        return {"message": message, "logprobs": self._logprobs(reply)}

    def chunk(self, reply: Reply, events: Sequence[TextEvent]) -> Json:
        delta: Json = {"content": reply.text}
        if reply.started:
            delta["role"] = "assistant"
        if reply.reasoning:
            delta["reasoning_content"] = reply.reasoning
        if calls := _call_deltas(events, reply.index):
            delta["tool_calls"] = calls
        return {"delta": delta, "logprobs": self._logprobs(reply)}

    def _logprobs(self, reply: Reply) -> Json | None:
        return {"content": list(map(logprob_entry, reply.tokens))} if reply.tokens else None


class TextShape:
    """Remembers how far each answer has come, since offsets run on from one chunk to the next."""

    id_prefix = "cmpl"

    def __init__(self, *, prompt_only: bool = False) -> None:
        self._prompt_only = prompt_only
        self._offsets: defaultdict[int, int] = defaultdict(int)

    def object_name(self, streamed: bool) -> str:
        return "text_completion"

    def whole(self, reply: Reply) -> Json:
        text = reply.echo.text if reply.echo else ""
        tokens = reply.echo.tokens if reply.echo else ()
        if not self._prompt_only:
            text += reply.text
            tokens += reply.tokens
        return {"text": text, "logprobs": self._logprobs(tokens, reply.index) if tokens else None}

    def chunk(self, reply: Reply, events: Sequence[TextEvent]) -> Json:
        return self.whole(reply)

    def _logprobs(self, tokens: Sequence[SampledToken], index: int) -> Json:
        logprobs: Json = {"tokens": [], "token_logprobs": [], "top_logprobs": [], "text_offset": []}
        for token in tokens:
            predicted = not math.isnan(token.chosen.logprob)  # a prompt's first token is not
            logprobs["tokens"].append(token.chosen.text)
            logprobs["token_logprobs"].append(token.chosen.logprob if predicted else None)
            logprobs["top_logprobs"].append(_alternatives(token) if predicted else None)
            logprobs["text_offset"].append(self._offsets[index])
            self._offsets[index] += len(token.chosen.text)
        return logprobs


def logprob_entry(token: SampledToken) -> Json:
    def entry(candidate: Candidate) -> Json:
        return {"token": candidate.text, "logprob": candidate.logprob, "bytes": list(candidate.piece)}

    return entry(token.chosen) | {"top_logprobs": list(map(entry, token.top))}


def usage_of(answers: Sequence[Finished]) -> Json:
    prompt_tokens = sum(answer.prompt_tokens for answer in answers)
    completion_tokens = sum(answer.completion_tokens for answer in answers)
    return {
        "prompt_tokens": prompt_tokens,
        "completion_tokens": completion_tokens,
        "total_tokens": prompt_tokens + completion_tokens,
        "prompt_tokens_details": {"cached_tokens": sum(answer.cached_tokens for answer in answers)},
        "completion_tokens_details": {
            "accepted_prediction_tokens": sum(answer.accepted_draft_tokens for answer in answers),
            "reasoning_tokens": sum(answer.reasoning_tokens for answer in answers),
        },
    }


def sources_field(sources: Sources | None) -> Json:
    """Quartet's own field, with the evidence for an answer from files. What needs the whole answer comes last."""
    if sources is None:
        return {}
    fields = {
        "whole": sources.whole,
        "notice": sources.notice,
        "quote": sources.quote and _passage(sources.quote),
        "passages": list(map(_passage, sources.passages)),
        "total_passages": sources.total_passages,
        "files": [{"filename": file.document, "given": file.given} for file in sources.files],
        "summary": sources.summary,
    }
    if sources.unsupported is not None:
        fields["unsupported"] = list(sources.unsupported)
    if sources.points:
        fields["points"] = [{"text": point.text, "passage": _passage(point.passage)} for point in sources.points]
    return {"sources": fields}


def _passage(passage: Passage) -> Json:
    fields = asdict(passage)
    return {"filename": fields.pop("document"), **fields}


def _alternatives(token: SampledToken) -> dict[str, float]:
    """Parts of characters all read as U+FFFD. The likeliest of them keeps the key."""
    alternatives: dict[str, float] = {}
    for candidate in token.top:
        alternatives.setdefault(candidate.text, candidate.logprob)
    return alternatives


def _call(call: ToolCall) -> Json:
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}


def _call_deltas(events: Sequence[TextEvent], answer: int) -> list[Json]:
    """One entry for each call, since clients do not join two that come in the same chunk."""
    entries: dict[int, Json] = {}
    deltas = (event for event in events if isinstance(event, Delta) and event.index == answer)
    for call in (call for delta in deltas for call in delta.tool_calls):
        entry = entries.setdefault(call.index, {"index": call.index, "function": {"arguments": ""}})
        entry["function"]["arguments"] += call.arguments
        if call.id:
            entry |= {"id": call.id, "type": "function"}
            entry["function"]["name"] = call.name
    return list(entries.values())
