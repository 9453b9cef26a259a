"""The Runner for every back end that gives logits: requests to spans, and spans to the batcher."""

from collections.abc import Generator, Iterable, Sequence
from dataclasses import replace
from itertools import takewhile

import numpy as np

from engines.protocol.runner import Job, JobSteps, Runner
from engines.types.capabilities import Capabilities, Capability
from engines.types.documents import Document
from engines.types.errors import BadInput, ContextOverflow
from engines.types.events import Embedding, InputRows, Started, TokenCounts
from engines.types.messages import Message, Part, Picture, Rows, Span, Tokens
from engines.types.model import ModelInfo, WorkerSpec
from engines.types.requests import CountTokens, Embed, Generate, InputEmbeddings, NearestTokens, Predict, Tokenize
from engines.types.sampling import Sampling
from engines.worker.generation.answers import Answerer
from engines.worker.generation.batcher import Batcher
from engines.worker.generation.checks import check_spans
from engines.worker.generation.decoder import Decoder
from engines.worker.generation.draft_model import DraftModel
from engines.worker.generation.output.answer_form import AnswerForm, is_constrained
from engines.worker.generation.output.answer_reader import AnswerReader
from engines.worker.generation.output.meter import Meter
from engines.worker.generation.output.text_stream import TextStream
from engines.worker.generation.output.token_mask import output_vocabulary
from engines.worker.generation.pooling import Pooling
from engines.worker.generation.prediction import Predicting
from engines.worker.generation.prefix_cache import Author
from engines.worker.generation.prompt import truncation
from engines.worker.generation.prompt.builder import Prompt, PromptBuilder, PromptPart
from engines.worker.generation.prompt.tiles import TileEncoder
from engines.worker.generation.prompt.turns import with_system_prompt
from engines.worker.generation.token_table import TokenTable
from engines.worker.generation.tokenizing import tokenized
from engines.worker.turns import in_slices

UNLIKE_QUESTIONS = ("a", "1")  # their prompts part where a user's text begins


class TextRunner(Runner):
    """Serves a language model's requests through one Decoder."""

    def __init__(
        self,
        spec: WorkerSpec,
        info: ModelInfo,
        decoder: Decoder,
        builder: PromptBuilder,
        table: TokenTable | None = None,
        tiles: TileEncoder | None = None,
        draft_model: DraftModel | None = None,
    ) -> None:
        self._spec = spec
        self._decoder = decoder
        self._builder = builder
        self._adapter = 0
        self._table = table
        self._tiles = tiles
        self._batcher = Batcher(decoder, speculate=spec.options.speculate, draft_model=draft_model)
        self._answerer = Answerer(decoder, self._batcher)
        self._output_vocabulary = output_vocabulary(decoder.vocabulary, builder.renderer.is_marker)
        self.info = replace(info, capabilities=self._capabilities(), base_model=not builder.template.is_own)

    def for_adapter(self, spec: WorkerSpec, builder: PromptBuilder, adapter: int) -> "TextRunner":
        """One that shares this one's batcher, and so its KV pool and its turns among visitors."""
        runner = TextRunner(spec, self.info, self._decoder, builder, self._table, self._tiles)
        runner._batcher = self._batcher
        runner._answerer = self._answerer
        runner._adapter = adapter
        return runner

    def run(self, job: Job) -> JobSteps:
        match job.request:
            case Predict() as request:
                yield from self._predict(request, job.visitor)
            case Generate() as request:
                yield from self._generate(request, job.visitor)
            case CountTokens(inputs):
                yield from in_slices(self._count(inputs))
            case Tokenize(subject) as request:
                self._check([subject])
                yield from in_slices(tokenized(request, self._builder, self._decoder.vocabulary, self.info.context))
            case Embed(inputs):
                yield from self._embed(inputs, job.visitor)
            case InputEmbeddings(inputs):
                for part in inputs:
                    rows = yield from self._input_rows(part, job.visitor)
                    yield rows
            case NearestTokens(rows, count) if self._table:
                self._check([rows] if rows else [])
                yield from self._table.survey(rows, count)

    def step(self) -> None:
        self._batcher.step(self.threads)

    def batched_jobs(self) -> set[int]:
        return self._batcher.jobs()

    def vacate(self) -> None:
        """Free every KV cell. The answers under way read theirs again at their next step."""
        self._batcher.vacate()

    def close(self) -> None:
        self._decoder.close()

    def _capabilities(self) -> Capabilities:
        own = {Capability.COMPLETIONS, Capability.TOKEN_IDS, Capability.N, Capability.CONTINUE_FINAL_MESSAGE}
        if Capability.JSON_SCHEMA in self._decoder.capabilities:
            own.add(Capability.TOOLS)
        if self._builder.renderer.thinking.exists:
            own.add(Capability.REASONING)
        if self._table:
            own |= {Capability.PROMPT_EMBEDS, Capability.INPUT_EMBEDDINGS}
        if self._tiles:
            own.add(Capability.IMAGES)
        return self._decoder.capabilities | own

    def _generate(self, request: Generate, visitor: str) -> JobSteps:
        meter = Meter()
        self._check([*request.parts, Tokens(tuple(request.sampling.logit_bias))])
        if Capability.REASONING not in self.info.capabilities:
            request.options.refuse_thinking()
        request = self._with_defaults(request)
        kept = truncation.fit(
            request,
            self.info.context,
            lambda messages: self._size(self._prompt(request, messages)),
            lambda message: self._size([*message.parts, *(call.arguments for call in message.tool_calls)]),
        )
        prompt = self._prompt(request, kept)
        form = AnswerForm(request, prompt.rendered, self._builder.renderer.thinking.format, self._output_vocabulary)
        spans, tiles_encoded = yield from self._spans(prompt, visitor)
        size = self._size(spans)
        if not size:
            raise BadInput("The prompt is empty.")
        readers = [AnswerReader(form, self._text(request, form)) for _ in range(request.options.n)]
        started = Started(size, dropped_messages=len(request.messages) - len(kept), tiles_encoded=tiles_encoded)
        author = self._author(visitor, self._public_cells(spans[0]))
        yield from self._answerer.run(request, spans, author, started=started, readers=readers, meter=meter)

    def _predict(self, request: Predict, visitor: str) -> JobSteps:
        prompted = self._with_defaults(request)
        spans, _ = yield from self._spans(self._prompt(prompted, prompted.messages).parts, visitor)
        answer = self._builder.tokens(request.answer)
        self._check_size(self._size([*spans, answer]))
        task = Predicting(spans, answer, request.like, self._author(visitor), self._decoder.vocabulary)
        yield from self._batcher.run(task)
        yield task.result()

    def _author(self, visitor: str, public_cells: int = 0) -> Author:
        return Author(visitor, public_cells, self._adapter)

    def _public_cells(self, first: Span) -> int:
        """The length of the opening that the owner's template and system prompt give, if a prompt has all of it.

        A part of it would not do: how far a visitor's own system prompt agrees with the owner's is private too.
        It is rendered afresh each time, since a template may print the date.
        """
        openings = []
        for question in UNLIKE_QUESTIONS:
            request = self._with_defaults(Generate((Message("user", question),), Sampling()))
            try:
                opening = self._prompt(request, request.messages).parts[0]
            except BadInput:  # a template that wants arguments, or a system prompt that fills the context
                return 0
            assert isinstance(opening, Tokens)
            openings.append(opening.ids)
        common = tuple(ours for ours, _ in takewhile(lambda pair: pair[0] == pair[1], zip(*openings, strict=False)))
        return len(common) if isinstance(first, Tokens) and first.ids[: len(common)] == common else 0

    def _with_defaults(self, request: Generate) -> Generate:
        request = with_system_prompt(request, self._spec, self._builder.template)
        thinking = request.options.wants_thinking
        if thinking is None:
            thinking = self._spec.options.thinking
        if thinking is None and is_constrained(request):  # the caller's max_tokens was meant for the JSON
            thinking = False
        most = self._spec.limits.output_tokens
        sampling = replace(request.sampling, max_tokens=min(request.sampling.max_tokens or most, most))
        return replace(request, sampling=sampling, options=replace(request.options, thinking=thinking))

    def _prompt(self, request: Generate, messages: Sequence[Message]) -> Prompt:
        if request.raw:
            prompt = Prompt(self._builder.raw(messages[0].parts))
        else:
            prompt = self._builder.chat(messages, request.options, constrained=is_constrained(request))
        return replace(prompt, parts=[*prompt.parts, Tokens(request.answer_start)])

    def _text(self, request: Generate, form: AnswerForm) -> TextStream:
        if not form.rendered:
            return TextStream(request.sampling.stop)
        stops = (*request.sampling.stop, *self._builder.template.stops)
        return TextStream(stops, skip_space=not (request.sampling.grammar or form.rendered.resumed))

    def _count(self, inputs: Sequence[str | Generate]) -> JobSteps:
        counts = []
        for subject in inputs:
            try:
                if isinstance(subject, str):
                    counts.append(self._builder.size_in_message(subject))
                else:
                    request = self._with_defaults(subject)
                    counts.append(self._size(self._prompt(request, request.messages)))
            except ContextOverflow:
                counts.append(self.info.context)
            yield None
        yield TokenCounts(tuple(counts))

    def _embed(self, inputs: Sequence[str | Tokens], visitor: str) -> JobSteps:
        self._check(inputs)
        for part in inputs:
            spans, _ = yield from self._spans(self._builder.raw([part], special=False), visitor)
            size = self._size(spans)
            self._check_size(size)
            pooling = Pooling(spans, self._author(visitor))
            yield from self._batcher.run(pooling)
            yield Embedding(pooling.vector(), size)

    def _input_rows(self, part: str | Tokens | Picture, visitor: str) -> Generator[object, None, InputRows]:
        if isinstance(part, Picture):
            spans, _ = yield from self._spans([part], visitor)
            return InputRows(Rows(np.concatenate([span.values for span in spans if isinstance(span, Rows)])))
        assert self._table
        self._check([part])
        ids = self._builder.tokens(part).ids if isinstance(part, str) else part.ids
        self._check_size(len(ids))
        return InputRows(Rows(self._table.rows(ids)), ids)

    def _spans(self, parts: Iterable[PromptPart], visitor: str) -> Generator[object, None, tuple[list[Span], int]]:
        """Pictures become rows. Also returns how many tiles had to be encoded."""
        if self._tiles:
            return (yield from self._tiles.expand(list(parts), visitor, lambda: self.threads))
        return [part for part in parts if not isinstance(part, Picture)], 0

    def _size(self, parts: Iterable[Part]) -> int:
        def cells(part: Part) -> int:
            assert not isinstance(part, Document)  # the server has put its passages in its place
            if isinstance(part, Picture):
                return self._tiles.size(part) if self._tiles else 0
            return len(self._builder.tokens(part) if isinstance(part, str) else part)

        return sum(map(cells, parts))

    def _check_size(self, size: int) -> None:
        if not size:
            raise BadInput("An input is empty.")
        if size > self.info.context:
            raise ContextOverflow(f"An input takes {size:,} tokens, and the context holds {self.info.context:,}.")

    def _check(self, parts: Iterable[Part]) -> None:
        check_spans(parts, self._decoder, self.info.width)
