"""How often reading the output head at 4 bits, and rescoring its leaders, changes the token chosen. Untimed."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks.divergence import WINDOW, opened
from benchmarks.harness import Figures, Options, compare
from engines.types.catalogue import DEFAULT_CHAT, LAB_MODEL
from engines.types.messages import Floats
from native.llama.context import LlamaContext

MODELS = (DEFAULT_CHAT, f"{DEFAULT_CHAT}:Q4_K_M", LAB_MODEL)
TOKENS = 8 * WINDOW
STEP = 4  # tokens, as when four users are answered
TOP_K = 40


def both_ways(context: LlamaContext, tokens: list[int]) -> Iterator[tuple[Floats, Floats]]:
    """The logits after each token of a text, from the whole head and from the shortlist."""
    for start in range(0, TOKENS, STEP):
        ids = np.array(tokens[start : start + STEP], np.int32)
        position = start % WINDOW
        step = partial(context.decode, ids, np.zeros_like(ids), position + np.arange(STEP), np.ones_like(ids))
        context.cut(0, position)
        exact = step().copy()
        context.cut(0, position)
        yield from zip(exact, step(shortlist=True), strict=True)


def changes(name: str, threads: int) -> Figures:
    shortlisted = other_choice = other_leaders = 0
    with opened(name, threads) as (context, tokens):
        for exact, rough in both_ways(context, tokens):
            shortlisted += not np.array_equal(exact, rough)
            other_choice += int(exact.argmax() != rough.argmax())
            other_leaders += _leaders(exact) != _leaders(rough)
    return {
        "tokens with a shortlist": shortlisted,
        "another greedy token": other_choice,
        f"another top {TOP_K}": other_leaders,
    }


def run(options: Options) -> None:
    contenders = {name: partial(changes, name, options.threads) for name in MODELS}
    compare(f"The shortlist, on {TOKENS:,} tokens of prose", contenders, 1, DEFAULT_CHAT)


def _leaders(logits: Floats) -> set[int]:
    return set(np.argpartition(logits, -TOP_K)[-TOP_K:].tolist())
