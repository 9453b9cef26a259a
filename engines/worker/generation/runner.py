"""The Runner for every back end that gives logits: messages to spans, and spans to the batcher."""

from collections.abc import Generator, Iterable, Sequence
from dataclasses import replace

import numpy as np

from engines.protocol.runner import Job, JobSteps, Runner
from engines.types.capabilities import Capability
from engines.types.documents import Document
from engines.types.errors import BadInput, ContextOverflow
from engines.types.events import Embedding, InputRows, Started
from engines.types.messages import Message, Part, Picture, Rows, Span, Tokens
from engines.types.model import ModelInfo, WorkerSpec
from engines.types.requests import Embed, Generate, InputEmbeddings, NearestTokens
from engines.worker.generation import sequence as sequences
from engines.worker.generation.batcher import Batcher
from engines.worker.generation.checks import check_spans
from engines.worker.generation.decoder import Decoder
from engines.worker.generation.output.completion import Completion
from engines.worker.generation.output.meter import Meter
from engines.worker.generation.output.text_stream import TextStream
from engines.worker.generation.pooling import Pooling
from engines.worker.generation.prompt import truncation
from engines.worker.generation.prompt.builder import PromptBuilder, PromptPart
from engines.worker.generation.prompt.system_prompt import with_system_prompt
from engines.worker.generation.prompt.tiles import TileEncoder
from engines.worker.generation.token_table import TokenTable


class TextRunner(Runner):
    def __init__(
        self,
        spec: WorkerSpec,
        info: ModelInfo,
        decoder: Decoder,
        builder: PromptBuilder,
        table: TokenTable | None = None,
        tiles: TileEncoder | None = None,
    ) -> None:
        capabilities = decoder.capabilities | {Capability.COMPLETIONS, Capability.TOKEN_IDS}
        if table:
            capabilities |= {Capability.PROMPT_EMBEDS, Capability.INPUT_EMBEDDINGS}
        if tiles:
            capabilities |= {Capability.IMAGES}
        self.info = replace(info, features=capabilities, base_model=not builder.template.is_own)
        self._decoder, self._builder, self._table, self._tiles = decoder, builder, table, tiles
        self._batcher = Batcher(decoder, speculate=spec.options.speculate)
        self._spec, self._output_tokens = spec, spec.limits.output_tokens

    def run(self, job: Job) -> JobSteps:
        match job.request:
            case Generate() as request:
                yield from self._generate(request, job.visitor)
            case Embed(inputs):
                yield from self._embed(inputs, job.visitor)
            case InputEmbeddings(inputs):
                for part in inputs:
                    yield (yield from self._input_rows(part))
            case NearestTokens(rows, count) if self._table:
                self._check([rows] if rows else [])
                yield from self._table.survey(rows, count)

    def step(self) -> None:
        self._batcher.step(self.threads)

    def close(self) -> None:
        self._decoder.close()

    def _generate(self, request: Generate, visitor: str) -> JobSteps:
        meter = Meter()
        self._check([*request.parts, Tokens(tuple(request.sampling.logit_bias))])
        if not request.raw:
            request = self._with_defaults(request)

        def lay_out(messages: Sequence[Message]) -> list[PromptPart]:
            laid = self._builder.raw(messages[0].parts) if request.raw else self._builder.chat(messages)
            return [*laid, Tokens(request.answer_start)]

        kept = truncation.fit(
            request, self.info.context, lambda m: self._size(lay_out(m)), lambda m: self._size(m.parts)
        )
        spans, encoded = yield from self._spans(lay_out(kept))
        sequence = sequences.Sequence(spans, visitor)
        if not len(sequence):
            raise BadInput("The prompt is empty.")
        completion = Completion(sequence, request, self._decoder, self._text(request), meter, self._output_tokens)
        completion.events.append(Started(len(sequence), len(request.messages) - len(kept), encoded))
        yield from self._batcher.run(completion)

    def _text(self, request: Generate) -> TextStream:
        stops = request.sampling.stop if request.raw else (*request.sampling.stop, *self._builder.template.stops)
        return TextStream(stops, skip_space=not (request.raw or request.sampling.grammar))

    def _with_defaults(self, request: Generate) -> Generate:
        template = self._builder.template
        return with_system_prompt(request, self._spec, takes_system=template.takes_system)

    def _embed(self, inputs: Sequence[str | Tokens], visitor: str) -> JobSteps:
        self._check(inputs)
        for part in inputs:
            spans, _ = yield from self._spans(self._builder.raw([part], special=False))
            self._check_size(size := self._size(spans))
            pooling = Pooling(spans, visitor)
            yield from self._batcher.run(pooling)
            yield Embedding(pooling.vector(), size)

    def _input_rows(self, part: str | Tokens | Picture) -> Generator[object, None, InputRows]:
        if isinstance(part, Picture):
            spans, _ = yield from self._spans([part])
            return InputRows(Rows(np.concatenate([span.values for span in spans if isinstance(span, Rows)])))
        assert self._table
        self._check([part])
        ids = tuple(self._decoder.vocabulary.encode(part)) if isinstance(part, str) else part.ids
        self._check_size(len(ids))
        return InputRows(Rows(self._table.rows(ids)), ids)

    def _spans(self, laid: Iterable[PromptPart]) -> Generator[object, None, tuple[list[Span], int]]:
        """Pictures become rows. Also returns how many tiles had to be encoded."""
        if self._tiles:
            return (yield from self._tiles.expand(list(laid), lambda: self.threads))
        return [part for part in laid if not isinstance(part, Picture)], 0

    def _size(self, parts: Iterable[Part]) -> int:
        def cells(part: Part) -> int:
            if isinstance(part, Picture):
                return self._tiles.size(part) if self._tiles else 0
            assert not isinstance(part, Document)
            return len(self._decoder.vocabulary.encode(part) if isinstance(part, str) else part)

        return sum(map(cells, parts))

    def _check_size(self, size: int) -> None:
        if not size:
            raise BadInput("An input is empty.")
        if size > self.info.context:
            raise ContextOverflow(f"An input takes {size:,} tokens, and the context holds {self.info.context:,}.")

    def _check(self, parts: Iterable[Part]) -> None:
        check_spans(parts, self._decoder, self.info.width)
