"""Injection: rows of floats in a prompt, and experiments that show what they do."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from engines.chat import Chat, Reply, check_parts
from engines.lab.findings import Answers, Experiment, FilledSlot, NextTokens, SweepPoint
from engines.lab.formula import Formula
from engines.lab.slots import Placeholder, fill, split_prompt
from engines.lab.sources import ModelSources
from engines.media.arrays import load_rows
from engines.supervisor.compose import JobGroup, compose
from engines.supervisor.stream import Stream
from engines.types.capabilities import Capability
from engines.types.errors import BadInput
from engines.types.events import InputRows, Neighbours, Progress, SampledToken, TableScale, TextEvent
from engines.types.limits import Limits
from engines.types.messages import Message, Part, Rows, Tokens
from engines.types.requests import Generate, InputEmbeddings, NearestTokens
from engines.types.sampling import Sampling

SURVEYED_ROWS = 32  # of each slot
TOP_TOKENS = 8
SWEEP_STEPS = 11
FAR = 2.5  # times beyond the range of the table's norms


class Lab:
    def __init__(self, chat: Chat, limits: Limits) -> None:
        self._chat, self._limits = chat, limits

    def look_up(
        self, text: str | Tokens, *, model: str | None = None, visitor: str = ""
    ) -> Stream[Progress | InputRows]:
        """The token table's rows for a text."""
        check_parts([text], self._limits)
        return self._chat.model(model).submit(InputEmbeddings((text,)), visitor)

    def rows(self, text: str | Tokens, *, model: str | None = None) -> Rows:
        return self.look_up(text, model=model).result(InputRows).rows

    def load(self, data: bytes, *, model: str | None = None) -> Rows:
        """Rows for a model from the bytes of a .npy, .npz, safetensors, JSON or CSV file."""
        info = self._chat.model(model).describe()
        if Capability.PROMPT_EMBEDS not in info.features:
            raise BadInput("This model does not support prompt_embeds.")
        return load_rows(data, info.width, limits=self._limits)

    def run(
        self, experiment: Experiment, *, model: str | None = None, visitor: str = ""
    ) -> Stream[FilledSlot | Answers | NextTokens]:
        """Fill the slots, then answer with and without them."""
        chosen = self._chat.model(model)
        return compose(chosen, visitor, lambda jobs: _ExperimentRun(experiment, jobs, self._limits).run())

    def sweep(self, experiment: Experiment, *, model: str | None = None, visitor: str = "") -> Stream[SweepPoint]:
        """Follow the competing answers as `w` goes from 0 to 1."""
        chosen = self._chat.model(model)
        return compose(chosen, visitor, lambda jobs: _ExperimentRun(experiment, jobs, self._limits).sweep())


class _ExperimentRun:
    """One experiment on one model."""

    def __init__(self, experiment: Experiment, jobs: JobGroup, limits: Limits) -> None:
        texts = [source for source in experiment.slots.values() if isinstance(source, str)]
        check_parts([experiment.prompt, *texts], limits)
        limits.check("output_tokens", experiment.max_tokens, "max_tokens is {}")
        self._experiment = experiment
        self._jobs = jobs
        self._pieces = split_prompt(experiment.prompt)
        self._slots = {piece.name: piece for piece in self._pieces if isinstance(piece, Placeholder)}
        if not self._slots:
            raise BadInput("The prompt has no slot. Mark a place for rows with braces, as in {a}.")
        if missing := [name for name in self._slots if name not in experiment.slots]:
            raise BadInput(f"The slot {{{missing[0]}}} is not defined. Add a line such as: {missing[0]} = France")
        given = {name: experiment.slots[name] for name in self._slots}
        self._fillers = {name: Formula(each) if isinstance(each, str) else each for name, each in given.items()}
        self._sources = ModelSources(jobs, experiment.files, limits)

    def run(self) -> Iterator[FilledSlot | Answers | NextTokens]:
        rows = {}
        for name in self._slots:
            self._sources.warnings.clear()
            rows[name] = self._rows(name, self._experiment.weight)
            yield self._survey(name, rows[name])
        injected, plain = Reply(), Reply()
        bare = fill(self._pieces, {})
        with_rows = self._answer(fill(self._pieces, rows))
        without = self._answer(bare) if bare or not self._experiment.raw else None
        while (events := with_rows.take()) is not None:
            plain.add((without and without.take(wait=False)) or [])
            yield Answers(injected.add(events).text, plain.text)
        for event in without or []:
            yield Answers(injected.text, plain.add([event]).text)
        shared = _shared_start(injected.choices, plain.choices)
        yield NextTokens(_text(shared), *(_likeliest(reply.choices[len(shared) :]) for reply in (injected, plain)))

    def sweep(self) -> Iterator[SweepPoint]:
        if not any(isinstance(filler, Formula) and filler.uses_weight for filler in self._fillers.values()):
            raise BadInput("A sweep needs a formula that uses w, such as: a = blend(France, Japan, w)")
        ends = [self._answer(self._prompt(weight)) for weight in (0, 1)]
        shared = _shared_start(*(Reply().add(stream).choices for stream in ends))
        for weight in np.linspace(0, 1, SWEEP_STEPS).round(6).tolist():
            reply = Reply().add(self._answer(self._prompt(weight), after=shared))
            yield SweepPoint(weight, _text(shared), _likeliest(reply.choices))

    def _prompt(self, weight: float) -> tuple[Part, ...]:
        return fill(self._pieces, {name: self._rows(name, weight) for name in self._slots})

    def _rows(self, name: str, weight: float) -> Rows:
        filler = self._fillers[name]
        self._sources.space = " " if self._slots[name].spaced else ""
        try:
            return filler if isinstance(filler, Rows) else Rows(filler.evaluate(self._sources, weight))
        except BadInput as error:
            raise type(error)(f"Slot {name}: {error}") from None

    def _answer(self, parts: tuple[Part, ...], after: Sequence[SampledToken] | None = None) -> Stream[TextEvent]:
        """A greedy answer, or with `after` only the one token that follows those."""
        sampling = Sampling(temperature=0, logprobs=TOP_TOKENS, max_tokens=self._experiment.max_tokens)
        request = Generate((Message("user", parts),), sampling, raw=self._experiment.raw)
        if after is not None:
            start = tuple(choice.chosen.token for choice in after)
            request = replace(request, sampling=replace(sampling, max_tokens=1), answer_start=start)
        return self._jobs.submit(request)

    def _survey(self, name: str, rows: Rows) -> FilledSlot:
        nearest = self._jobs.submit(NearestTokens(Rows(rows.values[:SURVEYED_ROWS]))).result(Neighbours)
        norms = np.linalg.norm(rows.values.astype(np.float64), axis=1).tolist()
        scale, filler = self._sources.scale, self._fillers[name]
        # An image encoder's rows are far longer than tokens', and its language model was trained on that.
        odd = [] if isinstance(filler, Formula) and filler.uses_image else _odd_norms(norms, scale)
        return FilledSlot(name, rows, tuple(norms), scale.median, nearest.rows, (*self._sources.warnings, *odd))


def _odd_norms(norms: list[float], scale: TableScale) -> list[str]:
    odd = [norm for norm in norms if not scale.low / FAR <= norm <= scale.high * FAR]
    usual = f"token rows have norms of {scale.low:.3g} to {scale.high:.3g}, so the model may be derailed"
    return [f"{len(odd)} of {len(norms)} rows have norms such as {odd[0]:.3g}; {usual}."] if odd else []


def _shared_start(first: Sequence[SampledToken], second: Sequence[SampledToken]) -> Sequence[SampledToken]:
    """The tokens before two answers part; none if they never do."""
    pairs = enumerate(zip(first, second, strict=False))
    return first[: next((index for index, (a, b) in pairs if a.chosen.token != b.chosen.token), 0)]


def _text(choices: Sequence[SampledToken]) -> str:
    return b"".join(choice.chosen.piece for choice in choices).decode(errors="replace")


def _likeliest(choices: Sequence[SampledToken]) -> tuple[tuple[str, float], ...]:
    return tuple((each.text, float(np.exp(each.logprob))) for choice in choices[:1] for each in choice.top)
