"""Looking inside a model: what its worker is asked, and what it answers.

Layer 0 is what enters the first block, and layer n the residual after n blocks, before any final norm.
Blocks and heads count from 0, so block n reads layer n and writes layer n + 1.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from engines.types.adaptation import Component, Steering
from engines.types.capabilities import Capability
from engines.types.events import Progress
from engines.types.messages import Floats, Message, Part
from engines.types.requests import Event, Generate, Request
from engines.types.sampling import Sampling

PatchUnit = Literal["state", "head", "mlp"]


@dataclass(frozen=True)
class Position:
    """One place in a prompt: a token, or a row."""

    text: str  # empty for a row
    token: int | None = None
    span: int | None = None  # for a row: which of the prompt's runs of rows it is in, from 0


@dataclass(frozen=True, eq=False)
class HiddenStates:
    positions: tuple[Position, ...]
    layers: tuple[int, ...]
    states: Floats  # [layers, positions, width]


@dataclass(frozen=True, eq=False)
class Lens:
    """The tokens that each state would predict, if the final norm and the output head came straight after it."""

    positions: tuple[Position, ...]
    tokens: NDArray[np.int32]  # [layers, positions, rank], the likeliest first
    probabilities: Floats  # [layers, positions, rank]
    texts: Mapping[int, str]  # of every token named here
    pinned: tuple[int, ...]
    pinned_probabilities: Floats  # [layers, positions, pinned]
    notices: tuple[str, ...] = ()  # one for each pinned text that is more than one token

    def likeliest(self, layer: int, position: int = -1) -> str:
        return self.texts[int(self.tokens[layer, position, 0])]


@dataclass(frozen=True, eq=False)
class Attention:
    """Where one position looks."""

    positions: tuple[Position, ...]
    query: int
    layers: tuple[int, ...]  # of each block that has attention, the layer that it writes
    weights: Floats  # [layers, heads, positions]; each head's sum to 1, and are 0 after the query

    @property
    def blocks(self) -> tuple[int, ...]:
        return tuple(layer - 1 for layer in self.layers)

    def head(self, name: str) -> Floats:
        """[positions], for a head such as "9.6"."""
        block, head = Component.named(name)
        weights: Floats = self.weights[self.blocks.index(block), head]
        return weights


@dataclass(frozen=True, eq=False)
class Patching:
    """How far the target's answer moves toward the source's when one state, head or MLP is copied across.

    The measure is the logit of `source_answer` less that of `target_answer`: 0 is the target's own, and 1 the source's.
    """

    source: tuple[Position, ...]
    target: tuple[Position, ...]
    source_answer: str
    target_answer: str
    effects: Floats  # [layers, positions], [blocks, heads] or, by MLP, [blocks, positions]; NaN until it is known
    by: PatchUnit
    source_difference: float  # the measure in logits, with nothing patched
    target_difference: float

    @property
    def differences(self) -> Floats:
        """`effects` in logits."""
        return self.target_difference + self.effects * np.float32(self.source_difference - self.target_difference)


@dataclass(frozen=True)
class InspectedPrompt:
    messages: tuple[Message, ...]
    raw: bool  # the parts of the one message as they stand, with no template

    @property
    def parts(self) -> list[Part]:
        return [part for message in self.messages for part in message.parts]

    def answered_by(self, sampling: Sampling) -> Generate:
        return Generate(self.messages, sampling, raw=self.raw)


@dataclass(frozen=True)
class Inspection(Request[Event]):
    """A request to run some prompts and watch."""

    prompts: tuple[InspectedPrompt, ...]
    edits: Sampling = field(default_factory=Sampling, kw_only=True)  # its steering, adapters and ablation are applied

    def needs(self) -> set[Capability]:
        return {Capability.HIDDEN_STATES}.union(*(prompt.answered_by(self.edits).needs() for prompt in self.prompts))


@dataclass(frozen=True)
class ReadStates(Inspection[Progress | HiddenStates]):
    layers: tuple[int, ...] | None  # None: all


@dataclass(frozen=True)
class ReadLens(Inspection[Progress | Lens]):
    pinned: tuple[str | int, ...]  # a text stands for its first token
    last_layer_only: bool = False


@dataclass(frozen=True)
class ReadAttention(Inspection[Progress | Attention]):
    query: int  # from the end, if negative


@dataclass(frozen=True)
class Patch(Inspection[Progress | Patching]):
    """The prompts are the source and the target."""

    by: PatchUnit
    answers: tuple[str | int, ...] | None  # the source's token and the target's; None: the likeliest of each

    def needs(self) -> set[Capability]:
        return super().needs() | {Capability.PATCHING}


@dataclass(frozen=True)
class Contrast(Inspection[Progress | Steering]):
    """The mean state at the last position of the first `positives` prompts, less that of the others."""

    positives: int
    layer: int
