"""Spans, addressed by cell."""

import hashlib
from bisect import bisect_right
from collections.abc import Iterable, Sequence

from engines.types.messages import Rows, Span, Tokens


class Cells:
    """A cell is the place of one token or one row. Its key is the token's id, or a negative hash of the row."""

    def __init__(self, spans: Iterable[Span]) -> None:
        self._keys: list[int] = []
        self._rows: list[Rows] = []
        self._starts: list[int] = []  # the first cell of each of `_rows`
        for span in spans:
            if not isinstance(span, Tokens):
                self._rows.append(span)
                self._starts.append(len(self._keys))
            self._keys += keys_of(span)

    def __len__(self) -> int:
        return len(self._keys)

    @property
    def keys(self) -> Sequence[int]:
        return self._keys

    def append(self, token: int) -> None:
        self._keys.append(token)

    def position(self, cell: int) -> int:
        """The rotary position of a cell. Under M-RoPE an image takes fewer positions than cells."""
        before = self._rows[: bisect_right(self._starts, cell - 1)]
        return cell - sum(len(rows) - rows.advance for rows in before if rows.advance)

    def boundary(self, cell: int) -> int:
        """The last place, at or before `cell`, where evaluation may stop."""
        index = bisect_right(self._starts, cell) - 1
        inside = index >= 0 and cell < self._starts[index] + len(self._rows[index])
        return self._starts[index] if inside and self._rows[index].whole else cell

    def span(self, start: int, limit: int) -> Span:
        """Up to `limit` cells of one kind from `start`. Rows that must stay whole ignore the limit."""
        index = bisect_right(self._starts, start)
        if self._keys[start] >= 0:
            next_rows = self._starts[index] if index < len(self._starts) else len(self)
            return Tokens(tuple(self._keys[start : min(start + limit, next_rows)]))
        rows = self._rows[index - 1]
        offset = start - self._starts[index - 1]
        return rows if rows.whole else Rows(rows.values[offset : offset + limit])


def shared_length(ours: Sequence[int], theirs: Sequence[int]) -> int:
    """How many keys or token ids the two begin with alike."""
    differing = (place for place, pair in enumerate(zip(ours, theirs, strict=False)) if pair[0] != pair[1])
    return next(differing, min(len(ours), len(theirs)))


def keys_of(span: Span) -> list[int]:
    if isinstance(span, Tokens):
        return list(span.ids)
    if not span.whole:
        return [_key(row.tobytes()) for row in span.values]
    # Each of these rows depends on all the others, so two such spans match entirely or not at all.
    layout = b"" if span.positions is None else span.positions.tobytes()
    header = f"whole {span.causal} {span.advance}".encode()
    return [_key(header + layout + span.values.tobytes())] * len(span)


def _key(data: bytes) -> int:
    return -1 - int.from_bytes(hashlib.blake2b(data, digest_size=16).digest())
