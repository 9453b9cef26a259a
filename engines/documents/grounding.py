"""Answering a conversation that holds documents: each goes in whole, as passages, as notes, or not at all."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import count as counter

from engines.documents.conversation import Conversation, documents_in
from engines.documents.counting import Count, counted, estimated, labelled
from engines.documents.evidence import with_evidence
from engines.documents.passages import MAX_CHARS_PER_TOKEN, render, whole_pages
from engines.documents.questions import asks_for_a_fact, how_to_answer
from engines.documents.receipts import labelled_line
from engines.documents.retrieval import Findings, Match, Retriever
from engines.documents.summary import PART_TOKENS, Summariser, summary_sampling
from engines.documents.tables import declined, needs_every_row
from engines.supervisor.compose import JobGroup
from engines.types.capabilities import Capability
from engines.types.documents import Document, FileUse, Given, Passage, Sources
from engines.types.errors import ContextOverflow
from engines.types.events import Progress, TextEvent
from engines.types.messages import Message
from engines.types.requests import Generate

# Reading is most of the wait for the first word, so a model on this machine is given little of either kind.
WHOLE_TOKENS = 800
PASSAGE_TOKENS = 560
# Where a sentence has the fact that is asked for, other passages mislead a small model. Those near the best stay.
LEAST_PASSAGES = 2
PASSAGE_MARGIN = 4
SEAM_TOKENS = 4  # for each document: the blank line after it, and tokens that fall otherwise where two texts meet
DEFAULT_CONTEXT = 4096  # for a remote model that does not state its own
REMOTE_MARGINS = (1, 2, 4)  # on the estimates; each is tried when the remote server has refused the one before
SUMMARISE = "Summarise this document."


class Grounding:
    """One request whose messages hold documents, on its way to a model that takes only text."""

    def __init__(self, request: Generate, jobs: JobGroup, retriever: Retriever, summariser: Summariser) -> None:
        self._request = request
        self._jobs = jobs
        self._retriever = retriever
        self._summariser = summariser
        self._conversation = Conversation(request.messages)
        asked = request.options.summary
        self._is_summary = self._conversation.wants_summary() if asked is None else asked
        self._used: dict[int, Document] = {}  # by position
        self._findings = Findings([], None, {}, is_reranked=False, notice="")
        self._is_one_line = False  # the model is given only a receipt's line

    def answer(self) -> Iterator[TextEvent]:
        if not self._jobs.model.info:
            self._jobs.model.start_if_due()
        if not self._is_summary:
            yield Progress("Finding passages")
        self._search()
        if not self._jobs.model.info:
            yield Progress(f"Loading {self._jobs.model.name}")
        info = self._jobs.model.describe()
        if self._is_summary:
            sampling = summary_sampling(self._request.sampling, info, self._conversation.question)
            self._request = replace(self._request, sampling=sampling)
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

    def _search(self) -> None:
        """Choose the files, and then search those alone, so that the others change nothing in the answer."""
        conversation = self._conversation
        find = partial(self._retriever.find, self._jobs)
        if use_files := self._request.options.use_files:
            chosen = conversation.checked(use_files)
        else:
            chosen = conversation.to_summarise() if self._is_summary else conversation.subject(find)
        # A file that was attached twice is given once, where it first stood.
        firsts = {conversation.files.index(conversation.files[position]) for position in chosen}
        self._used = {position: conversation.files[position] for position in sorted(firsts)}
        if self._is_summary:
            return
        self._findings = find(self._used, conversation.question, conversation.earlier)
        (file, document), *others = self._used.items()
        if not others and not self._findings.quote and (line := labelled_line(conversation.question, document, file)):
            self._findings = replace(self._findings, matches=[Match(line, 0, 0)], quote=line)
            self._is_one_line = True

    def _generate(self, room: int, count: Count) -> Iterator[TextEvent]:
        request, sources = yield from self._lay_out(room, count)
        if table := self._table_to_decline(sources):
            yield from declined(request, sources, table)
            return
        search = partial(self._retriever.search, self._used, self._jobs.visitor)
        yield from with_evidence(self._jobs.submit(request), request, sources, self._used.values(), search)

    def _table_to_decline(self, sources: Sources) -> Document | None:
        """A table that the question needs all of, and the model would be given a part of."""
        for file, document in self._used.items():
            if sources.files[file].given == "passages" and not self._is_one_line:
                index = self._retriever.index(document, self._jobs.visitor)
                is_part = sum(passage.file == file for passage in sources.passages) < len(index.passages)
                if is_part and needs_every_row(self._conversation.question, document, index):
                    return document
        return None

    def _lay_out(self, room: int, count: Count) -> Generator[Progress, None, tuple[Generate, Sources]]:
        """The request with text in place of its documents, within `room` tokens."""
        used = self._used
        room -= SEAM_TOKENS * len(used)
        most_whole = min(room, self._most_whole() or room)
        texts = {file: _whole_text(document) for file, document in used.items() if not self._is_one_line}
        texts = {file: text for file, text in texts.items() if len(text) <= most_whole * MAX_CHARS_PER_TOKEN}
        # What surrounds a document's excerpts.
        frames = "".join(render([Passage(document.name, "", "")]) for document in used.values())
        conversation, untrimmable, frame_tokens, *sizes = count([*self._conversations(), frames, *texts.values()])
        size_of = dict(zip(texts, sizes, strict=True))

        budget = min(room // 2, room - untrimmable - frame_tokens)  # for what does not go in whole
        if not self._is_summary:
            budget = min(budget, PASSAGE_TOKENS)
        fitting = _fitting(size_of, min(most_whole, room - conversation))
        if len(fitting) < len(used):
            fitting = _fitting(size_of, min(most_whole, room - conversation - frame_tokens - budget))
        whole = {file: texts[file] for file in fitting}
        long = [file for file in used if file not in whole]

        given: dict[int, Given] = dict.fromkeys(whole, "whole")
        excerpts: list[Passage] = []
        if self._is_summary:
            for file in long:
                notes, are_notes = yield from self._summariser.notes(self._jobs, used[file], budget // len(long), count)
                excerpts += (replace(note, file=file) for note in notes)
                given[file] = "notes" if are_notes else "whole"
        elif long:
            excerpts = self._passages(long, budget, count)
            given |= {passage.file: "passages" for passage in excerpts}
        # Trimming must not drop a turn that holds a document. Those fit only where nothing needs trimming.
        trim = self._request.trim and not whole
        request = replace(self._request, messages=self._as_text(whole, excerpts), trim=trim)
        return request, self._sources(given, excerpts)

    def _most_whole(self) -> int | None:
        """Tokens of documents that may go in whole. None: all that fit, since another machine reads them."""
        model = self._jobs.model
        most = model.spec.options.document_tokens or (WHOLE_TOKENS if model.describe().uses_cores else None)
        return max(most, PART_TOKENS) if most and self._is_summary else most

    def _conversations(self) -> tuple[Generate, Generate]:
        """The request without its documents, and as much of that as trimming would leave."""
        messages = self._as_text({}, ())
        asking = self._conversation.asking
        system = [message for message in messages[:asking] if message.role == "system"]
        least = (*system, *messages[asking:]) if self._request.trim else messages
        return replace(self._request, messages=messages), replace(self._request, messages=least)

    def _passages(self, files: Sequence[int], tokens: int, count: Count) -> list[Passage]:
        """The best passages that fit in `tokens`, in the files' order. The quote's and each file's best go first."""
        findings = self._findings
        matches = [match for match in findings.matches if match.passage.file in files]
        quoted = [match for match in matches if findings.quote and _holds(match.passage, findings.quote)]
        best_of_file = {match.passage.file: match for match in reversed(matches)}
        if findings.quote and findings.is_reranked and asks_for_a_fact(self._conversation.question):
            close = [match for match in matches if match.rank >= findings.matches[0].rank - PASSAGE_MARGIN]
            matches = [*matches[:LEAST_PASSAGES], *close]
        wanted = list(dict.fromkeys(match.passage for match in (*quoted, *best_of_file.values(), *matches)))
        chosen: list[Passage] = []
        for passage, size in zip(wanted, count(list(map(labelled, wanted))), strict=True):
            if size <= tokens or not chosen:
                chosen.append(passage)
                tokens -= size
        return sorted(chosen, key=lambda passage: (passage.file, passage.page, passage.start))

    def _sources(self, given: Mapping[int, Given], excerpts: Sequence[Passage]) -> Sources:
        passages: list[Passage] = []
        total = 0
        for file, document in self._used.items():
            if given.get(file) == "whole":
                passages += (pages := whole_pages(document, file))
                total += len(pages)
            elif given.get(file) == "passages":
                passages += (passage for passage in excerpts if passage.file == file)
                total += len(self._retriever.index(document, self._jobs.visitor).passages)
        notices = [f"{document.name}: {document.notice}" for document in self._used.values() if document.notice]
        if "notes" in given.values():
            notices.append("The summary is written from the model's own notes on each part.")
        files = self._conversation.files
        uses = tuple(FileUse(document.name, given.get(files.index(document), "nothing")) for document in files)
        return Sources(
            tuple(passages),
            whole=all(use.given == "whole" for use in uses),
            notice=" ".join([*notices, self._findings.notice]).strip(),
            quote=self._findings.quote,
            files=uses,
            total_passages=total,
            summary=self._is_summary,
        )

    def _instruction(self) -> str:
        """For a question that a sentence answers, unless the caller has said how it is to be answered."""
        request = self._request
        has_form = request.sampling.grammar or request.sampling.json_schema is not None or request.options.tools
        if has_form or any(message.role == "system" for message in request.messages) or not self._findings.quote:
            return ""
        return how_to_answer(self._conversation.question)

    def _as_text(self, whole: Mapping[int, str], excerpts: Sequence[Passage]) -> tuple[Message, ...]:
        """A whole document stays where it was first attached, so later turns find it in the prefix cache."""
        positions = counter()
        messages = []
        for number, message in enumerate(self._request.messages):
            attached = [next(positions) for _ in documents_in(message)]
            texts = [whole[file] for file in attached if file in whole]
            is_asking = number == self._conversation.asking
            if is_asking and excerpts:
                texts.append(render(excerpts))
            if not attached and not is_asking:
                messages.append(message)
                continue
            own = [part for part in message.parts if not isinstance(part, Document)]
            if message.role == "user" and not message.text.strip():
                own.append(SUMMARISE)
            if is_asking and excerpts and (instruction := self._instruction()):
                own.append(f"\n{instruction}")
            messages.append(replace(message, content=(*(f"{text}\n\n" for text in texts), *own)))
        return tuple(messages)


def _whole_text(document: Document) -> str:
    return render(whole_pages(document) or [Passage(document.name, "", "(It holds no text.)")])


def _fitting(sizes: Mapping[int, int], room: int) -> list[int]:
    """The files that fit whole, the newest having first claim."""
    fitting = []
    for file, size in reversed(list(sizes.items())):
        if size <= room:
            fitting.append(file)
            room -= size
    return fitting


def _holds(passage: Passage, quote: Passage) -> bool:
    is_same_page = (passage.file, passage.page) == (quote.file, quote.page)
    return (
        is_same_page
        and passage.start < quote.start + len(quote.text)
        and quote.start < passage.start + len(passage.text)
    )
