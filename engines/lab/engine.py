"""The lab: rows of floats in a prompt, and experiments that show what they do."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import get_args

import numpy as np

from engines.chat import check_parts
from engines.lab.experiment import GREEDY, ExperimentRun, side_by_side
from engines.lab.findings import (
    Answers,
    Divergence,
    Experiment,
    FilledPrompt,
    FilledSlot,
    LabPrompt,
    NextTokens,
    SweepPoint,
)
from engines.media.arrays import load_prompt_rows, load_rows
from engines.media.control_vector import read_steering
from engines.supervisor.compose import JobGroup, compose
from engines.supervisor.model import Model
from engines.supervisor.pool import ModelPool
from engines.supervisor.stream import Stream
from engines.types.adaptation import Lora, Steering, component_names
from engines.types.capabilities import Capability
from engines.types.documents import Document
from engines.types.errors import BadArgument, BadInput, WrongWidth
from engines.types.events import InputRows, Progress
from engines.types.inspection import (
    Attention,
    Contrast,
    HiddenStates,
    InspectedPrompt,
    Lens,
    Patch,
    Patching,
    PatchUnit,
    ReadAttention,
    ReadLens,
    ReadStates,
)
from engines.types.messages import Message, Rows, Tokens
from engines.types.model import ModelInfo
from engines.types.requests import InputEmbeddings
from engines.types.sampling import Sampling

MAX_PINNED = 8


class Lab:
    """Looks up the rows that a model's tokens stand for, puts any rows in a prompt, and looks inside.

    `ablate` names the heads and MLPs whose outputs are zeroed, such as "9.9" and "mlp.3".
    """

    def __init__(self, pool: ModelPool) -> None:
        self._pool = pool
        self._limits = pool.settings.limits

    @property
    def models(self) -> list[Model]:
        """Those that chat or see, and then those that only the lab offers."""
        served = self._pool.of("chat", "vision")
        return served + [model for model in self._pool.lab_only if all(model.name != each.name for each in served)]

    def model(self, name: str | None = None) -> Model:
        return next((model for model in self.models if model.name == name), None) or self._pool.find(
            name, "chat", "vision"
        )

    def look_up(
        self, text: str | Tokens, *, model: str | None = None, visitor: str = ""
    ) -> Stream[Progress | InputRows]:
        """The token table's rows for a text."""
        check_parts([text], self._limits)
        return self.model(model).submit(InputEmbeddings((text,)), visitor)

    def rows(self, text: str | Tokens, *, model: str | None = None) -> Rows:
        return self.look_up(text, model=model).result(InputRows).rows

    def load(self, data: bytes, *, model: str | None = None) -> Rows:
        """Rows for a model from the bytes of a .npy, .npz, safetensors, JSON or CSV file."""
        try:
            return load_rows(data, _taking_rows(self.model(model)).width, limits=self._limits)
        except WrongWidth as refusal:
            raise self._pool.explained(refusal) from None

    def read(self, files: Sequence[bytes], *, model: str | None = None, visitor: str = "") -> Stream[Rows]:
        """`load` for a stranger's files, which must fit one prompt together. It decodes them in another process."""

        def rows(jobs: JobGroup) -> list[Rows]:
            info = _taking_rows(jobs.model)
            task = partial(load_prompt_rows, files, info.width, info.context, self._limits)
            return jobs.adopt(self._pool.media.submit(task, visitor)).result(list)

        return compose(self.model(model), visitor, rows)

    def run(
        self, experiment: Experiment, *, model: str | None = None, visitor: str = ""
    ) -> Stream[FilledSlot | Answers | NextTokens]:
        """Fill the slots, then answer with and without them."""
        chosen = self.model(model)
        return compose(chosen, visitor, lambda jobs: ExperimentRun(experiment, jobs, self._pool.media).run())

    def sweep(self, experiment: Experiment, *, model: str | None = None, visitor: str = "") -> Stream[SweepPoint]:
        """Follow the competing answers as `w` goes from 0 to 1."""
        chosen = self.model(model)
        return compose(chosen, visitor, lambda jobs: ExperimentRun(experiment, jobs, self._pool.media).sweep())

    def fill(
        self, experiment: Experiment, *, model: str | None = None, visitor: str = ""
    ) -> Stream[FilledSlot | FilledPrompt]:
        """Fill the slots, if there are any, and give the prompt with and without them."""
        return compose(
            self.model(model), visitor, lambda jobs: ExperimentRun(experiment, jobs, self._pool.media).prompts()
        )

    def hidden_states(
        self,
        prompt: LabPrompt,
        layers: Sequence[int] | None = None,
        *,
        ablate: Sequence[str] = (),
        model: str | None = None,
        visitor: str = "",
    ) -> Stream[Progress | HiddenStates]:
        """Layer 0 is what enters the first block, and layer n the residual after n blocks. None gives them all."""
        if layers is not None and not 0 < len(layers) == len(set(layers)):
            raise BadInput("layers must name at least one layer, and none twice.")
        request = ReadStates(self._prompts(prompt), None if layers is None else tuple(layers), edits=_ablating(ablate))
        return self.model(model).submit(request, visitor)

    def lens(
        self,
        prompt: LabPrompt,
        pin: Sequence[str | int] = (),
        *,
        ablate: Sequence[str] = (),
        model: str | None = None,
        visitor: str = "",
    ) -> Stream[Progress | Lens]:
        """What each state would predict. `pin` names tokens to follow: by id, or as the first of a text's."""
        pinned = self._token_names(pin)
        if len(pinned) > MAX_PINNED:
            raise BadInput(f"Up to {MAX_PINNED} tokens can be pinned, not {len(pinned)}.")
        return self.model(model).submit(ReadLens(self._prompts(prompt), pinned, edits=_ablating(ablate)), visitor)

    def attention(
        self,
        prompt: LabPrompt,
        position: int = -1,
        *,
        ablate: Sequence[str] = (),
        model: str | None = None,
        visitor: str = "",
    ) -> Stream[Progress | Attention]:
        """Where one position looks, by block and head."""
        request = ReadAttention(self._prompts(prompt), position, edits=_ablating(ablate))
        return self.model(model).submit(request, visitor)

    def patch(
        self,
        source: LabPrompt,
        target: LabPrompt,
        *,
        by: PatchUnit = "state",
        answers: Sequence[str | int] | None = None,
        ablate: Sequence[str] = (),
        model: str | None = None,
        visitor: str = "",
    ) -> Stream[Progress | Patching]:
        """Copy each state, head or MLP of `source` into `target` in turn. Each Patching has one more row than the last.

        `answers` are the source's token and the target's, by text or by id. None takes the likeliest of each.
        """
        if by not in get_args(PatchUnit):
            raise BadArgument(f"by must be one of: {', '.join(get_args(PatchUnit))}.", "by")
        tokens = None if answers is None else self._token_names(answers)
        if tokens is not None and len(tokens) != 2:
            raise BadArgument("answers takes two tokens: the source's and the target's.", "answers")
        request = Patch(self._prompts(source, target), by, tokens, edits=_ablating(ablate))
        return self.model(model).submit(request, visitor)

    def diverge(
        self, prompt: LabPrompt, other: str, *, ablate: Sequence[str] = (), model: str | None = None, visitor: str = ""
    ) -> Stream[Divergence]:
        """Where `other`, a model of the same shape, parts from this one."""
        models = self.model(model), self.model(other)
        read_states = ReadStates(self._prompts(prompt), None, edits=_ablating(ablate))
        predict = ReadLens(read_states.prompts, (), last_layer_only=True, edits=read_states.edits)

        def divergence(jobs: JobGroup) -> Iterator[Divergence]:
            self.check_same_shape(*models)
            ours, theirs = (jobs.adopt(each.submit(read_states, visitor)).result(HiddenStates) for each in models)
            if ours.positions != theirs.positions:
                raise BadInput("The two models' templates or tokenizers make different tokens of this prompt.")
            lengths = np.linalg.norm(ours.states, axis=2)
            distances = np.linalg.norm(ours.states - theirs.states, axis=2) / np.maximum(lengths, 1e-9)
            yield Divergence(distances, *(jobs.adopt(each.submit(predict, visitor)).result(Lens) for each in models))

        return compose(models[0], visitor, divergence)

    def check_same_shape(self, first: Model, second: Model) -> None:
        """Waits for both to load."""
        infos = first.describe(), second.describe()
        ours, theirs = (f"{info.layers} blocks of {info.heads} heads and width {info.width}" for info in infos)
        if ours != theirs:
            raise BadArgument(f"{first.name} has {ours}, and {second.name} has {theirs}. They must be alike.", "other")

    def steering_vector(
        self,
        positive: Sequence[str],
        negative: Sequence[str],
        layer: int,
        *,
        ablate: Sequence[str] = (),
        model: str | None = None,
        visitor: str = "",
    ) -> Stream[Progress | Steering]:
        """The difference of the two sets' mean states at their last tokens. No template is applied."""
        sets = [[texts] if isinstance(texts, str) else list(texts) for texts in (positive, negative)]
        if not all(sets):
            raise BadInput("A steering vector needs at least one positive and one negative example.")
        self._limits.check("steering_examples", sum(map(len, sets)), "There are {} examples")
        request = Contrast(self._prompts(*sets[0], *sets[1]), len(sets[0]), layer, edits=_ablating(ablate))
        return self.model(model).submit(request, visitor)

    def load_steering(self, data: bytes, layer: int, *, model: str | None = None) -> tuple[Steering, ...]:
        """`layer` is for a file that does not name its own, as the page's download and a control vector do."""
        try:
            return read_steering(data, layer, self.model(model).describe(), self._limits)
        except WrongWidth as refusal:
            raise self._pool.explained(refusal) from None

    def read_steering(
        self, file: bytes | Path, layer: int, *, model: str | None = None, visitor: str = ""
    ) -> Stream[Steering]:
        """`load_steering` for a stranger's file. It decodes it in another process."""

        def vectors(jobs: JobGroup) -> tuple[Steering, ...]:
            task = partial(read_steering, file, layer, jobs.model.describe(), self._limits)
            return jobs.adopt(self._pool.media.submit(task, visitor)).result(tuple)

        return compose(self.model(model), visitor, vectors)

    def compare(
        self,
        prompt: LabPrompt,
        steering: Sequence[Steering] = (),
        lora: Sequence[Lora] = (),
        *,
        ablate: Sequence[str] = (),
        max_tokens: int = 48,
        model: str | None = None,
        visitor: str = "",
    ) -> Stream[Answers]:
        """Greedy answers with the steering, adapters and ablation, and without."""
        [asked] = self._prompts(prompt)
        self._limits.check("output_tokens", max_tokens, "max_tokens is {}")
        plain = replace(GREEDY, max_tokens=max_tokens)
        adapted = replace(plain, steering=tuple(steering), lora=tuple(lora), ablate=component_names(ablate))

        def answers(jobs: JobGroup) -> Iterator[Answers]:
            return side_by_side(jobs.submit(asked.answered_by(adapted)), jobs.submit(asked.answered_by(plain)))

        return compose(self.model(model), visitor, answers)

    def _token_names(self, given: Sequence[str | int]) -> tuple[str | int, ...]:
        names = (given,) if isinstance(given, str) else tuple(given)
        check_parts([name for name in names if isinstance(name, str)], self._limits)
        return names

    def _prompts(self, *given: LabPrompt) -> tuple[InspectedPrompt, ...]:
        prompts = tuple(map(_as_prompt, given))
        parts = [part for prompt in prompts for part in prompt.parts]
        if any(isinstance(part, Document) for part in parts):
            raise BadInput("The lab takes text, rows and pictures, and no documents.")
        check_parts(parts, self._limits)
        return prompts


def _ablating(names: Sequence[str]) -> Sampling:
    return Sampling(ablate=component_names(names))


def _taking_rows(model: Model) -> ModelInfo:
    info = model.describe()
    if Capability.PROMPT_EMBEDS not in info.capabilities:
        raise BadInput("This model does not support prompt_embeds.")
    return info


def _as_prompt(given: LabPrompt) -> InspectedPrompt:
    entries = [given] if isinstance(given, str) else list(given)
    messages = tuple(entry for entry in entries if isinstance(entry, Message))
    parts = tuple(entry for entry in entries if not isinstance(entry, Message))
    if messages and parts:
        raise BadInput("A prompt is either messages or parts, not both.")
    return InspectedPrompt(messages, raw=False) if messages else InspectedPrompt((Message("user", parts),), raw=True)
