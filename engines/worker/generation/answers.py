"""From one prompt to its echo and its answers."""

from collections.abc import Generator, Iterable
from contextlib import ExitStack, closing
from copy import copy
from dataclasses import replace

from engines.protocol.runner import JobSteps
from engines.types.events import Echo, SampledToken, Started
from engines.types.messages import Part, Span, Tokens
from engines.types.requests import Generate
from engines.types.sampling import Sampling
from engines.worker.generation.batcher import Batcher
from engines.worker.generation.decoder import Decoder
from engines.worker.generation.output.answer_reader import AnswerReader
from engines.worker.generation.output.completion import Completion
from engines.worker.generation.output.meter import Meter
from engines.worker.generation.prefix_cache import Author
from engines.worker.generation.scoring import PromptScoring, Scorer
from engines.worker.generation.sequence import Sequence


class Answerer:
    """Runs a request's tasks so that its prompt is read once: those after the first find it in the prefix cache."""

    def __init__(self, decoder: Decoder, batcher: Batcher) -> None:
        self._decoder = decoder
        self._vocabulary = decoder.vocabulary
        self._batcher = batcher
        self._scorer = Scorer(batcher)

    def run(
        self,
        request: Generate,
        spans: list[Span],
        author: Author,
        *,
        started: Started,
        readers: list[AnswerReader],
        meter: Meter,
    ) -> JobSteps:
        """One answer for each reader."""
        with ExitStack() as cleanup:
            completions = []
            for index, reader in enumerate(readers):
                sampling = _sampling_of(request.sampling, index)
                sequence = Sequence(spans, author)
                sequence.request = readers[0]
                completion = Completion(sequence, sampling, self._decoder, reader, copy(meter), index)
                completions.append(cleanup.enter_context(closing(completion)))
            yield started
            if request.options.echo:
                yield from self._echo(request, spans, author, completions)
            running = [cleanup.enter_context(closing(self._batcher.run(each))) for each in completions]
            first = completions[0]
            while not (first.done or len(first.sequence) > first.sequence.prompt_length):
                yield from _until_pause(running[0])
                yield None
            yield from _together(running)

    def _echo(self, request: Generate, spans: list[Span], author: Author, completions: list[Completion]) -> JobSteps:
        """Scoring ends with the logits of each answer's first token, so an answer of one token needs no step."""
        if request.sampling.logprobs is None:
            yield self._echo_event(request, spans, [])
            return
        scoring = PromptScoring(spans, author, request.sampling.logprobs, self._vocabulary)
        yield from self._scorer.run(scoring)
        yield self._echo_event(request, spans, list(filter(None, scoring.scores)))
        assert scoring.next_logits is not None
        for completion in completions:
            # A harness drops the last score as the answer's. Were there none, it would drop the prompt's last.
            completion.scores_end = True
            completion.sequence.cached = scoring.sequence.cached
            completion.consume(scoring.next_logits[None].copy())

    def _echo_event(self, request: Generate, spans: list[Span], scores: list[SampledToken]) -> Echo:
        if not request.raw:
            return Echo(self._text_of(spans), tuple(scores))
        # A caller lines the scores up with the tokens that it sent, so a BOS that was added is left out.
        text = self._text_of(request.parts)
        bos = self._vocabulary.bos
        added_bos = (
            bos is not None and self._vocabulary.adds_bos and not text.startswith(self._text_of([Tokens((bos,))]))
        )
        return Echo(text, tuple(scores[1:] if added_bos else scores))

    def _text_of(self, parts: Iterable[Part]) -> str:
        text = b""
        for part in parts:
            if isinstance(part, Tokens):
                text += b"".join(self._vocabulary.piece(token, special=True) for token in part.ids)
            elif isinstance(part, str):
                text += part.encode()
        return text.decode(errors="replace")


def _sampling_of(sampling: Sampling, index: int) -> Sampling:
    """With one seed for them all, the answers would be the same."""
    if sampling.seed is None or not index:
        return sampling
    return replace(sampling, seed=(sampling.seed + index) % 2**64)


def _together(jobs: list[JobSteps]) -> JobSteps:
    while jobs:
        paused = []
        for job in jobs:
            if (yield from _until_pause(job)):
                paused.append(job)
        jobs = paused
        if jobs:
            yield None


def _until_pause(job: JobSteps) -> Generator[object, None, bool]:
    """Pass on its events. False if it has ended instead."""
    for event in job:
        if event is None:
            return True
        yield event
    return False
