"""Answering a conversation that holds documents: each goes in whole, as passages, or as notes."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import replace

from engines.documents.passages import count_tokens, fits, render, whole_pages
from engines.documents.retrieval import Retriever
from engines.documents.summary import Summariser, asks_for_summary
from engines.supervisor.compose import JobGroup
from engines.types.documents import Document, Passage, Sources
from engines.types.errors import ContextOverflow
from engines.types.events import Progress, Started, TextEvent
from engines.types.messages import Message
from engines.types.requests import Generate

PASSAGE_BUDGET = 560  # tokens. Reading them is most of the wait for the first word.
MESSAGE_TOKENS = 8  # that a template adds around a message
DEFAULT_CONTEXT = 4096  # for a remote model that does not state its own
# Token counts are estimates, so a prompt that turns out too long is laid out again in a smaller share of the room.
SHARES = (1.0, 0.6, 0.3)
SUMMARISE = "Summarise this document."


def documents_in(message: Message) -> list[Document]:
    return [part for part in message.parts if isinstance(part, Document)]


class Grounding:
    """One request whose messages hold documents, on its way to a model that takes only text."""

    def __init__(self, request: Generate, jobs: JobGroup, retriever: Retriever, summariser: Summariser) -> None:
        self._request = request
        self._jobs = jobs
        self._retriever = retriever
        self._summariser = summariser
        messages = request.messages
        self._documents = list(dict.fromkeys(each for message in messages for each in documents_in(message)))
        turns = [number for number, message in enumerate(messages) if message.role == "user"] or [len(messages) - 1]
        self._asking = turns[-1]  # the message that holds the question
        self._question = messages[self._asking].text
        self._earlier = messages[turns[-2]].text if len(turns) > 1 else ""

    def answer(self) -> Iterator[TextEvent]:
        if not self._jobs.model.info:
            yield Progress(f"Loading {self._jobs.model.name}")
        context = self._jobs.model.describe().context or DEFAULT_CONTEXT
        for_answer = min(self._request.sampling.max_tokens or context, context // 4)
        for share in SHARES:
            is_last_try = share == SHARES[-1]
            try:
                request, sources = yield from self._lay_out(int((context - for_answer) * share))
                yield from self._generate(request, sources, context if is_last_try else context - for_answer // 2)
                return
            except ContextOverflow:
                if is_last_try:
                    raise

    def _generate(self, request: Generate, sources: Sources, max_prompt: int) -> Iterator[TextEvent]:
        with self._jobs.submit(request) as stream:
            for event in stream:
                if isinstance(event, Started):
                    if event.prompt_tokens > max_prompt:
                        raise ContextOverflow("The documents leave no room for an answer.")
                    yield sources
                yield event

    def _lay_out(self, room: int) -> Generator[Progress, None, tuple[Generate, Sources]]:
        """The request with text in place of its documents, within `room` tokens."""
        messages = self._request.messages
        talk = sum(count_tokens(message.text) + MESSAGE_TOKENS for message in messages)
        wants_summary = asks_for_summary(self._question)
        budget = room // 2 if wants_summary else min(PASSAGE_BUDGET, room // 2)  # for what does not go in whole
        whole = _fitting(self._documents, room - talk)
        if len(whole) < len(self._documents):
            whole = _fitting(self._documents, room - talk - budget)
        long = [document for document in self._documents if document not in whole]

        excerpts: list[Passage] = []
        notice = ""
        if long and wants_summary:
            excerpts, notice = yield from self._notes(long, budget)
        elif long:
            excerpts, notice = yield from self._retriever.choose(
                self._jobs, long, self._question, self._earlier, budget
            )

        given = [page for document in self._documents if document in whole for page in whole_pages(document)]
        notices = [f"{document.name}: {document.notice}" for document in self._documents if document.notice]
        sources = Sources((*given, *excerpts), whole=not long, notice=" ".join([*notices, notice]).strip())
        # Trimming must not drop a turn that holds a document. Those fit only where nothing needs trimming.
        trim = self._request.trim and not whole
        return replace(self._request, messages=self._as_text(whole, excerpts), trim=trim), sources

    def _notes(self, long: Sequence[Document], tokens: int) -> Generator[Progress, None, tuple[list[Passage], str]]:
        """A summary is of what was attached last."""
        newest = next(filter(None, map(documents_in, reversed(self._request.messages))))
        chosen = [document for document in long if document in newest]
        notes: list[Passage] = []
        for document in chosen:
            notes += yield from self._summariser.notes(self._jobs, document, tokens // len(chosen))
        notices = [f"{document.name} was left out." for document in long if document not in chosen]
        if not all(fits(document.text, tokens // len(chosen)) for document in chosen):
            notices.insert(0, "The summary is written from the model's own notes on each part.")
        return notes, " ".join(notices)

    def _as_text(self, whole: Mapping[Document, str], excerpts: Sequence[Passage]) -> tuple[Message, ...]:
        """A whole document stays where it was first attached, so later turns find it in the prefix cache."""
        unplaced = dict(whole)
        messages = []
        for number, message in enumerate(self._request.messages):
            attached = documents_in(message)
            texts = [unplaced.pop(document) for document in attached if document in unplaced]
            if number == self._asking and excerpts:
                texts.append(render(excerpts))
            if not attached and not texts:
                messages.append(message)
                continue
            own = [part for part in message.parts if not isinstance(part, Document)]
            if message.role == "user" and not message.text.strip():
                own.append(SUMMARISE)
            messages.append(replace(message, content=(*(f"{text}\n\n" for text in texts), *own)))
        return tuple(messages)


def _fitting(documents: Sequence[Document], room: int) -> dict[Document, str]:
    """The documents that fit whole, the newest having first claim, each with its text for the prompt."""
    fitting = {}
    for document in reversed(documents):
        text = render(whole_pages(document) or [Passage(document.name, "", "(It holds no text.)")])
        if fits(text, room):
            fitting[document] = text
            room -= count_tokens(text)
    return fitting
