"""Two greedy answers side by side."""

from collections.abc import Generator

from engines.lab.findings import Answers
from engines.supervisor.stream import Stream
from engines.types.events import TextEvent
from engines.types.reply import Reply
from engines.types.sampling import Sampling

# The penalties are named, so that a model's own defaults do not come between the cause and the answer.
GREEDY = Sampling(temperature=0, repeat_penalty=1, frequency_penalty=0, presence_penalty=0, repeatable=True)


def side_by_side(
    changed: Stream[TextEvent], control: Stream[TextEvent] | None
) -> Generator[Answers, None, tuple[Reply, Reply]]:
    """The answers as they grow. Returns them whole."""
    first, second = Reply(), Reply()

    def so_far() -> Answers:
        return Answers(first.text, second.text, injected_cut=_was_cut(first), plain_cut=_was_cut(second))

    while (events := changed.take()) is not None:
        first.add(events)
        if control:
            second.add(control.take(wait=False) or [])
        yield so_far()
    for event in control or []:
        second.add([event])
        yield so_far()
    return first, second


def _was_cut(reply: Reply) -> bool:
    return reply.finished is not None and reply.finished.reason == "length"
