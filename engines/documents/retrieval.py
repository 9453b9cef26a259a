"""Choosing the few passages of long documents that a question needs."""

import hashlib
import threading
from collections.abc import Generator, Iterator, Sequence
from typing import Literal

from cachetools import LRUCache

from engines.documents.counting import Count, labelled
from engines.documents.index import Index, Search
from engines.documents.passages import fits
from engines.supervisor.compose import JobGroup
from engines.supervisor.model import Model
from engines.supervisor.pool import ModelPool
from engines.supervisor.stream import Stream
from engines.types.documents import Document, Passage
from engines.types.errors import QuartetError
from engines.types.events import Embedding, Progress
from engines.types.limits import MEGABYTE
from engines.types.messages import Floats
from engines.types.requests import Embed

Purpose = Literal["query", "document"]

# Embedding a hundred pages takes many times as long as an answer may. So a question embeds only the passages
# that its words make likeliest, and `prepare` does the rest while no one is waiting.
EMBEDDED_AT_FIRST = 80
EMBEDDED_LATER = 24
PREPARE_BATCH = 8  # passages
IDLE_POLL_SECONDS = 0.2
MAX_QUESTION_CHARS = 500  # that are embedded, from its end
MAX_CHOSEN = 80  # passages; a budget holds no more of even the shortest


class Retriever:
    """Searches documents, and keeps the indexes of recent ones by visitor and content."""

    def __init__(self, pool: ModelPool) -> None:
        self._pool = pool
        self._lock = threading.Lock()
        self._indexes: LRUCache[tuple[str, bytes], Index] = LRUCache(200 * MEGABYTE, lambda index: index.size)

    def choose(
        self, jobs: JobGroup, documents: Sequence[Document], question: str, earlier: str, tokens: int, count: Count
    ) -> Generator[Progress, None, tuple[list[Passage], str]]:
        """The best passages that fit in `tokens`, in the documents' order, and a notice of how they were chosen."""
        yield Progress("Finding passages")
        search = Search([self._index(document, jobs.visitor) for document in documents], question, earlier)
        vector = None
        how = " They were chosen by their words alone, since this server has no embedding model."
        if embedder := self._embedder():
            try:
                vector = yield from _embed_likeliest(jobs, embedder, search, question)
                how = ""
            except QuartetError as error:
                how = f" They were chosen by their words alone. {error}"
        chosen: list[int] = []
        best = search.ranking(vector)[:MAX_CHOSEN]
        for number, size in zip(best, count([labelled(search.passages[number]) for number in best]), strict=True):
            tokens -= size
            if tokens < 0 and chosen:
                break
            chosen.append(number)
        passages = [search.passages[number] for number in sorted(chosen)]
        if len(passages) == len(search.passages):
            return passages, ""
        return passages, f"The model was given {len(passages)} of {len(search.passages):,} passages.{how}"

    def prepare(self, jobs: JobGroup, document: Document) -> Iterator[Progress]:
        """Embed every passage, pausing whenever another model has work."""
        embedder = self._embedder()
        if not embedder or fits(document.text, self._pool.settings.context // 2):  # it will go in whole
            return
        index = self._index(document, jobs.visitor)
        for start in range(0, len(index.passages), PREPARE_BATCH):
            batch = range(start, min(start + PREPARE_BATCH, len(index.passages)))
            missing = [position for position in batch if position not in index.vectors]
            if not missing:
                continue
            yield Progress("Indexing", start / len(index.passages))
            while any(model.visitors for model in self._pool.models if model is not embedder):
                if jobs.cancelled.wait(IDLE_POLL_SECONDS):
                    return
            texts = [index.passages[position].text for position in missing]
            events = _submit(jobs, embedder, texts, "document")
            vectors = [event.vector for event in events if isinstance(event, Embedding)]
            index.vectors.update(zip(missing, vectors, strict=False))

    def _embedder(self) -> Model | None:
        return next(iter(self._pool.of("embedding")), None)

    def _index(self, document: Document, visitor: str) -> Index:
        content = (document.name, [(page.label, page.text) for page in document.pages])
        key = (visitor, hashlib.sha256(repr(content).encode()).digest())
        with self._lock:
            index = self._indexes.get(key)
        if index:
            return index
        index = Index(document)
        if index.size > self._indexes.maxsize:
            return index
        with self._lock:
            return self._indexes.setdefault(key, index)


def _embed_likeliest(
    jobs: JobGroup, embedder: Model, search: Search, question: str
) -> Generator[Progress, None, Floats | None]:
    """Give vectors to the passages that most need one, and return the question's."""
    numbers = search.unembedded()
    is_first = len(numbers) == len(search.passages)
    numbers = numbers[: EMBEDDED_AT_FIRST if is_first else EMBEDDED_LATER]
    vectors = yield from _embed(jobs, embedder, [search.passages[number].text for number in numbers], "document")
    for number, vector in zip(numbers, vectors, strict=False):
        search.set_vector(number, vector)
    vectors = yield from _embed(jobs, embedder, [question[-MAX_QUESTION_CHARS:]], "query")
    return vectors[0] if vectors else None


def _embed(
    jobs: JobGroup, embedder: Model, texts: Sequence[str], purpose: Purpose
) -> Generator[Progress, None, list[Floats]]:
    """A vector for each text, or for only the first few if the job is stopped."""
    vectors: list[Floats] = []
    if not texts:
        return vectors
    for event in _submit(jobs, embedder, texts, purpose):
        if isinstance(event, Embedding):
            vectors.append(event.vector)
        else:
            yield event
    return vectors


def _submit(jobs: JobGroup, embedder: Model, texts: Sequence[str], purpose: Purpose) -> Stream[Progress | Embedding]:
    return jobs.adopt(embedder.submit(Embed(tuple(texts), purpose=purpose, truncate=True), jobs.visitor))
