"""Chat: check a conversation, and hand it to the worker of a language model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from json import dumps
from typing import Literal

from engines.documents.conversation import Conversation
from engines.documents.engine import Documents
from engines.supervisor.model import Model
from engines.supervisor.pool import ModelPool
from engines.supervisor.stream import Stream
from engines.types.answer_options import AnswerOptions
from engines.types.capabilities import Capability
from engines.types.documents import Document
from engines.types.errors import BadInput
from engines.types.events import Embedding, Progress, Relevance, TextEvent, TokenCounts, Tokenized
from engines.types.limits import Limits
from engines.types.messages import Message, Part, Picture, Tokens
from engines.types.reply import Reply
from engines.types.requests import CountTokens, Embed, Generate, Rerank, Tokenize
from engines.types.sampling import Sampling
from engines.types.tools import plain_json

# Ids of another tokenizer are in range as often as not, and would give a vector that means nothing.
TEXT_ONLY = (
    "An embedding model takes text, not token ids. "
    "LangChain's OpenAIEmbeddings sends OpenAI's ids unless it is given check_embedding_ctx_length=False."
)


@dataclass(frozen=True)
class Routing:
    """The model that answers, and whether it looks at the pictures. If not, it is given the text that OCR read."""

    model: Model
    looks: bool = False
    files: tuple[int, ...] = ()  # to send to it, by their positions among the documents in the messages


class Chat:
    """Answers conversations and continues prompts.

    `model` is a configured model's name, `chat` or `vision`. `visitor` names whose allowance is used.
    """

    def __init__(self, pool: ModelPool) -> None:
        self._pool = pool
        self._limits = pool.settings.limits
        self.documents = Documents(pool)

    def model(self, name: str | None = None) -> Model:
        return self.route(name).model

    def route(
        self,
        name: str | None = None,
        *,
        messages: Sequence[Message] = (),
        look: bool | None = None,
        use_files: Sequence[int] | None = None,
        visitor: str = "",
    ) -> Routing:
        """Choose the model that answers, and whether it looks at pictures or reads text.

        `messages` hold each attachment as a Document, pictures too. Print is read, and a photograph goes to a model
        that sees: the named one, or else the vision model. `look` and `use_files` are the caller's own choices.
        Between a photograph and a document the question decides, which may mean a wait for the reranker.
        """
        named = self._pool.find(name, "chat", "vision")
        info = named.info
        sees = [named] if info and Capability.IMAGES in info.capabilities else []
        viewers = [*sees, *self._pool.of("vision")] if name else [*self._pool.of("vision"), *sees]
        reads = named.spec.role == "chat" and not (info and info.base_model)
        conversation = Conversation(messages)
        files = conversation.files
        chosen = conversation.checked(use_files or range(len(files)))
        if viewers and look:
            shown = conversation.pictures(chosen) if use_files else conversation.pictures_meant()
            return Routing(viewers[0], looks=True, files=shown)
        if not viewers or look is False:
            return Routing(named, files=tuple(chosen))

        unreadable = {each for each in conversation.pictures(chosen) if not reads or not files[each].mostly_text}
        if unreadable:
            subject = chosen if use_files else self.documents.subject(conversation, visitor)
            if unreadable.intersection(subject):
                return Routing(viewers[0], looks=True, files=conversation.pictures(subject))
        return Routing(named, files=tuple(each for each in chosen if each not in unreadable))

    def stream(
        self,
        messages: str | Sequence[Message],
        sampling: Sampling | None = None,
        *,
        model: str | None = None,
        trim: bool = False,
        visitor: str = "",
        options: AnswerOptions | None = None,
    ) -> Stream[TextEvent]:
        """Answer a conversation. With `trim`, an overlong one loses its oldest turns instead of being refused."""
        request = Generate(
            self._conversation(messages), sampling or Sampling(), trim=trim, options=options or AnswerOptions()
        )
        return self._generate(request, model, visitor)

    def reply(
        self,
        messages: str | Sequence[Message],
        sampling: Sampling | None = None,
        *,
        model: str | None = None,
        visitor: str = "",
        options: AnswerOptions | None = None,
    ) -> Reply:
        """The whole answer at once."""
        return Reply().add(self.stream(messages, sampling, model=model, visitor=visitor, options=options))

    def complete(
        self,
        prompt: str | Sequence[Part],
        sampling: Sampling | None = None,
        *,
        model: str | None = None,
        visitor: str = "",
        options: AnswerOptions | None = None,
    ) -> Stream[TextEvent]:
        """Continue a prompt as it stands: no template, and control tokens are read as such."""
        message = Message("user", prompt if isinstance(prompt, str) else tuple(prompt))
        request = Generate((message,), sampling or Sampling(), raw=True, options=options or AnswerOptions())
        return self._generate(request, model, visitor)

    def count_tokens(
        self,
        messages: str | Sequence[Message],
        sampling: Sampling | None = None,
        *,
        model: str | None = None,
        visitor: str = "",
        options: AnswerOptions | None = None,
    ) -> Stream[Progress | TokenCounts]:
        """The size of the prompt that `stream` would make. A document counts whole, though less may be given of it."""
        conversation = tuple(map(_with_documents_as_text, self._conversation(messages)))
        request = Generate(conversation, sampling or Sampling(), options=options or AnswerOptions())
        self._check(request)
        return self.model(model).submit(CountTokens((request,)), visitor)

    def tokenize(
        self,
        subject: str | Tokens,
        *,
        model: str | None = None,
        visitor: str = "",
        add_bos: bool = False,
        special: bool = True,
    ) -> Stream[Progress | Tokenized]:
        """The ids and the pieces of a text, or the pieces of ids. With `special`, control tokens are read as such."""
        check_parts([subject], self._limits)
        return self.model(model).submit(Tokenize(subject, add_bos, special), visitor)

    def embed(
        self,
        inputs: Sequence[str | Tokens],
        *,
        model: str | None = None,
        visitor: str = "",
        purpose: Literal["query", "document"] | None = None,
        truncate: bool | None = None,
    ) -> Stream[Progress | Embedding]:
        """One vector for each input, from the embedding model. A chat model, if named, pools its own states.

        A text that is too long for the embedding model is read in windows, unless `truncate` asks to cut or refuse it.
        """
        self._limits.check("embedding_inputs", len(inputs), "There are {} inputs")
        encoder = self._pool.find(model or "embedding", "embedding", "chat", "vision")
        if encoder.spec.role == "embedding" and any(isinstance(each, Tokens) and each.ids for each in inputs):
            raise BadInput(TEXT_ONLY)
        if encoder.spec.role == "embedding":  # a batch of a document's chunks may be as long as that document
            self._limits.check("document_chars", sum(map(len, inputs)), "The inputs have {} characters")
            for each in inputs:
                check_parts([each], self._limits)
        else:
            check_parts(inputs, self._limits)
        return encoder.submit(Embed(tuple(inputs), purpose, truncate), visitor)

    def rerank(
        self, query: str, texts: Sequence[str], *, model: str | None = None, visitor: str = ""
    ) -> Stream[Progress | Relevance]:
        """How well each text answers the query, in the texts' own order."""
        if isinstance(texts, str) or not all(isinstance(text, str) for text in (query, *texts)):
            raise BadInput("Reranking takes a query and a list of texts.")
        if not query.strip():
            raise BadInput("The query is empty.")
        self._limits.check("embedding_inputs", len(texts), "There are {} texts to rank")
        check_parts([query, *texts], self._limits)
        return self._pool.find(model, "reranker").submit(Rerank(query, tuple(texts)), visitor)

    def _conversation(self, messages: str | Sequence[Message]) -> tuple[Message, ...]:
        conversation = (Message("user", messages),) if isinstance(messages, str) else tuple(messages)
        if not conversation:
            raise BadInput("There are no messages to answer.")
        self._limits.check("messages", len(conversation), "The conversation has {} messages")
        return conversation

    def _generate(self, request: Generate, model: str | None, visitor: str) -> Stream[TextEvent]:
        self._check(request)
        request = replace(request, sampling=request.sampling.capped(self._limits.output_tokens))
        answerer = self.model(model)
        if any(isinstance(part, Document) for part in request.parts):
            return self.documents.answer(request, answerer, visitor)
        return answerer.submit(request, visitor)

    def _check(self, request: Generate) -> None:
        _check_combination(request)
        check_parts([*request.parts, *_other_texts(request)], self._limits)
        schema = plain_json(request.sampling.json_schema, "The JSON schema")
        if not isinstance(schema, dict | bool | None):
            raise BadInput(f"A JSON schema must be an object or true, not {dumps(schema)[:30]}.")
        grammar = request.sampling.grammar or dumps(schema)
        self._limits.check("grammar_chars", len(grammar), "The grammar or schema has {} characters")
        tool_chars = sum(len(dumps(tool.parameters)) for tool in request.options.tools)
        self._limits.check("grammar_chars", tool_chars, "The tools' schemas have {} characters")


def _check_combination(request: Generate) -> None:
    options = request.options
    if request.raw and (options.tools or options.continue_final_message):
        raise BadInput("Tools and continue_final_message need a conversation, not a bare prompt.")
    if request.raw and any(isinstance(part, Document) for part in request.parts):
        raise BadInput("A document needs a conversation, not a bare prompt.")
    if options.callable_tools and request.sampling.grammar:
        raise BadInput("Give tools or a grammar, not both.")
    final = request.messages[-1]
    if options.continue_final_message and (final.role != "assistant" or final.tool_calls):
        raise BadInput("continue_final_message needs a last message from the assistant, with no tool calls.")


def _with_documents_as_text(message: Message) -> Message:
    return replace(message, content=tuple(part.text if isinstance(part, Document) else part for part in message.parts))


def _other_texts(request: Generate) -> Iterator[str]:
    """What reaches the prompt beside the messages' parts."""
    for message in request.messages:
        yield message.reasoning + message.tool_call_id
        yield from (call.name + call.arguments + call.id for call in message.tool_calls)
    yield from (tool.description for tool in request.options.tools)
    if request.options.template_arguments:
        yield dumps(request.options.template_arguments, ensure_ascii=False)


def check_parts(parts: Sequence[Part], limits: Limits) -> None:
    texts = [part for part in parts if isinstance(part, str)]
    limits.check("text_chars", sum(map(len, texts)), "The text has {} characters")
    limits.check("images", sum(isinstance(part, Picture) for part in parts), "There are {} images")
    try:
        "".join(texts).encode()
    except UnicodeEncodeError:
        raise BadInput("The text holds half of a surrogate pair, which is not a character.") from None
