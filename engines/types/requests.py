"""What a worker can be asked."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Generic, Literal, TypeVar

from engines.types.answer_options import AnswerOptions
from engines.types.capabilities import Capability
from engines.types.documents import Document, Page
from engines.types.errors import BadInput
from engines.types.events import (
    Embedding,
    InputRows,
    Neighbours,
    Predictions,
    Progress,
    Relevance,
    TableScale,
    TextEvent,
    TokenCounts,
    Tokenized,
)
from engines.types.messages import Message, Part, Picture, Rows, Tokens
from engines.types.sampling import Sampling

Event = TypeVar("Event")

_PART_CAPABILITIES = {Tokens: Capability.TOKEN_IDS, Rows: Capability.PROMPT_EMBEDS, Picture: Capability.IMAGES}


class Request(Generic[Event]):
    """A piece of work for one model. Its type argument is the events that answer it."""

    def needs(self) -> set[Capability]:
        raise NotImplementedError

    def check(self, capabilities: Collection[str]) -> None:
        """Refuse by name whatever would change the answer and cannot be done."""
        if missing := self.needs().difference(capabilities):
            raise BadInput(f"This model does not support {', '.join(sorted(missing))}.")


@dataclass(frozen=True)
class Generate(Request[TextEvent]):
    """Write the next message of a conversation."""

    messages: tuple[Message, ...]
    sampling: Sampling
    raw: bool = False  # continue the parts of the one message, with no template
    trim: bool = False  # drop the oldest turns of an overlong conversation instead of refusing it
    answer_start: tuple[int, ...] = ()  # tokens that the answer is made to begin with; they count as prompt
    options: AnswerOptions = field(default_factory=AnswerOptions)

    @property
    def parts(self) -> list[Part]:
        return [part for message in self.messages for part in message.parts]

    def needs(self) -> set[Capability]:
        needed = self.sampling.needs() | self.options.needs()
        needed |= {_PART_CAPABILITIES[type(part)] for part in self.parts if type(part) in _PART_CAPABILITIES}
        if any(message.tool_calls or message.role == "tool" for message in self.messages):
            needed.add(Capability.TOOLS)
        if self.answer_start:
            needed.add(Capability.TOKEN_IDS)
        if self.raw:
            needed.add(Capability.COMPLETIONS)
        return needed


@dataclass(frozen=True)
class Predict(Generate):
    """Read `answer` as the next message, instead of writing one. It is answered by Predictions."""

    answer: str = ""
    like: Predictions | None = None  # list the tokens that these list, and not the likeliest

    def needs(self) -> set[Capability]:
        return super().needs() | {Capability.TOKEN_IDS, Capability.ECHO}


@dataclass(frozen=True)
class CountTokens(Request[Progress | TokenCounts]):
    """Count what each text would take inside a message, and each conversation as a prompt.

    One that is far too long to fit is not encoded to its end, and counts as the whole context.
    """

    inputs: tuple[str | Generate, ...]

    def needs(self) -> set[Capability]:
        return {Capability.TOKEN_IDS}.union(*(each.needs() for each in self.inputs if isinstance(each, Generate)))


@dataclass(frozen=True)
class Tokenize(Request[Progress | Tokenized]):
    """Give the tokens of a text as a bare prompt, or the pieces of token ids."""

    subject: str | Tokens
    add_bos: bool = False  # if the model wants one
    special: bool = True  # control tokens in the text are read as such

    def needs(self) -> set[Capability]:
        return {Capability.TOKEN_IDS}


@dataclass(frozen=True)
class Embed(Request[Progress | Embedding]):
    """Pool each input to one vector."""

    inputs: tuple[str | Tokens, ...]
    # For an embedding model only:
    purpose: Literal["query", "document"] | None = None  # chooses its prefix, if it has any
    truncate: bool | None = None  # an overlong input is cut, or if False refused; None embeds it in windows

    def needs(self) -> set[Capability]:
        return {Capability.EMBEDDINGS}


@dataclass(frozen=True)
class Rerank(Request[Progress | Relevance]):
    """Score each text for how well it answers the query."""

    query: str
    texts: tuple[str, ...]

    def needs(self) -> set[Capability]:
        return set()


@dataclass(frozen=True)
class InputEmbeddings(Request[Progress | InputRows]):
    """Give the rows that the first layer would receive for each input."""

    inputs: tuple[str | Tokens | Picture, ...]

    def needs(self) -> set[Capability]:
        return {Capability.IMAGES if isinstance(part, Picture) else Capability.INPUT_EMBEDDINGS for part in self.inputs}


@dataclass(frozen=True)
class NearestTokens(Request[Progress | TableScale | Neighbours]):
    """Measure the token table and, when there are rows, find the `count` tokens nearest to each."""

    rows: Rows | None = None
    count: int = 5

    def needs(self) -> set[Capability]:
        return {Capability.INPUT_EMBEDDINGS}


@dataclass(frozen=True)
class RenderPage(Request[Progress | Page]):
    """Draw one page of a PDF, with a box for each word of its own text."""

    data: bytes
    number: int  # from 1

    def needs(self) -> set[Capability]:
        return set()


@dataclass(frozen=True)
class ReadDocument(Request[Progress | Document]):
    """Turn a file into text. Its kind is told by its content, so the answer has no name."""

    data: bytes

    def needs(self) -> set[Capability]:
        return set()
