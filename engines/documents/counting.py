"""How many tokens texts take in the prompt of the model that answers."""

from collections.abc import Callable, Sequence

from engines.documents.passages import estimate_tokens, with_header
from engines.supervisor.compose import JobGroup
from engines.types.documents import Passage
from engines.types.events import TokenCounts
from engines.types.requests import CountTokens, Generate

MESSAGE_TOKENS = 8  # that a template adds around a message

Count = Callable[[Sequence[str | Generate]], Sequence[int]]


def counted(jobs: JobGroup, inputs: Sequence[str | Generate]) -> Sequence[int]:
    """By the model's own tokenizer, in its worker."""
    return jobs.submit(CountTokens(tuple(inputs))).result(TokenCounts).counts


def estimated(margin: int, inputs: Sequence[str | Generate]) -> Sequence[int]:
    """For a remote model, whose tokenizer is on another machine. `margin` multiplies each estimate."""
    return [margin * _estimate(each) for each in inputs]


def labelled(passage: Passage) -> str:
    """The most that a passage adds to a prompt."""
    return f"[{passage.label}]\n{with_header(passage)}\n\n"


def _estimate(subject: str | Generate) -> int:
    if isinstance(subject, str):
        return estimate_tokens(subject)
    return sum(estimate_tokens(message.text) + MESSAGE_TOKENS for message in subject.messages)
