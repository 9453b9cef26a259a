"""One prompt through the model, with its layers watched."""

from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from functools import partial

import numpy as np

from engines.protocol.heartbeat import heartbeat
from engines.types.inspection import Position
from engines.types.messages import Floats, Span, Tokens
from engines.worker.backends.llama.lab.architectures import TapPoints
from engines.worker.backends.llama.lab.isolation import IsolatedContext, PrivateCells
from engines.worker.generation.decoder import BatchEntry, Vocabulary
from engines.worker.generation.prompt.cells import Cells
from native.llama.taps import Watcher

# Takes the position of a chunk's first cell, then the tensor as a Watcher does.
ChunkWatcher = Callable[[int, Floats], Floats | None]


class ForwardPass:
    """Its methods are generators that pause after each chunk, and return their results."""

    def __init__(
        self, spans: Sequence[Span], context: IsolatedContext, points: TapPoints, threads: Callable[[], int]
    ) -> None:
        self.cells = Cells(spans)
        self.positions = _positions(spans, context.decoder.vocabulary)
        self._context = context
        self._points = points
        self._threads = threads
        self._private = PrivateCells()

    def run(self, watchers: Mapping[str, ChunkWatcher], start: int = 0) -> Generator[None, None, Floats]:
        """Evaluate the prompt from `start` on, and return the logits that follow it."""
        self._context.cut(self._private, self.cells.position(start))
        while start < len(self.cells):
            span = self.cells.span(start, self._context.decoder.capacity.fixed_prefill)
            # The last block keeps only the rows whose outputs are wanted, so all of them are.
            entry = BatchEntry(slot=0, position=self.cells.position(start), span=span, outputs=len(span))
            placed: dict[str, Watcher] = {name: partial(watcher, start) for name, watcher in watchers.items()}
            with heartbeat.forward_pass(len(span)):
                logits = self._context.decode(self._private, entry, self._threads(), placed)
            start += len(span)
            yield None
        last: Floats = logits[-1]
        return last

    def states(self, layers: Iterable[int]) -> Generator[None, None, tuple[Floats, Floats]]:
        """[layers, positions, width], and the logits that follow the prompt."""
        layers = list(layers)
        chunks: dict[int, list[Floats]] = {layer: [] for layer in layers}

        def keep(layer: int, _: int, rows: Floats) -> None:
            chunks[layer].append(rows)

        logits = yield from self.run({self._points.state(layer): partial(keep, layer) for layer in layers})
        return np.stack([np.concatenate(chunks[layer]) for layer in layers]), logits

    def attention(self, query: int, blocks: int, heads: int) -> Generator[None, None, dict[int, Floats]]:
        """By layer, [heads, positions]."""
        found: dict[int, Floats] = {}

        def keep(layer: int, start: int, rows: Floats) -> None:
            # A column is a KV cell. With one sequence in the pool, that is its position.
            weights = rows.reshape(heads, -1, rows.shape[1])  # [heads, chunk, cells]
            if start <= query < start + weights.shape[1]:
                found[layer] = np.zeros((heads, len(self.cells)), np.float32)
                seen = min(len(self.cells), weights.shape[2])
                found[layer][:, :seen] = weights[:, query - start, :seen]

        yield from self.run({self._points.attention(layer): partial(keep, layer) for layer in range(1, blocks + 1)})
        return found

    def patched(self, layer: int, position: int, state: Floats) -> Generator[None, None, Floats]:
        """The logits that follow the prompt with one state replaced. The cells before it must be in place."""

        def replace(start: int, rows: Floats) -> Floats:
            if start <= position < start + len(rows):
                rows[position - start] = state
            return rows

        return self.run({self._points.state(layer): replace}, start=self.cells.boundary(position))

    def close(self) -> None:
        self._context.forget(self._private)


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
