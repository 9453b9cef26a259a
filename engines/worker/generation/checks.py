"""What only the model can judge of a prompt. Past these checks, a wrong span would abort the library."""

from collections.abc import Iterable

import numpy as np

from engines.types.adaptation import LARGEST_VALUE
from engines.types.errors import BadInput, WrongWidth
from engines.types.messages import Part, Rows, Tokens
from engines.worker.generation.decoder import Capacity, Decoder


def check_spans(parts: Iterable[Part], decoder: Decoder, width: int) -> None:
    for part in parts:
        if isinstance(part, Tokens):
            _check_tokens(part, decoder.vocabulary.size)
        elif isinstance(part, Rows):
            _check_rows(part, width, decoder.capacity)


def _check_tokens(tokens: Tokens, vocabulary_size: int) -> None:
    for token in tokens.ids:
        if not (isinstance(token, (int, np.integer)) and 0 <= token < vocabulary_size):
            raise BadInput(f"There is no token {token}: this model's ids run from 0 to {vocabulary_size - 1}.")


def _check_rows(rows: Rows, width: int, capacity: Capacity) -> None:
    if rows.values.shape[1] != width:
        given = rows.values.shape[1]
        raise WrongWidth(f"The rows have width {given}, and this model takes width {width}.", given)
    # What overflowed would be kept in the KV pool, where a mask does not hide NaN from other visitors' sequences.
    if np.abs(rows.values).max() > LARGEST_VALUE:
        raise BadInput("The rows hold values that are far too large: the model's output would overflow.")
    if rows.whole and len(rows) > capacity.batch:
        raise BadInput(f"{len(rows):,} rows must be read together, and this model reads {capacity.batch:,} at once.")
    if rows.positions is None and rows.advance in (None, len(rows)):
        return
    if not capacity.multi_rope:
        raise BadInput("Only a model with M-RoPE takes rows with positions of their own.")
    advance = rows.advance or len(rows)
    positions = np.asarray(rows.positions)
    shaped = positions.shape == (4, len(rows))
    if not (shaped and 0 < advance <= len(rows) and np.isin(positions, range(advance)).all()):
        raise BadInput("The rows' positions must have the shape [4, rows], and run from 0 to below their advance.")
