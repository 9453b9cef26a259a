"""Hidden states, the lens, attention, patching and steering vectors."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engines.protocol.heartbeat import heartbeat
from engines.protocol.runner import JobSteps
from engines.types.adaptation import Steering
from engines.types.errors import BadInput
from engines.types.events import Progress
from engines.types.inspection import (
    Attention,
    Contrast,
    HiddenStates,
    Inspection,
    Lens,
    Patch,
    Patching,
    ReadAttention,
    ReadLens,
    ReadStates,
)
from engines.types.limits import MEGABYTE, Limits
from engines.types.messages import Floats
from engines.worker.backends.llama.lab.architectures import TAP_POINTS
from engines.worker.backends.llama.lab.forward import ForwardPass, token_text
from engines.worker.backends.llama.lab.unembedding import Unembedding
from native.llama.head import MAX_STATES
from native.llama.model import LlamaModel

LENS_RANKS = 3
MAX_PINNED_CHARS = 1000  # only a text's first token is wanted


class Inspector:
    """Answers the Inspection requests of one model."""

    def __init__(self, model: LlamaModel, parts: Sequence[Path], limits: Limits, threads: Callable[[], int]) -> None:
        self._model = model
        self._parts = parts
        self._points = TAP_POINTS[model.architecture]
        self._limits = limits
        self._threads = threads
        self._layers = range(model.layers + 1)

    def inspect(self, request: Inspection[Any], passes: Sequence[ForwardPass]) -> JobSteps:
        """`passes` are those of the request's prompts."""
        match request:
            case ReadStates():
                yield from self._states(passes[0], request.layers or tuple(self._layers))
            case ReadLens():
                yield from self._lens(passes[0], tuple(map(self._token, request.pinned)))
            case ReadAttention():
                yield from self._attention(passes[0], request.query)
            case Patch():
                yield from self._patch(*passes)
            case Contrast():
                yield from self._contrast(passes, request.positives, request.layer)

    def check_layers(self, layers: Iterable[int]) -> None:
        for layer in layers:
            if layer not in self._layers:
                raise BadInput(f"There is no layer {layer}: this model's run from 0 to {self._layers[-1]}.")

    def close(self) -> None:
        if "_unembedding" in vars(self):
            self._unembedding.close()

    @cached_property
    def _unembedding(self) -> Unembedding:
        return Unembedding(self._parts, self._model, self._points)

    def _states(self, forward: ForwardPass, layers: tuple[int, ...]) -> JobSteps:
        self.check_layers(layers)
        size = 4 * len(layers) * len(forward.cells) * self._model.input_width
        self._limits.check("vector_mb", size / MEGABYTE, "The states would take {} MB")
        states, _ = yield from forward.states(layers)
        yield HiddenStates(forward.positions, layers, states)

    def _lens(self, forward: ForwardPass, pinned: tuple[int, ...]) -> JobSteps:
        states, _ = yield from forward.states(self._layers)
        rows = states.reshape(-1, states.shape[2])
        tokens = np.empty((len(rows), LENS_RANKS), np.int32)
        probabilities = np.empty((len(rows), LENS_RANKS), np.float32)
        pinned_probabilities = np.empty((len(rows), len(pinned)), np.float32)
        for start in range(0, len(rows), MAX_STATES):
            block = slice(start, start + MAX_STATES)
            with heartbeat.forward_pass(MAX_STATES):
                predicted = self._unembedding.probabilities(rows[block], self._threads())
            pinned_probabilities[block] = predicted[:, list(pinned)]
            tokens[block], probabilities[block] = _take_likeliest(predicted)
            yield Progress("Reading the layers", start / len(rows))
            yield None
        named = {*np.unique(tokens).tolist(), *pinned}
        grid = states.shape[:2]
        yield Lens(
            positions=forward.positions,
            tokens=tokens.reshape(*grid, LENS_RANKS),
            probabilities=probabilities.reshape(*grid, LENS_RANKS),
            texts={token: token_text(token, self._model.vocabulary) for token in named},
            pinned=pinned,
            pinned_probabilities=pinned_probabilities.reshape(*grid, len(pinned)),
        )

    def _attention(self, forward: ForwardPass, query: int) -> JobSteps:
        length = len(forward.cells)
        if not -length <= query < length:
            raise BadInput(f"There is no position {query}: the prompt's run from 0 to {length - 1}.")
        query %= length
        found = yield from forward.attention(query, self._model.layers, self._model.heads)
        yield Attention(forward.positions, query, tuple(found), np.stack(list(found.values())))

    def _patch(self, source: ForwardPass, target: ForwardPass) -> JobSteps:
        first = _first_difference(source, target)
        length = len(target.cells)
        self._limits.check("patch_tokens", length - first, "From where they first differ, the prompts have {} tokens")
        states, source_logits = yield from source.states(self._layers)
        target_logits = yield from target.run({})
        answers = [int(source_logits.argmax()), int(target_logits.argmax())]
        texts = [token_text(token, self._model.vocabulary) for token in answers]
        if answers[0] == answers[1]:
            raise BadInput(f"Both prompts go on with {texts[0]!r}. End them just before the word that should differ.")

        def lead(logits: Floats) -> float:
            return float(logits[answers[0]] - logits[answers[1]])

        effects = np.zeros((len(self._layers), length), np.float32)  # before `first` the states are the same
        effects[:, first:] = np.nan
        # From the end backwards, so that the cells before each patch are still the target's own.
        for position in reversed(range(first, length)):
            # Sums are rounded differently in a shorter chunk, so the patches are held against one of their length.
            unpatched = yield from target.run({}, start=target.cells.boundary(position))
            for layer in self._layers:
                patched = yield from target.patched(layer, position, states[layer, position])
                effects[layer, position] = (lead(patched) - lead(unpatched)) / (
                    lead(source_logits) - lead(target_logits)
                )
            yield Patching(source.positions, target.positions, texts[0], texts[1], effects.copy())

    def _contrast(self, passes: Sequence[ForwardPass], positives: int, layer: int) -> JobSteps:
        self.check_layers([layer])
        last_states = []
        for number, forward in enumerate(passes):
            yield Progress("Reading the examples", number / len(passes))
            states, _ = yield from forward.states([layer])
            forward.close()
            last_states.append(states[0, -1])
        vector = np.mean(last_states[:positives], axis=0) - np.mean(last_states[positives:], axis=0)
        yield Steering(vector, layer)

    def _token(self, pinned: str | int) -> int:
        tokens = self._model.vocabulary.encode(pinned[:MAX_PINNED_CHARS]) if isinstance(pinned, str) else [pinned]
        if not tokens or not 0 <= tokens[0] < self._model.vocabulary.size:
            raise BadInput(f"{str(pinned)[:40]!r} is not a token of this model, so it cannot be pinned.")
        return tokens[0]


def _take_likeliest(probabilities: Floats) -> tuple[NDArray[np.intp], Floats]:
    """Each row's likeliest tokens and their probabilities, [rows, LENS_RANKS]. They are zeroed in `probabilities`."""
    rows = np.arange(len(probabilities))
    tokens, values = [], []
    for _ in range(LENS_RANKS):  # for so few, quicker than a partial sort
        tokens.append(probabilities.argmax(axis=1))
        values.append(probabilities[rows, tokens[-1]])
        probabilities[rows, tokens[-1]] = 0
    return np.stack(tokens, axis=1), np.stack(values, axis=1)


def _first_difference(source: ForwardPass, target: ForwardPass) -> int:
    if len(source.cells) != len(target.cells):
        raise BadInput(
            f"The prompts take {len(source.cells)} and {len(target.cells)} tokens. "
            "A state is copied to the same position, so they must be equally long."
        )
    pairs = enumerate(zip(source.cells.keys, target.cells.keys, strict=True))
    first = next((position for position, (ours, theirs) in pairs if ours != theirs), None)
    if first is None:
        raise BadInput("The two prompts are the same.")
    return first
