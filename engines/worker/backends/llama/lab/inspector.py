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
from engines.types.errors import BadArgument
from engines.types.events import Progress
from engines.types.inspection import (
    Attention,
    Contrast,
    HiddenStates,
    Inspection,
    Lens,
    Patch,
    ReadAttention,
    ReadLens,
    ReadStates,
)
from engines.types.limits import MEGABYTE, Limits
from engines.types.messages import Floats
from engines.worker.backends.llama.lab.architectures import TAP_POINTS
from engines.worker.backends.llama.lab.forward import ForwardPass, token_text
from engines.worker.backends.llama.lab.patching import Patcher
from engines.worker.backends.llama.lab.unembedding import Unembedding
from native.llama.head import MAX_STATES
from native.llama.model import LlamaModel

LENS_RANKS = 3
MAX_TOKEN_CHARS = 1000  # of a text that names a token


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
                yield from self._lens(passes[0], request)
            case ReadAttention():
                yield from self._attention(passes[0], request.query)
            case Patch():
                answers = [self._answer_token(answer) for answer in request.answers or ()]
                yield from Patcher(passes[0], passes[1], request.by, self._model, self._limits).run(answers)
            case Contrast():
                yield from self._contrast(passes, request.positives, request.layer)

    def check_layers(self, layers: Iterable[int]) -> None:
        for layer in layers:
            if layer not in self._layers:
                raise BadArgument(f"There is no layer {layer}: this model's run from 0 to {self._layers[-1]}.", "layer")

    def close(self) -> None:
        if "_unembedding" in vars(self):
            self._unembedding.close()

    @cached_property
    def _unembedding(self) -> Unembedding:
        return Unembedding(self._parts, self._model, self._points)

    @cached_property
    def _token_ids(self) -> dict[str, int]:
        """By their texts."""
        vocabulary = self._model.vocabulary
        return {token_text(token, vocabulary): token for token in range(vocabulary.size)}

    def _states(self, forward: ForwardPass, layers: tuple[int, ...]) -> JobSteps:
        self.check_layers(layers)
        size = 4 * len(layers) * len(forward.cells) * self._model.input_width
        self._limits.check("vector_mb", size / MEGABYTE, "The states would take {} MB")
        states = yield from forward.states(layers, self._model.input_width)
        yield HiddenStates(forward.positions, layers, states)

    def _lens(self, forward: ForwardPass, request: ReadLens) -> JobSteps:
        spellings = [self._spell(name, "pin") for name in request.pinned]
        pinned = tuple(spelling[0] for spelling in spellings)
        layers = self._layers[-1:] if request.last_layer_only else self._layers
        states = yield from forward.states(layers, self._model.input_width)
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
            notices=tuple(f"{self._several(each)} The first is followed." for each in spellings if len(each) > 1),
        )

    def _attention(self, forward: ForwardPass, query: int) -> JobSteps:
        length = len(forward.cells)
        if not -length <= query < length:
            raise BadArgument(f"There is no position {query}: the prompt's run from 0 to {length - 1}.", "position")
        query %= length
        found = yield from forward.attention(query, self._model.layers, self._model.heads)
        yield Attention(forward.positions, query, tuple(block + 1 for block in found), np.stack(list(found.values())))

    def _contrast(self, passes: Sequence[ForwardPass], positives: int, layer: int) -> JobSteps:
        self.check_layers([layer])
        last_states = []
        for number, forward in enumerate(passes):
            yield Progress("Reading the examples", number / len(passes))
            states = yield from forward.states([layer], self._model.input_width)
            forward.close()
            last_states.append(states[0, -1])
        vector = np.mean(last_states[:positives], axis=0) - np.mean(last_states[positives:], axis=0)
        yield Steering(vector, layer)

    def _spell(self, name: str | int, argument: str) -> list[int]:
        """The token with this id or exactly this text, or else the several that the text takes."""
        tokens = self._model.vocabulary.encode(name[:MAX_TOKEN_CHARS]) if isinstance(name, str) else [name]
        if isinstance(name, str) and len(tokens) > 1 and name in self._token_ids:  # a control token, for one
            return [self._token_ids[name]]
        if not tokens or not 0 <= tokens[0] < self._model.vocabulary.size:
            cause = "so it cannot be pinned" if argument == "pin" else "so it cannot be an answer"
            raise BadArgument(f"{str(name)[:40]!r} is not a token of this model, {cause}.", argument)
        return tokens

    def _answer_token(self, name: str | int) -> int:
        tokens = self._spell(name, "answers")
        if len(tokens) > 1:
            raise BadArgument(f"{self._several(tokens)} An answer must be one token.", "answers")
        return tokens[0]

    def _several(self, tokens: Sequence[int]) -> str:
        pieces = [token_text(token, self._model.vocabulary) for token in tokens]
        text = "".join(pieces)
        spaced = " With a space before it, it is one." if f" {text}" in self._token_ids else ""
        return f"“{text[:60]}” is {len(tokens)} tokens: {'|'.join(pieces)[:120]}.{spaced}"


def _take_likeliest(probabilities: Floats) -> tuple[NDArray[np.intp], Floats]:
    """Each row's likeliest tokens and their probabilities, [rows, LENS_RANKS]. They are zeroed in `probabilities`."""
    rows = np.arange(len(probabilities))
    tokens, values = [], []
    for _ in range(LENS_RANKS):  # for so few, quicker than a partial sort
        tokens.append(probabilities.argmax(axis=1))
        values.append(probabilities[rows, tokens[-1]])
        probabilities[rows, tokens[-1]] = 0
    return np.stack(tokens, axis=1), np.stack(values, axis=1)
