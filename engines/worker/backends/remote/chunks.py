"""OpenAI's streamed chunks as events."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from engines.types.errors import Unavailable
from engines.types.events import Candidate, Delta, Finished, FinishReason, SampledToken, ToolCallDelta
from engines.types.requests import Generate
from engines.types.tools import new_call_id
from engines.worker.generation.output.meter import Meter
from engines.worker.generation.output.reasoning import ReasoningSplitter

Json = Mapping[str, Any]


class ChunkReader:
    """Follows the `n` answers of one stream."""

    def __init__(self, request: Generate) -> None:
        self._answers = [_Answer(request, index) for index in range(request.options.n)]
        self._usage: Json = {}

    def read(self, chunk: Json) -> Iterator[Delta]:
        self._usage = chunk.get("usage") or self._usage
        for choice in chunk.get("choices") or ():
            yield from self._answers[choice.get("index") or 0].read(choice)

    def finish(self) -> Iterator[Delta | Finished]:
        """The usage is of all the answers together. The first gets what the others' chunks do not account for."""
        first, *others = self._answers
        if first.reason and not all(other.reason or other.meter.tokens for other in others):
            raise Unavailable("The remote server gave only one answer, so it does not seem to support n.")
        if not all(answer.reason for answer in self._answers):
            raise Unavailable("The remote server's answer was cut off.")
        unaccounted = self._usage.get("completion_tokens", 0) - sum(other.meter.tokens for other in others)
        if unaccounted > 0:
            first.meter.tokens = unaccounted
        yield from first.finish(self._usage)
        for other in others:
            yield from other.finish({})


class _Answer:
    def __init__(self, request: Generate, index: int) -> None:
        # Some servers leave reasoning in the content. One that is `resumed` takes everything for the answer.
        verbatim = request.raw or request.options.continue_final_message
        self._splitter = ReasoningSplitter(resumed=verbatim)
        self.meter = Meter()
        self.reason: str | None = None
        self._index = index
        self._calls: dict[object, int] = {}  # the server's key for a call, and ours, which has no gaps
        self._without_arguments: set[int] = set()

    def read(self, choice: Json) -> Iterator[Delta]:
        self.reason = choice.get("finish_reason") or self.reason
        news = choice.get("delta") or {}
        content = choice.get("text") or news.get("content") or news.get("refusal") or ""
        split = self._splitter.push(content)
        delta = Delta(
            text=split.text,
            tokens=sampled_tokens(choice.get("logprobs") or {}),
            reasoning=(news.get("reasoning_content") or news.get("reasoning") or "") + split.reasoning,
            tool_calls=tuple(map(self._call_delta, news.get("tool_calls") or ())),
            index=self._index,
        )
        if content or delta.tokens or delta.reasoning or delta.tool_calls:
            self.meter.tick()
            yield delta

    def finish(self, usage: Json) -> Iterator[Delta | Finished]:
        held = self._splitter.flush(ended=self.reason != "length")
        if held.text or held.reasoning:
            yield Delta(held.text, reasoning=held.reasoning, index=self._index)
        reason: FinishReason = "tool_calls" if self._calls else "stop"
        if self.reason == "length":
            reason = "length"
        elif self._without_arguments:
            empty = tuple(ToolCallDelta(index, arguments="{}") for index in sorted(self._without_arguments))
            yield Delta("", tool_calls=empty, index=self._index)
        cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0
        reasoning_tokens = (usage.get("completion_tokens_details") or {}).get("reasoning_tokens") or 0
        finished = self.meter.finished(reason, usage.get("prompt_tokens", 0), cached)
        yield replace(finished, reasoning_tokens=reasoning_tokens, index=self._index)

    def _call_delta(self, entry: Json) -> ToolCallDelta:
        function = entry.get("function") or {}
        delta = ToolCallDelta(len(self._calls), arguments=function.get("arguments") or "")
        key = entry.get("index", entry.get("id"))
        if key in self._calls:
            delta = replace(delta, index=self._calls[key])
        else:
            delta = replace(delta, id=entry.get("id") or new_call_id(), name=function.get("name") or "")
            self._calls[key] = delta.index
            self._without_arguments.add(delta.index)
        if delta.arguments:
            self._without_arguments.discard(delta.index)
        return delta


def sampled_tokens(logprobs: Json) -> tuple[SampledToken, ...]:
    """Chat's shape has an object for each token. That of /v1/completions has a list for each field."""
    if logprobs.get("content"):
        return tuple(
            SampledToken(_candidate(entry), tuple(map(_candidate, entry.get("top_logprobs") or ())))
            for entry in logprobs["content"]
        )
    tokens = logprobs.get("tokens") or ()
    tops = logprobs.get("top_logprobs") or [None] * len(tokens)
    return tuple(
        SampledToken(_bare_candidate(token, logprob), tuple(_bare_candidate(*each) for each in (top or {}).items()))
        for token, logprob, top in zip(tokens, logprobs.get("token_logprobs") or (), tops, strict=False)
    )


def _candidate(entry: Json) -> Candidate:
    return Candidate(entry.get("id", -1), bytes(entry.get("bytes") or entry["token"].encode()), entry["logprob"])


def _bare_candidate(token: str, logprob: float | None) -> Candidate:
    return Candidate(-1, token.encode(), math.nan if logprob is None else logprob)
