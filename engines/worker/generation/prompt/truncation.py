"""Fitting a conversation into the context."""

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import TypeVar

from engines.types.errors import ContextOverflow
from engines.types.messages import Message
from engines.types.requests import Generate

T = TypeVar("T")

MARKUP = 6  # tokens that a template is taken to add around each message


def fit(
    request: Generate,
    context: int,
    size_of_all: Callable[[Sequence[Message]], int],
    size_of_one: Callable[[Message], int],
) -> tuple[Message, ...]:
    """The messages to use. `size_of_all` is exact; `size_of_one` may leave out the template."""
    messages = request.messages
    room = context - min(request.sampling.max_tokens or context, context // 4)  # the rest is for the answer
    size = _at_most(context, size_of_all, messages) if request.trim else size_of_all(messages)
    if request.trim and size > room:
        head = messages[:1] if messages[0].role == "system" else ()
        costs = [_at_most(context, size_of_one, message) + MARKUP for message in messages]
        starts = [index for index, message in enumerate(messages) if message.role == "user"]
        first = _first_kept_turn(starts, costs, room - sum(costs[: len(head)]))
        for start in starts[first:]:
            messages = head + request.messages[start:]
            if (size := _at_most(context, size_of_all, messages)) <= room:
                break
        else:
            size = size_of_all(messages)  # for the error
    if size >= context:
        what = "message" if request.trim else "prompt"
        raise ContextOverflow(f"The {what} takes {size:,} tokens, and the model's context holds {context:,}.")
    return messages


def _at_most(context: int, size_of: Callable[[T], int], subject: T) -> int:
    """Its size, or the whole context if it is too long to be counted."""
    try:
        return size_of(subject)
    except ContextOverflow:
        return context


def _first_kept_turn(starts: Sequence[int], costs: Sequence[int], room: int) -> int:
    """The first turn to keep. A turn is a user's message and all that answers it, calls and results included.

    The conversation is replayed, and cut to half of `room` whenever it outgrew it.
    Dropping only what is needed would change the prompt's beginning on every turn, and each answer would
    wait for a whole prefill. This way the cut stays put for many turns.
    """
    totals = list(accumulate(costs, initial=0))
    kept = 0
    for turn, start in enumerate(starts):
        if totals[start + 1] - totals[starts[kept]] > room:
            while kept < turn and totals[start + 1] - totals[starts[kept]] > room // 2:
                kept += 1
    return kept
