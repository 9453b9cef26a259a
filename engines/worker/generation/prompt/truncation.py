"""Fitting a conversation into the context."""

from collections.abc import Callable, Sequence

from engines.types.errors import ContextOverflow
from engines.types.messages import Message
from engines.types.requests import Generate

MARKUP = 6  # tokens that a template is taken to add around each message


def fit(
    request: Generate,
    context: int,
    size_of_all: Callable[[Sequence[Message]], int],
    size_of_one: Callable[[Message], int],
) -> tuple[Message, ...]:
    """The messages to use. `size_of_all` is exact; `size_of_one` may leave out the template."""
    messages = request.messages
    size = size_of_all(messages)
    room = context - min(request.sampling.max_tokens or context, context // 4)  # the rest is for the answer
    if request.trim and size > room:
        head = tuple(message for message in messages[:1] if message.role == "system")
        costs = [size_of_one(message) + MARKUP for message in messages]
        starts = [index for index, message in enumerate(messages) if message.role == "user"]
        first = _steady_start(starts, costs, room - sum(costs[: len(head)]))
        for start in (start for start in starts if start >= first):
            messages = head + request.messages[start:]
            if (size := size_of_all(messages)) <= room:
                break
    if size >= context:
        what = "message" if request.trim else "prompt"
        raise ContextOverflow(f"The {what} takes {size:,} tokens, and the model's context holds {context:,}.")
    return messages


def _steady_start(starts: Sequence[int], costs: Sequence[int], room: int) -> int:
    """Replay the conversation, cutting it to half of `room` whenever it outgrew it.

    Dropping only what is needed would change the prompt's beginning on every turn, and each answer would
    wait for a whole prefill. This way the cut stays put for many turns.
    """
    totals = [0]
    for cost in costs:
        totals.append(totals[-1] + cost)
    kept = 0
    for turn, start in enumerate(starts):
        if totals[start + 1] - totals[starts[kept]] > room:
            while kept < turn and totals[start + 1] - totals[starts[kept]] > room // 2:
                kept += 1
    return starts[kept] if starts else 0
