"""One prompt through the model, under some edits."""

from collections.abc import Callable, Generator, Iterable, Mapping, Sequence

import numpy as np

from engines.protocol.heartbeat import heartbeat
from engines.types.inspection import Position
from engines.types.messages import Floats, Span, Tokens
from engines.worker.backends.llama.lab.architectures import TapPoints
from engines.worker.backends.llama.lab.edits import Edit, Places, TensorEdit, read
from engines.worker.backends.llama.lab.isolation import IsolatedContext, PrivateCells
from engines.worker.generation.decoder import BatchEntry, Vocabulary
from engines.worker.generation.prompt.cells import Cells

BRANCH_CELLS = 128  # in one step of patched runs; attention over them all costs by the square


class ForwardPass:
    """Its generators pause after each chunk, and return their results. `edits` act on all of its runs, first."""

    def __init__(
        self,
        spans: Sequence[Span],
        context: IsolatedContext,
        points: TapPoints,
        edits: Sequence[Edit],
        threads: Callable[[], int],
    ) -> None:
        self.cells = Cells(spans)
        self.positions = _positions(spans, context.decoder.vocabulary)
        self.points = points
        self._context = context
        self._edits = edits
        self._threads = threads
        self._private = PrivateCells()

    def run(self, edits: Sequence[Edit], last: str = "") -> Generator[None, None, Floats]:
        """Returns the logits that follow the prompt, unless the work ends at the point `last`."""
        self._context.cut(self._private, 0)
        for entry in self._entries(0, 0, every_row=bool(last)):
            with heartbeat.forward_pass(len(entry.span)):
                logits = self._context.decode(self._private, entry, self._threads(), [*self._edits, *edits], last)
            yield None
        return logits.ravel()

    def states(self, layers: Iterable[int], width: int) -> Generator[None, None, Floats]:
        """[layers, positions, width]."""
        layers = list(layers)
        states = np.empty((len(layers), len(self.cells), width), np.float32)
        reads = [read(self.points.state(layer), into) for layer, into in zip(layers, states, strict=True)]
        yield from self.run(reads, last=self.points.state(max(layers)))
        return states

    def record(self, widths: Mapping[str, int]) -> Generator[None, None, tuple[dict[str, Floats], Floats]]:
        """By point, [positions, values]; and the logits. What cannot reach those logits is left as zeros."""
        tensors = {point: np.zeros((len(self.cells), width), np.float32) for point, width in widths.items()}
        logits = yield from self.run([read(point, into) for point, into in tensors.items()])
        return tensors, logits

    def attention(self, query: int, blocks: int, heads: int) -> Generator[None, None, dict[int, Floats]]:
        """By block, [heads, positions]."""
        found: dict[int, Floats] = {}

        def keeping(block: int) -> Edit:
            def keep(rows: Floats, places: Places) -> None:
                if query in places.positions:
                    # A column is a KV cell. With one sequence in the pool, that is its position.
                    weights = rows.reshape(heads, len(places.positions), -1)[:, query - places.positions[0]]
                    found[block] = np.zeros((heads, len(self.cells)), np.float32)
                    found[block][:, : query + 1] = weights[:, : query + 1]

            return TensorEdit(self.points.attention(block), keep)

        yield from self.run([keeping(block) for block in range(blocks)])
        return found

    def branches_at_once(self, start: int) -> int:
        """How many branches from `start` fit one step."""
        room = min(BRANCH_CELLS, self._context.decoder.capacity.cells - len(self.cells))
        return max(1, min(self._context.branches, room // (len(self.cells) - self.cells.boundary(start))))

    def branch(self, starts: Sequence[int], edits: Sequence[Edit], first: str) -> Floats:
        """[branches, vocabulary]: the logits of runs that share this one's cells up to their `starts`.

        Their slots count from 1. An edit must replace the whole state at the point `first`.
        """
        branches = [self._entries(slot, self.cells.boundary(start)) for slot, start in enumerate(starts, 1)]
        with heartbeat.forward_pass(sum(len(entry.span) for entries in branches for entry in entries)):
            return self._context.branch(self._private, branches, self._threads(), [*self._edits, *edits], first)

    def close(self) -> None:
        self._context.forget(self._private)

    def _entries(self, slot: int, start: int, *, every_row: bool = False) -> list[BatchEntry]:
        """The chunks from `start` on. The last block keeps only the rows whose outputs are wanted."""
        entries = []
        while start < len(self.cells):
            span = self.cells.span(start, self._context.decoder.capacity.fixed_prefill)
            outputs = len(span) if every_row else int(start + len(span) == len(self.cells))
            entries.append(BatchEntry(slot, start, span, outputs))
            start += len(span)
        return entries


def token_text(token: int, vocabulary: Vocabulary) -> str:
    return vocabulary.piece(token, special=True).decode(errors="replace")


def _positions(spans: Sequence[Span], vocabulary: Vocabulary) -> tuple[Position, ...]:
    positions = []
    runs_of_rows = 0
    for span in spans:
        if isinstance(span, Tokens):
            positions += [Position(token_text(token, vocabulary), token) for token in span.ids]
        else:
            positions += [Position("", span=runs_of_rows)] * len(span)
            runs_of_rows += 1
    return tuple(positions)
