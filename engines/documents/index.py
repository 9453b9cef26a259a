"""Ranking a document's passages for a question, by their words and by their meaning."""

import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from engines.documents.passages import split, with_header
from engines.media.spacing import UNSPACED_LETTERS
from engines.types.documents import Document, Passage
from engines.types.messages import Floats

PASSAGE_TOKENS = 110
# Chinese, Japanese and Thai put no spaces between words, so each pair of their characters stands for one.
TERM = re.compile(rf"(?=([{UNSPACED_LETTERS}]{{2}}))|([^\W_{UNSPACED_LETTERS}]+)")
ACCENT = re.compile("[\u0300-\u036f]")
ENDING = re.compile(r"(?<=...)(?:ing|ed|es|ies|ied|s|e|y)$")
STEM_CHARS = 6
# English and German. A text seldom has the words that make a question, so they would count as rare ones.
FUNCTION_WORDS = (
    "what which who whom whose when where why how much many is are was were do does did the a an of in on at to for "
    "and or it its this that there i me my you can tell please s "
    "welche welcher welches welchen welchem wer wen wem wann wo warum wie viel viele ist sind war waren wurde wurden "
    "hat der die das den dem des ein eine einer von im zu für und es"
)
MAX_QUERY_TERMS = 64
# Okapi BM25's usual constants.
SATURATION = 1.2
LENGTH_WEIGHT = 0.75
LEAST_TEXTS = 20  # that rarity is judged among, since in a file of one passage every word would seem common
EARLIER_WEIGHT = 0.25  # of the previous question's words, which a follow-up may lean on
MEANING_WEIGHT = 4.0  # of a cosine, against a word score whose best is 1
# A table of contents or an index has the words of every question, and the answer to none.
CONTENTS_LINE = re.compile(r"(?:\. ?){5} *\d+$", re.MULTILINE)
CONTENTS_WEIGHT = 0.3
NAMED_PAGE_LEAD = 4  # in word scores; enough to outweigh the reranker too
ENTRY_BYTES = 2000  # taken by a passage beside its text: a vector, and Python's objects


class Index:
    """The passages of one document, with the vectors of those that have been embedded so far."""

    def __init__(self, document: Document) -> None:
        self.passages = split(document, PASSAGE_TOKENS)
        self.vectors: dict[int, Floats] = {}  # by position in `passages`
        # Each passage's terms, set off by spaces. Counting in strings is quick, and far smaller than postings.
        self.terms = ["".join(f" {term} " for term in terms(with_header(passage))) for passage in self.passages]
        self.weights = [CONTENTS_WEIGHT if CONTENTS_LINE.search(passage.text) else 1 for passage in self.passages]
        self.size = sum(3 * len(passage.text) + ENTRY_BYTES for passage in self.passages)  # bytes


class Search:
    """One question against the passages of some documents, numbered through."""

    def __init__(self, indexes: Mapping[int, Index], question: str, earlier: str = "") -> None:
        """`indexes` are by the positions of their files."""
        self._entries = [(index, position) for index in indexes.values() for position in range(len(index.passages))]
        self.passages = [
            passage if passage.file == file else replace(passage, file=file)
            for file, index in indexes.items()
            for passage in index.passages
        ]
        asked = _query_terms(question)
        emphasis = dict.fromkeys(_query_terms(earlier), EARLIER_WEIGHT) | dict.fromkeys(asked, 1.0)
        scores, rarity = _bm25([text for index in indexes.values() for text in index.terms], emphasis)
        scores *= [weight for index in indexes.values() for weight in index.weights]
        self.word_scores = scores / (scores.max(initial=0) or 1) + _named_pages(self.passages, question)
        self.weights = {term: rarity[term] for term in asked}

    def coverage(self, text: str) -> float:
        """The share of the question's words that a text has, with rare ones counting for more."""
        shared = self.weights.keys() & terms(text)
        return sum(self.weights[term] for term in shared) / sum(self.weights.values()) if shared else 0.0

    def unembedded(self) -> list[int]:
        """The passages that have no vector, the likeliest first."""
        return [number for number in _best_first(self.word_scores) if self._vector(number) is None]

    def set_vector(self, number: int, vector: Floats) -> None:
        index, position = self._entries[number]
        index.vectors[position] = vector

    def ranking(self, question: Floats | None) -> list[int]:
        """The passages, best first. One without a vector counts as average in meaning."""
        vectors = {number: self._vector(number) for number in range(len(self.passages))}
        known = {number: vector for number, vector in vectors.items() if vector is not None}
        if question is None or not known:
            return _best_first(self.word_scores)
        cosines = np.stack(list(known.values())) @ question
        meaning = np.full(len(self.passages), cosines.mean())
        meaning[list(known)] = cosines
        return _best_first(self.word_scores + MEANING_WEIGHT * meaning)

    def _vector(self, number: int) -> Floats | None:
        index, position = self._entries[number]
        return index.vectors.get(position)


def terms(text: str) -> list[str]:
    """Words without case, accents or endings. Cutting each to its first letters serves for most languages."""
    plain = unicodedata.normalize("NFC", ACCENT.sub("", unicodedata.normalize("NFKD", text.casefold())))
    return [pair or _stem(word) for pair, word in TERM.findall(plain)]


def content_terms(text: str) -> set[str]:
    return set(terms(text)) - _function_terms()


def _query_terms(question: str) -> list[str]:
    return [term for term in terms(question) if term not in _function_terms()][-MAX_QUERY_TERMS:]


@cache
def _function_terms() -> frozenset[str]:
    return frozenset(terms(FUNCTION_WORDS))


def _stem(word: str) -> str:
    return ENDING.sub("", word)[:STEM_CHARS] if word.isalpha() else word


def _bm25(texts: Sequence[str], emphasis: Mapping[str, float]) -> tuple[Floats, dict[str, float]]:
    """Each text's score, and each term's rarity among them."""
    scores = np.zeros(len(texts), np.float32)
    rarity = dict.fromkeys(emphasis, 1.0)
    if not texts:
        return scores, rarity
    lengths = np.array([len(text) + 1 for text in texts])
    damping = SATURATION * (1 - LENGTH_WEIGHT + LENGTH_WEIGHT * lengths / lengths.mean())
    for term, weight in emphasis.items():
        counts = np.array([text.count(f" {term} ") for text in texts])
        holders = np.count_nonzero(counts)
        rarity[term] = math.log(1 + (max(len(texts), LEAST_TEXTS) - holders + 0.5) / (holders + 0.5))
        scores += weight * rarity[term] * counts / (counts + damping)
    return scores, rarity


def _named_pages(passages: Sequence[Passage], question: str) -> Floats:
    """A lead for the passages of a page that the question names, as "page 12" or "41:00"."""
    asked = question.casefold()
    labels = {passage.label for passage in passages if passage.label[-1:].isdigit()}
    named = {label for label in labels if label.casefold() in asked}
    named = {label for label in named if re.search(rf"(?<![\w:]){re.escape(label.casefold())}(?!\w|:\d)", asked)}
    return np.array([NAMED_PAGE_LEAD * (passage.label in named) for passage in passages], np.float32)


def _best_first(scores: Floats) -> list[int]:
    return [int(number) for number in np.argsort(-scores, kind="stable")]
