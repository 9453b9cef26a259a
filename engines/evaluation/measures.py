"""What is measured of an answer: whether it is right, whether it loops, and how far two models are apart."""

import re
import unicodedata
from itertools import takewhile

import numpy as np
from numpy.typing import NDArray

from engines.types.events import Predictions

LOOP_REPEATS = 2.5  # "Peru, Peru, Peru" lacks the third comma
SHORTEST_LOOP = 12  # characters
SURE_LOOP = 100  # characters, from which it need not be half of the answer
LEAST_PROBABILITY = 1e-7  # float32 cannot tell a smaller remainder from none
_LIST_NUMBER = re.compile(r"(?m)^\s*\d+[.)] ")


def holds(answer: str, expect: str) -> bool:
    """Case and spacing do not count. A number is not found inside another: neither 14 nor 4.5 holds 4."""
    wanted = _folded(expect)
    before = r"(?<!\d)(?<!\d[.,])" if wanted[0].isdigit() else ""
    after = r"(?![.,]?\d)" if wanted[-1].isdigit() else ""
    return bool(re.search(before + re.escape(wanted) + after, _folded(answer)))


def loops(answer: str, *, was_cut: bool) -> bool:
    """Whether it ends in one text over and over. Figures and rules repeat rightly, unless they never end."""
    backwards = _folded(_LIST_NUMBER.sub("", answer)).rstrip(".")[::-1]
    least = max(SHORTEST_LOOP, min(SURE_LOOP, len(backwards) / 2))
    for period in range(1, int(len(backwards) / LOOP_REPEATS) + 1):
        span = period + sum(takewhile(bool, map(str.__eq__, backwards, backwards[period:])))
        if span >= max(least, period * LOOP_REPEATS) and (was_cut or any(map(str.isalpha, backwards[:period]))):
            return True
    return False


def divergences(first: Predictions, other: Predictions) -> NDArray[np.float64]:
    """Kullback and Leibler's at each place, in nats. The tokens that `first` does not list count as one."""
    ours, theirs = _probabilities(first), _probabilities(other)
    nats: NDArray[np.float64] = np.maximum((ours * np.log(ours / theirs)).sum(axis=1), 0)
    return nats


def _probabilities(predictions: Predictions) -> NDArray[np.float64]:
    """[places, tokens + 1], the last for all other tokens."""
    listed = np.exp(predictions.logprobs.astype(np.float64)) + np.finfo(np.float64).tiny
    return np.column_stack([listed, np.maximum(1 - listed.sum(axis=1), LEAST_PROBABILITY)])


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())
