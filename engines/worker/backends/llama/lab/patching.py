"""Activation patching: copy one part of the source's run into the target's, and see how far the answer moves."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engines.protocol.runner import JobSteps
from engines.types.errors import BadArgument
from engines.types.events import Progress
from engines.types.inspection import Patching, PatchUnit, Position
from engines.types.limits import Limits
from engines.types.messages import Floats
from engines.worker.backends.llama.lab.edits import of_head, write, write_head
from engines.worker.backends.llama.lab.forward import ForwardPass, token_text
from native.llama.model import LlamaModel

SMALLEST_GAP = 0.01  # logits between the two prompts; effects are shares of it
SHOWN_TOKENS = 40


class _Patch(NamedTuple):
    column: int  # a head, or a position
    start: int  # the first position that it can change


class Patcher:
    """One request's work. A row of the result is a layer or a block, and its patches run side by side."""

    def __init__(
        self, source: ForwardPass, target: ForwardPass, by: PatchUnit, model: LlamaModel, limits: Limits
    ) -> None:
        self._source = source
        self._target = target
        self._by = by
        self._model = model
        self._length = len(target.cells)
        self._first = _first_difference(source, target)
        tail = self._length - self._first
        limits.check("patch_tokens", tail, "From where they first differ, the prompts have {} tokens")
        points = target.points
        rows = range(model.layers + (by == "state"))
        self._points = list(map({"state": points.state, "head": points.heads, "mlp": points.mlp}[by], rows))
        self._inputs = list(map(points.state, rows))  # where each row's runs begin

    def run(self, answers: Sequence[int]) -> JobSteps:
        """`answers` are the source's token and the target's. With none, each prompt's likeliest is taken."""
        model = self._model
        widths = dict.fromkeys(self._points, _attention_width(model) if self._by == "head" else model.input_width)
        yield Progress("Reading the prompts")
        theirs, source_logits = yield from self._source.record(widths)
        self._source.close()
        ours, target_logits = yield from self._target.record(widths | dict.fromkeys(self._inputs, model.input_width))
        one, other = answers or (int(source_logits.argmax()), int(target_logits.argmax()))
        texts = [token_text(token, model.vocabulary) for token in (one, other)]
        if one == other:
            cause = "The two answers are both" if answers else "Both prompts go on with"
            raise BadArgument(f"{cause} {texts[0]!r}. Name two different answers to compare.", "answers")
        highest, lowest = (float(logits[one] - logits[other]) for logits in (source_logits, target_logits))
        if abs(highest - lowest) < SMALLEST_GAP:
            cause = f"The two prompts favour {texts[0]!r} over {texts[1]!r} equally, so there is nothing to trace."
            raise BadArgument(cause, "answers")

        columns = model.heads if self._by == "head" else self._length
        effects = np.full((len(self._points), columns), np.nan, np.float32)
        for row, point in enumerate(self._points):
            yield Progress("Patching", row / len(effects))
            effects[row] = 0
            for patches in self._batches(theirs[point] != ours[point]):
                logits = self._patched(row, patches, theirs[point], ours[self._inputs[row]])
                differences = logits[:, one] - logits[:, other]
                effects[row, [patch.column for patch in patches]] = (differences - lowest) / (highest - lowest)
                yield None
            positions = self._source.positions, self._target.positions
            yield Patching(*positions, texts[0], texts[1], effects.copy(), self._by, highest, lowest)

    def _batches(self, differs: NDArray[np.bool_]) -> Iterator[list[_Patch]]:
        """`differs` is [positions, values]. Where nothing differs, a patch would change nothing and is not run."""
        if self._by == "head":
            heads = range(self._model.heads)
            patches = [_Patch(head, self._first) for head in heads if of_head(differs, head, len(heads)).any()]
        else:
            patches = [_Patch(place, place) for place in range(self._first, self._length) if differs[place].any()]
        while patches:
            count = self._target.branches_at_once(patches[0].start)
            yield patches[:count]
            patches = patches[count:]

    def _patched(self, row: int, patches: Sequence[_Patch], values: Floats, unpatched_input: Floats) -> Floats:
        """The blocks below a patch give what they gave before, so their result is written and not computed."""
        point = self._points[row]
        edits = [write(self._inputs[row], unpatched_input)]
        for slot, patch in enumerate(patches, 1):
            if self._by == "head":
                edits.append(write_head(point, values, slot, patch.column, self._model.heads))
            else:
                edits.append(write(point, values, slot, patch.column))
        return self._target.branch([patch.start for patch in patches], edits, self._inputs[row] if row else "")


def _attention_width(model: LlamaModel) -> int:
    """Floats in the outputs of one block's heads, side by side."""
    head_width = model.metadata(f"{model.architecture}.attention.value_length")
    return model.heads * int(head_width) if head_width else model.input_width


def _first_difference(source: ForwardPass, target: ForwardPass) -> int:
    pairs = enumerate(zip(source.cells.keys, target.cells.keys, strict=False))
    first = next((position for position, (ours, theirs) in pairs if ours != theirs), None)
    if len(source.cells) != len(target.cells):
        start = max(0, (min(len(source.cells), len(target.cells)) if first is None else first) - SHOWN_TOKENS // 2)
        raise BadArgument(
            f"The prompts take {len(source.cells)} and {len(target.cells)} tokens, and must be equally long: "
            f"{_listed(source.positions, start)} and {_listed(target.positions, start)}",
            "target",
        )
    if first is None:
        raise BadArgument("The two prompts are the same.", "target")
    return first


def _listed(positions: Sequence[Position], start: int) -> str:
    texts = [each.text if each.span is None else "(row)" for each in positions[start : start + SHOWN_TOKENS]]
    return f"“{'…' * (start > 0)}{'|'.join(texts)}{'…' * (len(positions) > start + SHOWN_TOKENS)}”"
