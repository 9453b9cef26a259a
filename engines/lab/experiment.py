"""Running one experiment: fill its slots, answer with and without them, and see where the answers part."""

from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace

import numpy as np

from engines.chat import check_parts
from engines.lab.findings import Answers, Experiment, FilledPrompt, FilledSlot, NextTokens, SweepPoint
from engines.lab.formula import Formula
from engines.lab.slots import Placeholder, fill, split_prompt
from engines.lab.sources import ModelSources
from engines.media.arrays import check_rows
from engines.supervisor.compose import JobGroup
from engines.supervisor.media_pool import MediaPool
from engines.supervisor.stream import Stream
from engines.types.adaptation import component_names
from engines.types.errors import BadInput, TooLarge
from engines.types.events import Neighbours, SampledToken, TableScale, TextEvent
from engines.types.messages import Message, Part, Rows
from engines.types.reply import Reply
from engines.types.requests import Generate, NearestTokens
from engines.types.sampling import Sampling

MAX_SLOTS = 64  # each is surveyed against the whole token table
SURVEYED_ROWS = 32  # of each slot
TOP_TOKENS = 8
SWEEP_STEPS = 11
FAR = 2.5  # times beyond the range of the table's norms


class ExperimentRun:
    """One experiment on one model."""

    def __init__(self, experiment: Experiment, jobs: JobGroup, media: MediaPool) -> None:
        limits = media.limits
        texts = [source for source in experiment.slots.values() if isinstance(source, str)]
        check_parts([experiment.prompt, *texts], limits)
        limits.check("output_tokens", experiment.max_tokens, "max_tokens is {}")
        self._experiment = experiment
        self._sampling = replace(GREEDY, logprobs=TOP_TOKENS, ablate=component_names(experiment.ablate))
        self._jobs = jobs
        self._template = split_prompt(experiment.prompt)
        # A slot that is used both after a space and not has different rows in the two places.
        self._placeholders = Counter(each for each in self._template if isinstance(each, Placeholder))
        names = dict.fromkeys(each.name for each in self._placeholders)
        if len(names) > MAX_SLOTS:
            raise TooLarge(f"The prompt has {len(names):,} slots; the limit is {MAX_SLOTS}.")
        self._fillers = {name: self._filler(name) for name in names}
        formulas = [filler for filler in self._fillers.values() if isinstance(filler, Formula)]
        limits.check("images", len({name for each in formulas for name in each.pictures}), "There are {} images")
        self._sources = ModelSources(jobs, experiment.files, media)
        self._warnings: dict[Placeholder, list[str]] = {}

    def fill(self) -> Generator[FilledSlot, None, dict[Placeholder, Rows]]:
        rows = self._all_rows(self._experiment.weight)
        for placeholder in self._placeholders:
            yield self._describe(placeholder, rows[placeholder])
        return rows

    def prompts(self) -> Iterator[FilledSlot | FilledPrompt]:
        rows = yield from self.fill()
        injected, plain = fill(self._template, rows), fill(self._template, {})
        slots = tuple(each.name for each in self._template if isinstance(each, Placeholder))
        if self._experiment.raw:
            yield FilledPrompt(injected, plain, slots)
        else:
            yield FilledPrompt([Message("user", injected)], [Message("user", plain)], slots)

    def run(self) -> Iterator[FilledSlot | Answers | NextTokens]:
        if not self._placeholders:
            raise BadInput("The prompt has no slot. Mark a place for rows with braces, as in {a}.")
        rows = yield from self.fill()
        bare = fill(self._template, {})
        with_rows = self._answer(fill(self._template, rows))
        without = self._answer(bare) if bare or not self._experiment.raw else None
        injected, plain = yield from side_by_side(with_rows, without)
        shared = _shared_start(injected.tokens, plain.tokens)
        yield NextTokens(
            after=_text(shared),
            injected=_likeliest(injected.tokens[len(shared) :]),
            plain=_likeliest(plain.tokens[len(shared) :]),
        )

    def sweep(self) -> Iterator[SweepPoint]:
        if not any(isinstance(filler, Formula) and filler.uses_weight for filler in self._fillers.values()):
            raise BadInput("A sweep needs a formula that uses w, such as: a = blend(France, Japan, w)")
        ends = [self._answer(self._prompt(weight)) for weight in (0, 1)]
        shared = _shared_start(*(Reply().add(stream).tokens for stream in ends))
        for weight in np.linspace(0, 1, SWEEP_STEPS).round(6).tolist():
            reply = Reply().add(self._answer(self._prompt(weight), after=shared))
            yield SweepPoint(weight, _text(shared), _likeliest(reply.tokens))

    def _filler(self, name: str) -> Formula | Rows:
        if name not in self._experiment.slots:
            raise BadInput(f"The slot {{{name}}} is not defined. Add a line such as: {name} = France")
        given = self._experiment.slots[name]
        return Formula(given) if isinstance(given, str) else given

    def _prompt(self, weight: float) -> tuple[Part, ...]:
        return fill(self._template, self._all_rows(weight))

    def _all_rows(self, weight: float) -> dict[Placeholder, Rows]:
        """Refused at the first slot that takes the prompt past the context."""
        context = self._jobs.model.describe().context
        rows = {}
        count = 0
        for placeholder, uses in self._placeholders.items():
            self._sources.warnings.clear()
            rows[placeholder] = self._rows(placeholder, weight)
            self._warnings[placeholder] = list(self._sources.warnings)
            count += uses * len(rows[placeholder])
            check_rows(count, context)
        return rows

    def _rows(self, placeholder: Placeholder, weight: float) -> Rows:
        filler = self._fillers[placeholder.name]
        if isinstance(filler, Rows):
            return filler
        self._sources.space = " " if placeholder.spaced else ""
        try:
            return Rows(filler.evaluate(self._sources, weight))
        except BadInput as error:
            raise type(error)(f"Slot {placeholder.name}: {error}") from None

    def _answer(self, parts: tuple[Part, ...], after: Sequence[SampledToken] | None = None) -> Stream[TextEvent]:
        """A greedy answer, or with `after` only the one token that follows those."""
        sampling = replace(self._sampling, max_tokens=self._experiment.max_tokens if after is None else 1)
        start = tuple(token.chosen.token for token in after or ())
        request = Generate((Message("user", parts),), sampling, raw=self._experiment.raw, answer_start=start)
        return self._jobs.submit(request)

    def _describe(self, placeholder: Placeholder, rows: Rows) -> FilledSlot:
        nearest = self._jobs.submit(NearestTokens(Rows(rows.values[:SURVEYED_ROWS]))).result(Neighbours)
        norms = np.linalg.norm(rows.values.astype(np.float64), axis=1).tolist()
        filler = self._fillers[placeholder.name]
        pictures = filler.pictures if isinstance(filler, Formula) else ()
        warnings = list(self._warnings[placeholder])
        # An image encoder's rows are far longer than tokens', and its language model was trained on that.
        if not pictures:
            warnings += _odd_norms(norms, self._sources.scale)
        name = placeholder.name
        if not placeholder.spaced and Placeholder(name, spaced=True) in self._placeholders:
            name += " (no space)"
        return FilledSlot(
            name=name,
            rows=rows,
            norms=tuple(norms),
            table_norm=self._sources.scale.median,
            neighbours=nearest.rows,
            warnings=tuple(warnings),
            pictures=pictures,
        )


def _odd_norms(norms: list[float], scale: TableScale) -> list[str]:
    odd = [norm for norm in norms if not scale.low / FAR <= norm <= scale.high * FAR]
    usual = f"token rows have norms of {scale.low:.3g} to {scale.high:.3g}, so the model may be derailed"
    return [f"{len(odd)} of {len(norms)} rows have norms such as {odd[0]:.3g}; {usual}."] if odd else []


def _shared_start(first: Sequence[SampledToken], second: Sequence[SampledToken]) -> Sequence[SampledToken]:
    """The tokens before two answers part; none if they never do."""
    pairs = enumerate(zip(first, second, strict=False))
    return first[: next((index for index, (a, b) in pairs if a.chosen.token != b.chosen.token), 0)]


def _text(tokens: Sequence[SampledToken]) -> str:
    return b"".join(token.chosen.piece for token in tokens).decode(errors="replace")


def _likeliest(tokens: Sequence[SampledToken]) -> tuple[tuple[str, float], ...]:
    return tuple((each.text, float(np.exp(each.logprob))) for token in tokens[:1] for each in token.top)


# The penalties are named, so that a model's own defaults do not come between the cause and the answer.
GREEDY = Sampling(temperature=0, repeat_penalty=1, frequency_penalty=0, presence_penalty=0, repeatable=True)


def side_by_side(
    changed: Stream[TextEvent], control: Stream[TextEvent] | None
) -> Generator[Answers, None, tuple[Reply, Reply]]:
    """The answers as they grow. Returns them whole."""
    first, second = Reply(), Reply()

    def so_far() -> Answers:
        return Answers(first.text, second.text, injected_cut=_was_cut(first), plain_cut=_was_cut(second))

    while (events := changed.take()) is not None:
        first.add(events)
        if control:
            second.add(control.take(wait=False) or [])
        yield so_far()
    for event in control or []:
        second.add([event])
        yield so_far()
    return first, second


def _was_cut(reply: Reply) -> bool:
    return reply.finished is not None and reply.finished.reason == "length"
