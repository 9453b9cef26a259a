"""Finding the passages that answer a question, and the sentence among them that answers it best."""

import hashlib
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from cachetools import LRUCache

from engines.documents.index import Index, Search
from engines.documents.passages import sentences, with_header
from engines.supervisor.compose import JobGroup
from engines.supervisor.model import Model
from engines.supervisor.pool import ModelPool
from engines.types.documents import Document, Passage
from engines.types.errors import QuartetError, Unavailable
from engines.types.events import Embedding, Progress, Relevance
from engines.types.limits import MEGABYTE
from engines.types.messages import Floats
from engines.types.requests import Embed, Rerank

# Embedding a hundred pages takes many times as long as an answer may. So a question embeds only the passages
# that its words make likeliest, and `prepare` does the rest while no one is waiting.
EMBEDDED_AT_FIRST = 80
EMBEDDED_LATER = 24
PREPARE_BATCH = 8  # passages
IDLE_POLL_SECONDS = 0.2
MAX_QUESTION_CHARS = 500  # that the encoders read, from its end

RERANKED = 8  # passages, and the best of each file beside them
QUOTED_FROM = 3  # the best passages, whose sentences are reranked
MAX_SENTENCES = 48
# Scores are on the scale of the reranker's logits. It knows only English, so shared words count beside it.
WORD_SCORE_WEIGHT = 6  # of a passage's BM25 score, whose best is 1
COVERAGE_WEIGHT = 8  # of the share of the question's words that a text has
RELEVANT = 1  # the least score of a text that answers
NO_LOGIT = -3  # with no reranker, so that a text answers if it has half of the question's words
SECOND_SENTENCE_MARGIN = 12  # a neighbour that scores within this of the best sentence is quoted with it


@dataclass(frozen=True)
class Match:
    """A passage or a sentence, judged against a question."""

    passage: Passage
    rank: float  # orders the matches of one search
    relevance: float  # can be compared with RELEVANT, and between searches


@dataclass(frozen=True)
class Findings:
    """What a search found."""

    matches: list[Match]  # passages, best first
    quote: Passage | None
    relevance: dict[int, float]  # of each file's best passage or sentence
    is_reranked: bool
    notice: str


class Retriever:
    """Searches documents. It keeps recent indexes and scores by visitor and content."""

    def __init__(self, pool: ModelPool) -> None:
        self._pool = pool
        self._lock = threading.Lock()
        self._indexes: LRUCache[tuple[str, bytes], Index] = LRUCache(200 * MEGABYTE, lambda index: index.size)
        self._logits: LRUCache[tuple[str, bytes], float] = LRUCache(20_000)

    def find(self, jobs: JobGroup, files: Mapping[int, Document], question: str, earlier: str = "") -> Findings:
        """Search files, which are given by their positions. `earlier` is the question before this one."""
        search = self.search(files, jobs.visitor, question, earlier)
        question = question.strip()[-MAX_QUESTION_CHARS:]
        notices: list[str] = []
        vector = self._by_meaning(jobs, search, question, notices) if len(search.passages) > RERANKED else None
        ranking = search.ranking(vector)
        best_of_file = {search.passages[number].file: number for number in reversed(ranking)}
        numbers = list(dict.fromkeys([*ranking[:RERANKED], *best_of_file.values()]))
        reranker = self._encoder("reranker")

        def judged(passages: Sequence[Passage], leads: Sequence[float]) -> list[Match]:
            nonlocal reranker
            texts = list(map(with_header, passages))
            try:
                logits = self._rerank(jobs, reranker, question, texts)
            except QuartetError as error:
                notices.append(f"The quote was chosen by its words alone. {error}")
                reranker = None
                logits = [NO_LOGIT] * len(texts)
            return [
                Match(passage, logit + lead, logit + COVERAGE_WEIGHT * search.coverage(passage.text))
                for passage, logit, lead in zip(passages, logits, leads, strict=True)
            ]

        leads = [WORD_SCORE_WEIGHT * float(search.word_scores[number]) for number in numbers]
        matches = judged([search.passages[number] for number in numbers], leads)
        if reranker:
            matches.sort(key=lambda match: -match.rank)
        parts = [
            (sentence, match.rank + COVERAGE_WEIGHT * search.coverage(sentence.text))
            for match in matches[:QUOTED_FROM]
            for sentence in sentences(files[match.passage.file], match.passage)
        ][:MAX_SENTENCES]
        candidates = judged([sentence for sentence, _ in parts], [lead for _, lead in parts])

        by_relevance = sorted([*matches, *candidates], key=lambda match: match.relevance)
        relevance = {match.passage.file: match.relevance for match in by_relevance}
        answering = [each for each in candidates if relevance[each.passage.file] >= RELEVANT]
        return Findings(matches, _quote(answering, files), relevance, bool(reranker), " ".join(notices))

    def search(self, files: Mapping[int, Document], visitor: str, question: str, earlier: str = "") -> Search:
        """A search by words alone, which takes no model."""
        return Search({file: self.index(document, visitor) for file, document in files.items()}, question, earlier)

    def start_encoders(self) -> None:
        """Begin to load them, side by side, and return at once."""
        for encoder in self._pool.of("embedding", "reranker"):
            encoder.start_if_due()

    def prepare(self, jobs: JobGroup, document: Document) -> Iterator[Progress]:
        """Load the reranker and embed every passage, pausing whenever another model has work."""
        if reranker := self._encoder("reranker"):
            reranker.start_if_due()
        embedder = self._encoder("embedding")
        index = self.index(document, jobs.visitor)
        if not embedder or len(index.passages) <= RERANKED:
            return
        for start in range(0, len(index.passages), PREPARE_BATCH):
            batch = range(start, min(start + PREPARE_BATCH, len(index.passages)))
            missing = [position for position in batch if position not in index.vectors]
            if not missing:
                continue
            yield Progress("Indexing", start / len(index.passages))
            while any(model.visitors for model in self._pool.models if model is not embedder):
                if jobs.cancelled.wait(IDLE_POLL_SECONDS):
                    return
            texts = [with_header(index.passages[position]) for position in missing]
            index.vectors.update(zip(missing, _embed(jobs, embedder, texts, "document"), strict=False))

    def index(self, document: Document, visitor: str) -> Index:
        key = _key(visitor, document.name, [(page.label, page.text) for page in document.pages])
        with self._lock:
            index = self._indexes.get(key)
        if index:
            return index
        index = Index(document)
        if index.size > self._indexes.maxsize:
            return index
        with self._lock:
            return self._indexes.setdefault(key, index)

    def _encoder(self, role: Literal["embedding", "reranker"]) -> Model | None:
        return next(iter(self._pool.of(role)), None)

    def _by_meaning(self, jobs: JobGroup, search: Search, question: str, notices: list[str]) -> Floats | None:
        """Give vectors to the passages that most need one, and return the question's."""
        embedder = self._encoder("embedding")
        if not embedder:
            notices.append("Passages were found by their words alone, since this server has no embedding model.")
            return None
        self.start_encoders()
        numbers = search.unembedded()
        numbers = numbers[: EMBEDDED_AT_FIRST if len(numbers) == len(search.passages) else EMBEDDED_LATER]
        try:
            vectors = _embed(jobs, embedder, [with_header(search.passages[number]) for number in numbers], "document")
            for number, vector in zip(numbers, vectors, strict=False):
                search.set_vector(number, vector)
            return next(iter(_embed(jobs, embedder, [question] if question else [], "query")), None)
        except QuartetError as error:
            notices.append(f"Passages were found by their words alone. {error}")
            return None

    def _rerank(self, jobs: JobGroup, reranker: Model | None, question: str, texts: Sequence[str]) -> list[float]:
        """A logit for each text. They are kept, since choosing the model, the files and the passages all need them."""
        if not reranker:
            return [NO_LOGIT] * len(texts)
        keys = {text: _key(jobs.visitor, question, text) for text in texts}
        with self._lock:
            logits = {text: self._logits[key] for text, key in keys.items() if key in self._logits}
        if missing := tuple(text for text in keys if text not in logits):
            events = jobs.adopt(reranker.submit(Rerank(question, missing), jobs.visitor))
            found = [event.logit for event in events if isinstance(event, Relevance)]
            if len(found) < len(missing):
                raise Unavailable("The request was stopped.")
            logits.update(zip(missing, found, strict=True))
            with self._lock:
                self._logits.update({keys[text]: logits[text] for text in missing})
        return [logits[text] for text in texts]


def _quote(candidates: Sequence[Match], files: Mapping[int, Document]) -> Passage | None:
    """The best sentence, with a neighbour that is nearly as good. A row is quoted alone."""
    if not candidates:
        return None
    best = max(candidates, key=lambda match: match.rank)
    quote = best.passage
    text = files[quote.file].pages[quote.page].text
    for match in sorted(candidates, key=lambda match: -match.rank)[1:]:
        if match.rank < best.rank - SECOND_SENTENCE_MARGIN:
            break
        first, second = sorted((quote, match.passage), key=lambda passage: passage.start)
        between = text[first.start + len(first.text) : second.start]
        is_prose = first.text[-1] in ".!?。" and not quote.header
        if (first.file, first.page) == (second.file, second.page) and is_prose and between in ("", " ", "  ", "\n"):
            return replace(first, text=first.text + between + second.text)
    return quote


def _embed(
    jobs: JobGroup, embedder: Model, texts: Sequence[str], purpose: Literal["query", "document"]
) -> list[Floats]:
    """A vector for each text, or for only the first few if the job is stopped."""
    if not texts:
        return []
    events = jobs.adopt(embedder.submit(Embed(tuple(texts), purpose=purpose, truncate=True), jobs.visitor))
    return [event.vector for event in events if isinstance(event, Embedding)]


def _key(visitor: str, *content: object) -> tuple[str, bytes]:
    return visitor, hashlib.sha256(repr(content).encode()).digest()
