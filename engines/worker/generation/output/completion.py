"""One answer in the making: logits in, events out."""

import math
import time
from dataclasses import replace

import numpy as np

from engines.types.errors import BadInput
from engines.types.events import Delta, Finished, FinishReason, SampledToken
from engines.types.messages import Floats
from engines.types.sampling import DEFAULT_SAMPLING, Sampling
from engines.worker.generation.batcher import Task
from engines.worker.generation.decoder import SHORTLIST, Decoder, Guesser
from engines.worker.generation.draft_model import DraftOrder
from engines.worker.generation.drafting import NgramDrafter
from engines.worker.generation.output.answer_reader import AnswerReader
from engines.worker.generation.output.logprobs import sampled_token
from engines.worker.generation.output.meter import Meter
from engines.worker.generation.sequence import Sequence
from engines.worker.logits import best_and_share, log_softmax

MAX_MASKED_SECONDS = 0.1  # of one step; past it, a costly grammar's other drafted tokens wait for the next


def suits_shortlist(sampling: Sampling) -> bool:
    """Whether the token can only come from the SHORTLIST likeliest, and no other logit is reported."""
    if sampling.logprobs is not None or sampling.repeatable or sampling.mirostat:
        return False
    if sampling.lora:  # an adapter on the head can promote any token
        return False
    is_penalised = sampling.repeat_penalty not in (None, 1) or sampling.frequency_penalty or sampling.presence_penalty
    if is_penalised or any(bias > 0 for bias in sampling.logit_bias.values()):
        return False
    candidates = (sampling.top_k or math.inf) if sampling.temperature else 1
    return candidates + len(sampling.logit_bias) <= SHORTLIST


class Completion(Task):
    """Samples one answer, up to `sampling.max_tokens`. `index` is its place among the request's answers."""

    def __init__(
        self, sequence: Sequence, sampling: Sampling, decoder: Decoder, reader: AnswerReader, meter: Meter, index: int
    ) -> None:
        super().__init__(sequence)
        self._sampling = sampling
        self._vocabulary = decoder.vocabulary
        self._reader = reader
        self._meter = meter
        self._index = index
        room = decoder.capacity.context - sequence.prompt_length
        self._limit = min(sampling.max_tokens or room, room)
        self._drafter = NgramDrafter()
        self._accepted_drafts = 0
        self._reasoning_tokens = 0
        self._sampler = decoder.sampler(sampling, [key for key in sequence.cells.keys if key >= 0])
        self._is_closed = False
        self.scores_end = False  # the token that ends the answer is reported too, though it adds no text
        sequence.shortlist = not reader.is_masked and suits_shortlist(sampling.over(DEFAULT_SAMPLING))

    def draft(self, cost: float) -> tuple[int, ...]:
        return self._drafter.draft(self.sequence.cells.keys, cost, self._draft_room)

    def draft_order(self) -> DraftOrder | None:
        return None if self._drafter.is_confident else DraftOrder(self._draft_room, self._guess)

    def consume(self, outputs: Floats) -> None:
        """Row 0 follows the last sure token. Each further row follows a drafted one, and counts if that was right."""
        began = time.perf_counter()
        for logits, drafted in zip(outputs, (*self.sequence.draft, None), strict=False):
            token = self._emit(logits)
            if self.sequence.shortlist and self._reader.is_masked:  # a tool call has begun, and needs every logit
                self.sequence.shortlist = False
                return
            is_slow = self._reader.is_masked and time.perf_counter() - began > MAX_MASKED_SECONDS
            if self.done or token != drafted or is_slow:
                return
            self._accepted_drafts += 1

    def close(self) -> None:
        if not self._is_closed:  # its maker closes it too, in case it never reached the batcher
            self._is_closed = True
            self._sampler.close()

    @property
    def _draft_room(self) -> int:
        return self._limit - self._meter.tokens - 1

    def _guess(self, draft_logits: Floats, ahead: int) -> tuple[int, float]:
        # The two models may pad their vocabularies differently.
        logits = np.full(self._vocabulary.size, -np.inf, np.float32)
        logits[: len(draft_logits)] = draft_logits[: len(logits)]
        self._add_bias(logits)
        return self._sampler.guess(logits, ahead) if isinstance(self._sampler, Guesser) else best_and_share(logits)

    def _add_bias(self, logits: Floats) -> None:
        for token, bias in self._sampling.logit_bias.items():
            logits[token] += bias

    def _emit(self, logits: Floats) -> int:
        if not np.isfinite(logits.max()):
            raise BadInput("The model's output overflowed. Injected rows may be far too large.")
        logprobs = None if self._sampling.logprobs is None else log_softmax(logits)
        token = self._sample(logits)
        self.sequence.append_token(token)
        self._drafter.observe(self.sequence.cells.keys)
        self._meter.tick()

        ended = self._vocabulary.ends_text(token)
        if not ended:
            self._read(token, logprobs)
        elif self.scores_end:
            self._send(Delta("", self._scored(token, logprobs)))
        if ended or self._reader.stopped or self._meter.tokens >= self._limit:
            self._finish(ended=ended)
        return token

    def _sample(self, logits: Floats) -> int:
        self._add_bias(logits)
        self._reader.restrict(logits)
        return self._sampler.sample(logits)

    def _read(self, token: int, logprobs: Floats | None) -> None:
        was_reasoning = self._reader.in_reasoning
        delta = self._reader.push(token)
        if was_reasoning or self._reader.in_reasoning:
            self._reasoning_tokens += 1
        self._send(replace(delta, tokens=self._scored(token, logprobs)))

    def _scored(self, token: int, logprobs: Floats | None) -> tuple[SampledToken, ...]:
        if logprobs is None:
            return ()
        return (sampled_token(token, logprobs, self._sampling.logprobs or 0, self._vocabulary),)

    def _finish(self, *, ended: bool) -> None:
        self._send(self._reader.flush(ended=ended))
        reason: FinishReason = "length"
        if ended or self._reader.stopped:
            reason = "tool_calls" if self._reader.has_calls else "stop"
        self.events.append(self._finished(reason))
        self.done = True

    def _finished(self, reason: FinishReason) -> Finished:
        finished = self._meter.finished(reason, self.sequence.prompt_length, self.sequence.cached or 0)
        if self._index:
            finished = replace(finished, prompt_tokens=0, cached_tokens=0)
        return replace(
            finished,
            accepted_draft_tokens=self._accepted_drafts,
            reasoning_tokens=self._reasoning_tokens,
            index=self._index,
            stop_string=self._reader.stop_string,
        )

    def _send(self, delta: Delta) -> None:
        if delta.text or delta.tokens or delta.reasoning or delta.tool_calls:
            self.events.append(replace(delta, index=self._index))
