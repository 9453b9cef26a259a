"""A sequence of spans, addressed by cell."""

import hashlib
from bisect import bisect_right
from collections.abc import Iterable

from engines.types.messages import Rows, Span, Tokens


class Prompt:
    """One key for each cell: a token's id, or a negative hash of a row's bytes. It grows as tokens are chosen."""

    def __init__(self, spans: Iterable[Span]) -> None:
        self.keys: list[int] = []
        self._rows: list[Rows] = []
        self._starts: list[int] = []  # the first cell of each of `_rows`
        for span in spans:
            if isinstance(span, Tokens):
                self.keys += span.ids
            else:
                self._rows.append(span)
                self._starts.append(len(self.keys))
                self.keys += _row_keys(span)

    def __len__(self) -> int:
        return len(self.keys)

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
        if self.keys[start] >= 0:
            next_rows = self._starts[index] if index < len(self._starts) else len(self)
            return Tokens(tuple(self.keys[start : min(start + limit, next_rows)]))
        rows, offset = self._rows[index - 1], start - self._starts[index - 1]
        return rows if rows.whole else Rows(rows.values[offset : offset + limit])


def _row_keys(rows: Rows) -> list[int]:
    if not rows.whole:
        return [_key(row.tobytes()) for row in rows.values]
    # Each of these rows depends on all the others, so two such spans match entirely or not at all.
    layout = b"" if rows.positions is None else rows.positions.tobytes()
    return [_key(b"whole" + layout + rows.values.tobytes())] * len(rows)


def _key(data: bytes) -> int:
    return -1 - int.from_bytes(hashlib.blake2b(data, digest_size=16).digest())
