"""What the worker of a language model can be asked."""

from dataclasses import dataclass

from engines.types.errors import BadInput
from engines.types.messages import Message, Part, Picture, Rows, Tokens
from engines.types.sampling import Sampling

_PART_FEATURES = {Tokens: "token_ids", Rows: "prompt_embeds", Picture: "images"}


@dataclass(frozen=True)
class Generate:
    """Answered with Progress, Started, Delta and Finished events."""

    messages: tuple[Message, ...]
    sampling: Sampling
    raw: bool = False  # continue the parts of the one message, with no template
    trim: bool = False  # drop the oldest turns of an overlong conversation instead of refusing it
    answer_start: tuple[int, ...] = ()  # tokens that the answer is made to begin with; they count as prompt

    @property
    def parts(self) -> list[Part]:
        return [part for message in self.messages for part in message.parts]

    def needs(self) -> set[str]:
        kinds = {_PART_FEATURES[type(part)] for part in self.parts if not isinstance(part, str)}
        kinds |= {"token_ids"} if self.answer_start else set()
        return self.sampling.needs() | kinds | ({"completions"} if self.raw else set())


@dataclass(frozen=True)
class Embed:
    """Answered with one Embedding for each input."""

    inputs: tuple[str | Tokens, ...]

    def needs(self) -> set[str]:
        return {"embeddings"}


@dataclass(frozen=True)
class InputEmbeddings:
    """Answered with one InputRows for each input: what the first layer would receive."""

    inputs: tuple[str | Tokens | Picture, ...]

    def needs(self) -> set[str]:
        return {"images" if isinstance(part, Picture) else "input_embeddings" for part in self.inputs}


@dataclass(frozen=True)
class NearestTokens:
    """Answered with a TableScale and, when there are rows, their Neighbours."""

    rows: Rows | None = None
    count: int = 5

    def needs(self) -> set[str]:
        return {"input_embeddings"}


def require(request: Generate | Embed | InputEmbeddings | NearestTokens, features: frozenset[str]) -> None:
    """Refuse by name whatever would change the answer and cannot be done."""
    if missing := request.needs() - features:
        raise BadInput(f"This model does not support {', '.join(sorted(missing))}.")
