"""Changes that one request makes to the model itself."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import NamedTuple

import numpy as np

from engines.types.errors import BadArgument, BadInput

MAX_ABLATIONS = 4096
MAX_SCALE = 1000.0
LARGEST_VALUE = 1e12  # far past any real state, and far enough below float32's limit that nothing overflows


@dataclass(frozen=True)
class Steering:
    """`scale` times `vector` is added to the residual after block `layer`, at every position. Layer 0 is the input."""

    vector: Sequence[float] = field(repr=False)  # [width]; an array will do
    layer: int
    scale: float = 1.0

    def __post_init__(self) -> None:
        values = np.asarray(self.vector, np.float64)
        if values.ndim != 1 or not values.size:
            raise BadInput(f"A steering vector must have the shape [width], not {list(values.shape)}.")
        if not (np.abs(values) < LARGEST_VALUE).all():
            raise BadInput("The steering vector holds NaN, infinity or a value that is far too large.")
        if not isinstance(self.layer, Integral) or isinstance(self.layer, bool):
            raise BadInput("The layer of a steering vector must be a whole number.")
        _check_scale(self.scale)
        object.__setattr__(self, "vector", tuple(values.tolist()))


@dataclass(frozen=True)
class Lora:
    """One of the adapters that the owner has named for a model, at a strength."""

    name: str
    scale: float = 1.0

    def __post_init__(self) -> None:
        if not isinstance(self.name, str):
            raise BadInput("The name of an adapter must be a text.")
        _check_scale(self.scale)


class Component(NamedTuple):
    """A head or an MLP. Blocks and heads count from 0, as papers count them."""

    block: int
    head: int | None  # None: the block's MLP

    @classmethod
    def named(cls, name: object) -> "Component":
        found = isinstance(name, str) and re.fullmatch(r"([0-9]{1,4}|mlp)\.([0-9]{1,4})", name.lower())
        if not found:
            usage = 'Write a head as "9.6", for block 9 and head 6, and an MLP as "mlp.3". Both count from 0.'
            raise BadArgument(f"Cannot ablate {repr(name)[:40]}. {usage}", "ablate")
        return cls(int(found[2]), None) if found[1] == "mlp" else cls(int(found[1]), int(found[2]))

    def __str__(self) -> str:
        return f"mlp.{self.block}" if self.head is None else f"{self.block}.{self.head}"


def component_names(given: str | Sequence[str]) -> tuple[str, ...]:
    """Checked, and each once in its usual spelling."""
    names = [given] if isinstance(given, str) else given
    if not isinstance(names, Sequence) or len(names) > MAX_ABLATIONS:
        raise BadArgument(f"ablate takes a list of up to {MAX_ABLATIONS:,} names.", "ablate")
    return tuple(dict.fromkeys(str(Component.named(name)) for name in names))


def _check_scale(scale: object) -> None:
    if not isinstance(scale, int | float | np.floating) or not -MAX_SCALE <= scale <= MAX_SCALE:
        raise BadInput(f"scale must be a number from {-MAX_SCALE:g} to {MAX_SCALE:g}.")
