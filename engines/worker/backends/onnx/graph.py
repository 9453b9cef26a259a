"""What a graph's inputs say about its family, and what to feed them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from engines.types.errors import Unavailable
from native.onnx import Array, CacheLayout, Port

_TYPES = {"float": "float32", "float16": "float16", "int64": "int64", "int32": "int32", "bool": "bool"}


@dataclass(frozen=True)
class Family:
    name: str
    past: str  # a pattern for the cache's inputs
    present: str  # its replacement, which names the matching output
    axis: int  # of the sequence, in the cache
    required: frozenset[str]
    optional: frozenset[str] = frozenset()


CHATGLM = Family(
    "ChatGLM-6B", r"past_((?:key|value)_\d+)", r"present_\1", 1, frozenset({"input_ids", "prefix_mask", "use_past"})
)
MODERN = Family(
    "Decoder",
    r"past_key_values\.(\d+\.(?:key|value))",
    r"present.\1",
    2,
    frozenset({"input_ids"}),
    frozenset({"attention_mask", "position_ids", "use_cache_branch", "num_logits_to_keep", "logits_to_keep"}),
)


class Graph:
    """A decoder graph whose inputs and outputs are all understood."""

    def __init__(self, inputs: Mapping[str, Port], outputs: Mapping[str, Port]) -> None:
        self.family = family = CHATGLM if "prefix_mask" in inputs else MODERN
        self._past = {name: port for name, port in inputs.items() if re.fullmatch(family.past, name)}
        self._others = {name: port for name, port in inputs.items() if name not in self._past}
        self._present = [re.sub(family.past, family.present, name) for name in self._past]
        if unknown := sorted(self._others.keys() - family.required - family.optional):
            raise Unavailable(f"Unsupported graph: no known decoder has the inputs {', '.join(unknown[:5])}.")
        if not self._past:
            raise Unavailable("Unsupported graph: it takes no key-value cache. Export it with its past.")
        if missing := sorted((family.required - inputs.keys()) | ({"logits", *self._present} - outputs.keys())):
            raise Unavailable(f"Unsupported graph: it lacks {', '.join(missing[:5])}.")
        if odd := [name for name, port in inputs.items() if port.kind not in _TYPES]:
            raise Unavailable(f"Unsupported graph: {odd[0]} has the type {inputs[odd[0]].kind}.")
        self.layers = len(self._past) // 2
        # ChatGLM's prompt attends to itself both ways, and an old merged graph takes one token after a past.
        self.whole_prompts = family is CHATGLM or "use_cache_branch" in inputs

    def layout(self, head_size: int | None, *, in_place: bool) -> CacheLayout:
        """`head_size` serves where the graph leaves it open."""
        axis = self.family.axis
        empty = {}
        for name, port in self._past.items():
            shape = [1, *port.shape[1:-1], *(size or head_size for size in port.shape[-1:])]
            shape[axis : axis + 1] = [0]
            if len(shape) != 4 or None in shape:
                raise Unavailable(f"Neither the graph nor its config gives the heads and head size of {name}.")
            empty[name] = np.zeros([size or 0 for size in shape], _TYPES[port.kind])
        return CacheLayout(empty, self._present, axis, in_place)

    def feeds(self, ids: Sequence[int], past: int, prefix: int, outputs: int) -> dict[str, Array]:
        """Every input but the cache. `prefix` counts the tokens that ChatGLM lets every other one see."""
        positions = np.arange(past + len(ids))
        values: dict[str, object] = {
            "input_ids": [ids],
            "attention_mask": np.ones_like(positions)[None],
            "position_ids": positions[None, past:],
            "use_cache_branch": [past > 0],
            "prefix_mask": positions[None] < prefix,
            "use_past": past > 0,
            # Zero would keep them all.
            "num_logits_to_keep": max(1, outputs),
            "logits_to_keep": max(1, outputs),
        }
        return {name: np.array(values[name], _TYPES[port.kind]) for name, port in self._others.items()}
