"""One answer in the making: logits in, events out."""

import numpy as np

from engines.types.errors import BadInput
from engines.types.events import Candidate, Delta, SampledToken
from engines.types.messages import Floats
from engines.types.requests import Generate
from engines.worker.generation.batcher import Task
from engines.worker.generation.decoder import Decoder
from engines.worker.generation.drafting import NgramDrafter
from engines.worker.generation.output.meter import Meter
from engines.worker.generation.output.schema import SchemaMask
from engines.worker.generation.output.text_stream import TextStream
from engines.worker.generation.sequence import Sequence
from engines.worker.logits import likeliest, log_softmax


class Completion(Task):
    def __init__(
        self, sequence: Sequence, request: Generate, decoder: Decoder, text: TextStream, meter: Meter, limit: int
    ) -> None:
        super().__init__(sequence)
        self._sampling = sampling = request.sampling
        self._vocabulary = decoder.vocabulary
        self._meter = meter
        self._limit = min(sampling.max_tokens or limit, limit, decoder.capacity.context - sequence.prompt_length)
        self._text = text
        self._drafter = NgramDrafter()
        self._guessed = 0
        self._schema = None if sampling.json_schema is None else SchemaMask(sampling.json_schema, self._vocabulary)
        self._sampler = decoder.sampler(sampling, [key for key in sequence.cells.keys if key >= 0])

    def draft(self, cost: float) -> tuple[int, ...]:
        return self._drafter.draft(self.sequence.cells.keys, cost, self._limit - self._meter.tokens - 1)

    def consume(self, outputs: Floats) -> None:
        """Row 0 follows the prompt. Each further row follows a guess, and counts only if that was right."""
        for logits, guess in zip(outputs, (*self.sequence.draft, None), strict=False):
            token = self._emit(logits)
            if self.done or token != guess:
                return
            self._guessed += 1

    def close(self) -> None:
        self._sampler.close()

    def _emit(self, logits: Floats) -> int:
        if not np.isfinite(logits.max()):
            raise BadInput("The model's output overflowed. Injected rows may be far too large.")
        logprobs = None if self._sampling.logprobs is None else log_softmax(logits)
        token = self._sample(logits)
        self.sequence.append_token(token)
        self._drafter.observe(self.sequence.cells.keys)
        self._meter.tick()

        ended = self._vocabulary.ends_text(token)
        text = "" if ended else self._text.push(self._vocabulary.piece(token))
        self.done = ended or self._text.stopped or self._meter.tokens >= self._limit
        if self.done:
            text += self._text.flush()
        choices = () if logprobs is None or ended else (self._choice(token, logprobs),)
        if text or choices:
            self.events.append(Delta(text, choices))
        if self.done:
            cut_short = not (ended or self._text.stopped)
            counts = self.sequence.prompt_length, self.sequence.cached or 0, self._guessed
            self.events.append(self._meter.finished("length" if cut_short else "stop", *counts))
        return token

    def _sample(self, logits: Floats) -> int:
        for token, bias in self._sampling.logit_bias.items():
            logits[token] += bias
        if self._schema:
            self._schema.apply(logits)
        token = self._sampler.sample(logits)
        if self._schema:
            self._schema.accept(token)
        return token

    def _choice(self, token: int, logprobs: Floats) -> SampledToken:
        def candidate(token: int) -> Candidate:
            return Candidate(token, self._vocabulary.piece(token, special=True), float(logprobs[token]))

        return SampledToken(candidate(token), tuple(map(candidate, likeliest(logprobs, self._sampling.logprobs or 0))))
