"""Chat: check a conversation, and hand it to the worker of a language model."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from json import dumps
from typing import Literal

from engines.supervisor.model import Model
from engines.supervisor.pool import ModelPool
from engines.supervisor.stream import Stream
from engines.types.errors import BadInput
from engines.types.events import Delta, Embedding, Finished, Progress, SampledToken, Started, TextEvent
from engines.types.limits import Limits
from engines.types.messages import Message, Part, Picture, Tokens
from engines.types.requests import Embed, Generate
from engines.types.sampling import Sampling


@dataclass
class Reply:
    """An answer so far, gathered from its events."""

    text: str = ""
    choices: tuple[SampledToken, ...] = ()
    progress: Progress | None = None
    started: Started | None = None
    finished: Finished | None = None

    def add(self, events: Iterable[TextEvent]) -> "Reply":
        for event in events:
            match event:
                case Progress():
                    self.progress = event
                case Started():
                    self.started = event
                case Delta(text, choices):
                    self.text += text
                    self.choices += choices
                case Finished():
                    self.finished = event
        return self


class Chat:
    """`model` is a configured model's name, `chat` or `vision`. `visitor` names whose allowance is used."""

    def __init__(self, pool: ModelPool) -> None:
        self._pool = pool
        self._limits = pool.settings.limits

    def model(self, name: str | None = None) -> Model:
        return self._pool.find(name, "chat", "vision")

    def stream(
        self,
        messages: str | Sequence[Message],
        sampling: Sampling | None = None,
        *,
        model: str | None = None,
        trim: bool = False,
        visitor: str = "",
    ) -> Stream[TextEvent]:
        """Answer a conversation. With `trim`, an overlong one loses its oldest turns instead of being refused."""
        turns = (Message("user", messages),) if isinstance(messages, str) else tuple(messages)
        if not turns:
            raise BadInput("There are no messages to answer.")
        self._limits.check("messages", len(turns), "The conversation has {} messages")
        return self._generate(Generate(turns, sampling or Sampling(), trim=trim), model, visitor)

    def reply(
        self, messages: str | Sequence[Message], sampling: Sampling | None = None, *, model: str | None = None
    ) -> Reply:
        """The whole answer at once."""
        return Reply().add(self.stream(messages, sampling, model=model))

    def complete(
        self,
        prompt: str | Sequence[Part],
        sampling: Sampling | None = None,
        *,
        model: str | None = None,
        visitor: str = "",
    ) -> Stream[TextEvent]:
        """Continue a prompt as it stands: no template, and control tokens are read as such."""
        message = Message("user", prompt if isinstance(prompt, str) else tuple(prompt))
        return self._generate(Generate((message,), sampling or Sampling(), raw=True), model, visitor)

    def embed(
        self,
        inputs: Sequence[str | Tokens],
        *,
        model: str | None = None,
        visitor: str = "",
        purpose: Literal["query", "document"] | None = None,
    ) -> Stream[Progress | Embedding]:
        """One vector for each input. `model="embedding"` gives the encoder's, which are the ones to search with."""
        self._limits.check("embedding_inputs", len(inputs), "There are {} inputs")
        check_parts(inputs, self._limits)
        request = Embed(tuple(inputs), purpose)
        return self._pool.route(model, request.needs(), "embedding").submit(request, visitor)

    def _generate(self, request: Generate, model: str | None, visitor: str) -> Stream[TextEvent]:
        check_parts(request.parts, self._limits)
        sampling = request.sampling
        self._limits.check("output_tokens", sampling.max_tokens or 0, "max_tokens is {}")
        grammar = sampling.grammar or dumps(sampling.json_schema)
        self._limits.check("grammar_chars", len(grammar), "The grammar or schema has {} characters")
        return self._pool.route(model, request.needs()).submit(request, visitor)


def check_parts(parts: Sequence[Part], limits: Limits) -> None:
    texts = [part for part in parts if isinstance(part, str)]
    limits.check("text_chars", sum(map(len, texts)), "The text has {} characters")
    limits.check("images", sum(isinstance(part, Picture) for part in parts), "There are {} images")
    try:
        "".join(texts).encode()
    except UnicodeEncodeError:
        raise BadInput("The text holds half of a surrogate pair, which is not a character.") from None
