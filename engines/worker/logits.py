"""Arithmetic on one row of logits."""

import numpy as np

from engines.types.messages import Floats


def log_softmax(logits: Floats) -> Floats:
    shifted = logits - logits.max()
    result: Floats = shifted - np.log(np.exp(shifted).sum())
    return result


def likeliest(logits: Floats, count: int) -> list[int]:
    """The best `count` tokens in order, without sorting the rest."""
    if count <= 1:
        return [int(logits.argmax())][:count]
    top = np.argpartition(-logits, count)[:count]
    return [int(token) for token in top[np.argsort(-logits[top], kind="stable")]]


def best_and_share(logits: Floats) -> tuple[int, float]:
    """Where the largest is, and its share of their softmax."""
    best = int(logits.argmax())
    return best, float(1 / np.exp(logits - logits[best]).sum())
