"""Edits: what a request does to a forward pass. Steering, adapters, ablation, patching and reading are all edits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from engines.types.adaptation import Component, Lora, Steering
from engines.types.messages import Floats
from engines.worker.backends.llama.lab.architectures import TapPoints


class Places(NamedTuple):
    """Where each row of a tensor belongs. Both are [rows]."""

    slots: NDArray[np.intp]
    positions: NDArray[np.intp]


@dataclass(frozen=True)
class TensorEdit:
    point: str  # the tensor's name in the graph
    apply: Callable[[Floats, Places], None]  # given it as [rows, values], to change in place


# The edits of one point act in the order of their list. llama.cpp applies an adapter itself, at each weight it names.
Edit = TensorEdit | Lora


def steer(steering: Sequence[Steering], points: TapPoints) -> list[Edit]:
    return [_add(points.state(each.layer), each.scale * np.array(each.vector, np.float32)) for each in steering]


def ablate(names: Sequence[str], points: TapPoints, heads: int) -> list[Edit]:
    return [_zero(points.output(component), component.head, heads) for component in map(Component.named, names)]


def read(point: str, into: Floats) -> Edit:
    """`into` is [positions, values]."""

    def apply(rows: Floats, places: Places) -> None:
        into[places.positions] = rows

    return TensorEdit(point, apply)


def write(point: str, values: Floats, slot: int | None = None, position: int | None = None) -> Edit:
    """`values` is [positions, values]. They go to every slot and position, unless one is named."""

    def apply(rows: Floats, places: Places) -> None:
        chosen = _matching(places.slots, slot) & _matching(places.positions, position)
        rows[chosen] = values[places.positions[chosen]]

    return TensorEdit(point, apply)


def write_head(point: str, values: Floats, slot: int, head: int, heads: int) -> Edit:
    """`write` for one head's part of the values, at every position."""

    def apply(rows: Floats, places: Places) -> None:
        chosen = places.slots == slot
        of_head(rows, head, heads)[chosen] = of_head(values, head, heads)[places.positions[chosen]]

    return TensorEdit(point, apply)


def of_head(rows: NDArray[Any], head: int, heads: int) -> NDArray[Any]:
    """A view of one head's outputs, which lie side by side with the others' in each row."""
    return rows.reshape(len(rows), heads, -1)[:, head]


def _add(point: str, vector: Floats) -> Edit:
    def apply(rows: Floats, _: Places) -> None:
        rows += vector

    return TensorEdit(point, apply)


def _zero(point: str, head: int | None, heads: int) -> Edit:
    return TensorEdit(point, lambda rows, _: (rows if head is None else of_head(rows, head, heads)).fill(0))


def _matching(numbers: NDArray[np.intp], wanted: int | None) -> NDArray[np.bool_]:
    return np.full(len(numbers), True) if wanted is None else np.equal(numbers, wanted)
