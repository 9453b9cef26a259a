"""Answering a conversation that holds documents: each goes in whole, as passages, or as notes."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from engines.documents.counting import Count, counted, estimated
from engines.documents.passages import MAX_CHARS_PER_TOKEN, render, whole_pages
from engines.documents.retrieval import Retriever
from engines.documents.summary import Summariser, asks_for_summary
from engines.supervisor.compose import JobGroup
from engines.types.capabilities import Capability
from engines.types.documents import Document, Passage, Sources
from engines.types.errors import ContextOverflow
from engines.types.events import Progress, Started, TextEvent
from engines.types.messages import Message
from engines.types.requests import Generate

PASSAGE_BUDGET = 560  # tokens. Reading them is most of the wait for the first word.
SEAM_TOKENS = 4  # for each document: the blank line after it, and tokens that fall otherwise where two texts meet
DEFAULT_CONTEXT = 4096  # for a remote model that does not state its own
REMOTE_MARGINS = (1, 2, 4)  # on the estimates; each is tried when the remote server has refused the one before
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
        info = self._jobs.model.describe()
        context = info.context or DEFAULT_CONTEXT
        room = context - min(self._request.sampling.max_tokens or context, context // 4)
        if Capability.TOKEN_IDS in info.capabilities:
            yield from self._generate(room, partial(counted, self._jobs))
            return
        for margin in REMOTE_MARGINS[:-1]:
            with suppress(ContextOverflow):
                yield from self._generate(room, partial(estimated, margin))
                return
        yield from self._generate(room, partial(estimated, REMOTE_MARGINS[-1]))

    def _generate(self, room: int, count: Count) -> Iterator[TextEvent]:
        request, sources = yield from self._lay_out(room, count)
        for event in self._jobs.submit(request):
            if isinstance(event, Started):
                yield sources
            yield event

    def _lay_out(self, room: int, count: Count) -> Generator[Progress, None, tuple[Generate, Sources]]:
        """The request with text in place of its documents, within `room` tokens."""
        room -= SEAM_TOKENS * len(self._documents)
        texts = {document: _whole_text(document) for document in self._documents}
        texts = {document: text for document, text in texts.items() if len(text) <= room * MAX_CHARS_PER_TOKEN}
        # What surrounds a document's excerpts.
        frames = "".join(render([Passage(document.name, "", "")]) for document in self._documents)
        conversation, untrimmable, frame_tokens, *sizes = count([*self._conversations(), frames, *texts.values()])
        size_of = dict(zip(texts, sizes, strict=True))

        wants_summary = asks_for_summary(self._question)
        budget = min(room // 2, room - untrimmable - frame_tokens)  # for what does not go in whole
        if not wants_summary:
            budget = min(budget, PASSAGE_BUDGET)
        fitting = _fitting(size_of, room - conversation)
        if len(fitting) < len(self._documents):
            fitting = _fitting(size_of, room - conversation - frame_tokens - budget)
        whole = {document: texts[document] for document in fitting}
        long = [document for document in self._documents if document not in whole]

        excerpts: list[Passage] = []
        notice = ""
        if long and wants_summary:
            excerpts, notice = yield from self._notes(long, budget, count)
        elif long:
            excerpts, notice = yield from self._retriever.choose(
                self._jobs, long, self._question, self._earlier, budget, count
            )

        given = [page for document in self._documents if document in whole for page in whole_pages(document)]
        notices = [f"{document.name}: {document.notice}" for document in self._documents if document.notice]
        sources = Sources((*given, *excerpts), whole=not long, notice=" ".join([*notices, notice]).strip())
        # Trimming must not drop a turn that holds a document. Those fit only where nothing needs trimming.
        trim = self._request.trim and not whole
        return replace(self._request, messages=self._as_text(whole, excerpts), trim=trim), sources

    def _conversations(self) -> tuple[Generate, Generate]:
        """The request without its documents, and as much of that as trimming would leave."""
        messages = self._as_text({}, ())
        system = [message for message in messages[: self._asking] if message.role == "system"]
        least = (*system, *messages[self._asking :]) if self._request.trim else messages
        return replace(self._request, messages=messages), replace(self._request, messages=least)

    def _notes(
        self, long: Sequence[Document], tokens: int, count: Count
    ) -> Generator[Progress, None, tuple[list[Passage], str]]:
        """A summary is of what was attached last."""
        newest = next(filter(None, map(documents_in, reversed(self._request.messages))))
        chosen = [document for document in long if document in newest]
        notes: list[Passage] = []
        is_shortened = False
        for document in chosen:
            passages, are_notes = yield from self._summariser.notes(self._jobs, document, tokens // len(chosen), count)
            notes += passages
            is_shortened |= are_notes
        notices = [f"{document.name} was left out." for document in long if document not in chosen]
        if is_shortened:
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


def _whole_text(document: Document) -> str:
    return render(whole_pages(document) or [Passage(document.name, "", "(It holds no text.)")])


def _fitting(sizes: Mapping[Document, int], room: int) -> list[Document]:
    """The documents that fit whole, the newest having first claim."""
    fitting = []
    for document, size in reversed(list(sizes.items())):
        if size <= room:
            fitting.append(document)
            room -= size
    return fitting
