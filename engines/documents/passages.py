"""Cutting pages into passages, and judging how many tokens a text takes."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from engines.types.documents import Document, Passage

# About one token each, erring on the high side: a short word, two digits, two letters of another alphabet,
# a run of one punctuation mark, or any other character.
TOKEN = re.compile(r"[A-Za-z]{1,8}|[0-9]{1,2}|[\u0370-\u06ff]{1,2}|([-=_.*#])\1{0,7}|\S|\n+| {2,16}")
MAX_CHARS_PER_TOKEN = 16
# Where to cut, best first: after a paragraph, a sentence that ends its line, a sentence, a line, a word.
BREAKS = tuple(map(re.compile, (r"\n\s*\n", r"[.!?:。]\n", r"[.!?]\s|[。！？]", r"\n", r"\s")))
TABLE_SUFFIXES = (".csv", ".tsv")
MAX_HEADER_CHARS = 300
HEADER_LINES = 10  # that are searched for it


def count_tokens(text: str) -> int:
    """An estimate. The tokenizer is in the model's worker, or on another machine."""
    return sum(1 for _ in TOKEN.finditer(text))


def fits(text: str, tokens: int) -> bool:
    return len(text) <= tokens * MAX_CHARS_PER_TOKEN and count_tokens(text) <= tokens


def whole_pages(document: Document) -> list[Passage]:
    return [Passage(document.name, page.label, page.text) for page in document.pages if page.text]


def split(document: Document, tokens: int) -> list[Passage]:
    """Passages of at most about `tokens`. None crosses a page, and where there are no pages its line is its label."""
    passages = []
    for page in document.pages:
        header = _table_header(document, page.text)
        line = 1
        for piece in _pieces(page.text, tokens):
            text = piece.strip()
            first_line = line + piece[: piece.find(text)].count("\n")
            if text and header not in text:
                text = f"{header}\n{text}"
            if text:
                passages.append(Passage(document.name, page.label or f"line {first_line}", text))
            line += piece.count("\n")
    return passages


def render(passages: Sequence[Passage]) -> str:
    """Passages as a model reads them. On a line of its own, a file's name would be taken for the title."""
    documents = []
    for name, of_document in groupby(passages, lambda passage: passage.document):
        pages = []
        for label, of_page in groupby(of_document, lambda passage: passage.label):
            text = "\n".join(passage.text for passage in of_page)
            pages.append(f"[{label}]\n{text}" if label and not text.startswith(label) else text)
        body = "\n\n".join(pages)
        documents.append(f'<document file="{name}">\n{body}\n</document>')
    return "\n\n".join(documents)


def _table_header(document: Document, text: str) -> str:
    """Rows mean little without the names of their columns: the first full row, which a title may precede."""
    if not document.name.lower().endswith(TABLE_SUFFIXES):
        return ""
    lines = [line[:MAX_HEADER_CHARS] for line in text.split("\n", HEADER_LINES)[:HEADER_LINES]]
    delimiter = max("\t;,", key="".join(lines).count)

    def filled_cells(line: str) -> int:
        return sum(bool(cell.strip()) for row in csv.reader(line.splitlines(), delimiter=delimiter) for cell in row)

    return max(lines, key=filled_cells)


def _pieces(text: str, tokens: int) -> Iterator[str]:
    """Consecutive pieces that add up to the text."""
    start = 0
    while start < len(text):
        end = _cut(text, start, tokens)
        yield text[start:end]
        start = end


def _cut(text: str, start: int, tokens: int) -> int:
    """The best place to end a piece, in the last two thirds of its room."""
    ends = [match.end() for match, _ in zip(TOKEN.finditer(text, start), range(tokens + 1), strict=False)]
    if len(ends) <= tokens:
        return len(text)
    for pattern in BREAKS:
        if breaks := list(pattern.finditer(text, ends[tokens // 3], ends[-1])):
            return breaks[-1].end()
    return ends[-1]
