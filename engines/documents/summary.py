"""Shortening documents of any length to notes that fit a prompt."""

import hashlib
import re
import threading
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, replace

from cachetools import LRUCache

from engines.documents.counting import Count, labelled
from engines.documents.passages import split, with_header
from engines.supervisor.compose import JobGroup
from engines.types.capabilities import Capability
from engines.types.documents import Document, Passage
from engines.types.errors import ContextOverflow, Unavailable
from engines.types.events import Delta, Finished, Progress
from engines.types.messages import Message
from engines.types.model import ModelInfo
from engines.types.requests import Generate
from engines.types.sampling import Sampling

PART_TOKENS = 1600  # a small model loses the thread of more, and attention costs more for each token
NOTE_TOKENS = 120
PIECES_PER_PART = 8  # so a part is at least seven eighths full
INSTRUCTION = "Summarise the text above in three short sentences. Keep its main names and numbers."

# A small model that summarises greedily can fall into a loop, which it never leaves.
AGAINST_LOOPS = Sampling(repeat_penalty=1.1, repeat_last_n=256)
SUMMARY_TOKENS = 600  # at most, unless the request asks for more words
WORDS_ASKED = re.compile(r"(\d{3,5})[ -](?:word|wört)", re.IGNORECASE)
LAST_SENTENCE_END = re.compile(r".*[.!?。](?=\s|$)", re.DOTALL)


def summary_sampling(sampling: Sampling, info: ModelInfo, question: str) -> Sampling:
    """The request's own sampling, with what makes a summary end. A model that reasons needs its tokens for that."""
    if not info.uses_cores or Capability.REASONING in info.capabilities:
        return sampling
    if AGAINST_LOOPS.needs() <= info.capabilities:
        sampling = sampling.over(AGAINST_LOOPS)
    most = max([SUMMARY_TOKENS, *(2 * int(words) for words in WORDS_ASKED.findall(question.replace(",", "")))])
    return replace(sampling, max_tokens=min(sampling.max_tokens or most, most))


@dataclass(frozen=True)
class _Excerpt:
    """Text that stands for a run of pages: their own, or a note on them."""

    first: str  # labels
    last: str
    text: str

    @property
    def label(self) -> str:
        return self.first if self.first == self.last else f"{self.first} to {self.last}"


class Summariser:
    """Writes a note on each part of a document, then notes on the notes, until they fit.

    Notes are kept for each visitor, so asking again after Stop goes on from where it stopped.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._notes: LRUCache[tuple[str, bytes], str] = LRUCache(10_000)

    def notes(
        self, jobs: JobGroup, document: Document, tokens: int, count: Count
    ) -> Generator[Progress, None, tuple[list[Passage], bool]]:
        """The whole document in at most `tokens`, and whether that is notes. If it fits, it is its own text."""
        part_tokens = min(PART_TOKENS, tokens)
        # Each round must shrink the text, so a part holds several notes.
        note_tokens = min(NOTE_TOKENS, part_tokens // 4)
        if note_tokens < PIECES_PER_PART:
            raise ContextOverflow("The model's context has too little room left for a summary.")
        pieces = split(document, part_tokens // PIECES_PER_PART)
        excerpts = [_Excerpt(piece.label, piece.label, with_header(piece)) for piece in pieces]
        stage = "Summarising part"
        parts = list(_gather(excerpts, part_tokens, count))
        are_notes = len(parts) > 1
        while len(parts) > 1:
            excerpts = []
            for number, part in enumerate(parts):
                yield Progress(f"{stage} {number + 1} of {len(parts)}", number / len(parts))
                excerpts.append(_Excerpt(part.first, part.last, self._note(jobs, part.text, note_tokens)))
            stage = "Combining notes, part"
            parts = list(_gather(excerpts, part_tokens, count))
        return [Passage(document.name, excerpt.label, excerpt.text) for excerpt in excerpts], are_notes

    def _note(self, jobs: JobGroup, text: str, tokens: int) -> str:
        key = (jobs.visitor, hashlib.sha256(f"{jobs.model.name}\n{tokens}\n{text}".encode()).digest())
        with self._lock:
            note = self._notes.get(key)
        if note is None:
            note = _write_note(jobs, text, tokens)
            with self._lock:
                self._notes[key] = note
        return note


def _write_note(jobs: JobGroup, text: str, tokens: int) -> str:
    request = Generate((Message("user", f"{text}\n\n{INSTRUCTION}"),), Sampling(temperature=0, max_tokens=tokens))
    events = list(jobs.submit(request))
    if not any(isinstance(event, Finished) for event in events):
        raise Unavailable("The request was stopped.")
    note = "".join(event.text for event in events if isinstance(event, Delta)).strip()
    whole_sentences = LAST_SENTENCE_END.match(note)
    return whole_sentences[0] if whole_sentences else note


def _gather(excerpts: Sequence[_Excerpt], tokens: int, count: Count) -> Iterator[_Excerpt]:
    """Join neighbours into parts of at most `tokens`, and of at least two excerpts where there are two."""
    part: list[_Excerpt] = []
    used = 0
    sizes = count([labelled(Passage("", excerpt.label, excerpt.text)) for excerpt in excerpts])
    for excerpt, size in zip(excerpts, sizes, strict=True):
        if len(part) > 1 and used + size > tokens:
            yield _joined(part)
            part = []
            used = 0
        part.append(excerpt)
        used += size
    if part:
        yield _joined(part)


def _joined(excerpts: Sequence[_Excerpt]) -> _Excerpt:
    return _Excerpt(excerpts[0].first, excerpts[-1].last, "\n".join(excerpt.text for excerpt in excerpts))
