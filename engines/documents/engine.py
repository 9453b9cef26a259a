"""Documents: check a file, hand it to the reader's worker, and answer questions on its text."""

import hashlib
import os
import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path

from cachetools import LRUCache

from engines.documents.conversation import Conversation
from engines.documents.grounding import SUMMARISE, Grounding
from engines.documents.retrieval import Retriever
from engines.documents.summary import Summariser
from engines.media.subtitles import named_text
from engines.supervisor.compose import JobGroup, compose
from engines.supervisor.model import Model
from engines.supervisor.pool import ModelPool
from engines.supervisor.stream import Stream
from engines.types.documents import Document, Page
from engines.types.errors import BadInput, Unavailable
from engines.types.events import Progress, TextEvent
from engines.types.limits import MEGABYTE
from engines.types.messages import Message
from engines.types.requests import Generate, ReadDocument, RenderPage
from engines.types.sampling import Sampling
from engines.types.transcription import Segment, clock

File = bytes | str | os.PathLike[str]

MAX_NAME_CHARS = 120
PICTURES = (".jpg", ".jpeg", ".png", ".webp", ".heic", ".avif", ".gif", ".bmp", ".tif", ".tiff")
NEVER_MARKUP = (*PICTURES, ".pdf")
LONG_FILE_BYTES = 100_000
ENTRY_BYTES = 400  # taken by a page or a box beside its text
# A question about a document has one right answer, and a small model finds it most often when greedy.
FACTUAL = Sampling(temperature=0)


class Documents:
    """Reads files as text. To ask about a Document, make it a part of a message to Chat.

    Results are kept by visitor and content, so a caller may send the same file or text again on every turn.
    """

    def __init__(self, pool: ModelPool) -> None:
        self._pool = pool
        self._limits = pool.settings.limits
        self._retriever = Retriever(pool)
        self._summariser = Summariser()
        self._lock = threading.Lock()
        self._read: LRUCache[tuple[str, bytes], Document] = LRUCache(100 * MEGABYTE, _size)

    def load(self, file: File, *, name: str | None = None) -> Document:
        """Read a file, or its bytes, for use as a part of a message."""
        return self.read(file, name=name).result(Document)

    def read(self, file: File, *, name: str | None = None, visitor: str = "") -> Stream[Progress | Document]:
        """`load`, with progress and Stop. The last event is the Document."""
        data = self._bytes_of(file)
        name = name or ("document" if isinstance(file, bytes) else Path(file).name)
        shown = " ".join(name.encode(errors="replace").decode().split())[:MAX_NAME_CHARS]
        if name.lower().endswith(NEVER_MARKUP) and data[:1024].lstrip().startswith((b"<", b"{")):
            raise BadInput("The file holds a web page, such as the error of a failed download. Download it again.")
        return compose(self._pool.reader, visitor, lambda jobs: self._read_steps(jobs, data, shown))

    def render_page(self, pdf: File, number: int, *, visitor: str = "") -> Stream[Progress | Page]:
        """A page of a PDF as a picture, with a box for each word. Pages count from 1."""
        return self._pool.reader.submit(RenderPage(self._bytes_of(pdf), number), visitor)

    def from_transcript(self, segments: Sequence[Segment], name: str = "Transcript") -> Document:
        """Each minute is a page, labelled with the time at which its first words begin."""
        minutes = [list(group) for _, group in groupby(segments, lambda segment: segment.start // 60)]
        return Document(name, tuple(Page(clock(minute[0].start), named_text(minute)) for minute in minutes))

    def prepare(self, document: Document, *, visitor: str = "") -> Stream[Progress]:
        """Embed every passage ahead of the questions, so that any of them can be found by its meaning alone."""
        self._check([document])
        return compose(self._pool.reader, visitor, lambda jobs: self._retriever.prepare(jobs, document))

    def summarise(
        self, document: Document, sampling: Sampling | None = None, *, model: str | None = None, visitor: str = ""
    ) -> Stream[TextEvent]:
        """Summarise a document of any length. A long one is read in parts, each with its Progress."""
        capped = (sampling or Sampling()).capped(self._limits.output_tokens)
        request = Generate((Message("user", (document, SUMMARISE)),), capped)
        return self.answer(request, self._pool.find(model, "chat", "vision"), visitor)

    def answer(self, request: Generate, model: Model, visitor: str) -> Stream[TextEvent]:
        """For Chat, which hands over each request that holds a Document once it has checked the rest."""
        conversation = Conversation(request.messages)
        conversation.checked(request.options.use_files or ())
        self._check(list(dict.fromkeys(conversation.files)))
        configured = model.spec.options.sampling or Sampling()
        request = replace(request, sampling=request.sampling.over(configured).over(FACTUAL))
        return compose(
            model, visitor, lambda jobs: Grounding(request, jobs, self._retriever, self._summariser).answer()
        )

    def subject(self, conversation: Conversation, visitor: str) -> list[int]:
        """For Chat: the files that a question is about. It may wait for the reranker."""
        self._check([file for file in dict.fromkeys(conversation.files) if file.mostly_text])
        if conversation.wants_summary():
            return conversation.to_summarise()
        return conversation.subject(partial(self._retriever.find, JobGroup(self._pool.reader, visitor)))

    def _bytes_of(self, file: File) -> bytes:
        if not isinstance(file, bytes) and not Path(file).is_file():
            raise BadInput("The file is not there. Uploads are removed after a while; add it again.")
        size = len(file) if isinstance(file, bytes) else Path(file).stat().st_size
        if not size:
            raise BadInput("The file is empty.")
        self._limits.check("document_mb", size / MEGABYTE, "The file has {} MB")
        return file if isinstance(file, bytes) else Path(file).read_bytes()

    def _read_steps(self, jobs: JobGroup, data: bytes, name: str) -> Iterator[Progress | Document]:
        key = (jobs.visitor, hashlib.sha256(data).digest())
        with self._lock:
            known = self._read.get(key)
        if known:
            yield replace(known, name=name)
            return
        if len(data) > LONG_FILE_BYTES and not name.lower().endswith(PICTURES):
            self._retriever.start_encoders()  # it will be searched, and reading it leaves a core free
        restarts = jobs.model.restarts
        try:
            for event in jobs.submit(ReadDocument(data)):
                if isinstance(event, Document):
                    self._keep(key, event)
                    yield replace(event, name=name)
                else:
                    yield event
        except Unavailable:
            with self._pool.lock:  # which the supervisor holds until it has counted the restart
                crashed = jobs.model.restarts > restarts
            if crashed:
                raise Unavailable("The reader crashed or hung. If it does so again, this file is the cause.") from None
            raise

    def _keep(self, key: tuple[str, bytes], document: Document) -> None:
        with self._lock:
            if _size(document) <= self._read.maxsize:
                self._read[key] = document

    def _check(self, documents: Sequence[Document]) -> None:
        """A Document may come from anywhere, such as a browser's storage."""
        self._limits.check("documents", len(documents), "There are {} documents")
        for document in documents:
            text = "".join([document.name, *(page.label + page.text for page in document.pages)])
            self._limits.check("document_chars", len(document.text), "The document has {} characters")
            try:
                text.encode()
            except UnicodeEncodeError:
                raise BadInput("The document holds half of a surrogate pair, which is not a character.") from None


def _size(document: Document) -> int:
    """Bytes in memory, roughly."""
    return sum(2 * len(page.text) + len(page.image) + ENTRY_BYTES * (1 + len(page.boxes)) for page in document.pages)
