"""Cutting pages into passages, and judging how many tokens a text takes."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from engines.types.documents import Document, Page, Passage

# About one token each, erring on the high side: a short word, two digits, two letters of another alphabet,
# a run of one punctuation mark, or any other character.
TOKEN = re.compile(r"[A-Za-z]{1,8}|[0-9]{1,2}|[\u0370-\u06ff]{1,2}|([-=_.*#])\1{0,7}|\S|\n+| {2,16}")
MAX_CHARS_PER_TOKEN = 16
# Where to cut, best first: after a paragraph, a sentence that ends its line, a sentence, a line, a word.
BREAKS = tuple(map(re.compile, (r"\n\s*\n", r"[.!?:。]\n", r"[.!?]\s|[。！？]", r"\n", r"\s")))
TABLE_SUFFIXES = (".csv", ".tsv")
MAX_HEADER_CHARS = 300
HEADER_LINES = 10  # that are searched for it


def estimate_tokens(text: str) -> int:
    """An estimate. The tokenizer is in the model's worker, or on another machine."""
    return sum(1 for _ in TOKEN.finditer(text))


def fits(text: str, tokens: int) -> bool:
    return len(text) <= tokens * MAX_CHARS_PER_TOKEN and estimate_tokens(text) <= tokens


def whole_pages(document: Document) -> list[Passage]:
    return [Passage(document.name, page.label, page.text) for page in document.pages if page.text]


def split(document: Document, tokens: int) -> list[Passage]:
    """Passages of at most about `tokens`. None crosses a page, and a line or a sheet's row is part of its label."""
    passages = []
    for page in document.pages:
        header = _table_header(document, page)
        line = 1
        for piece in _pieces(page.text, tokens):
            text = piece.strip()
            first_line = line + piece[: piece.find(text)].count("\n")
            if text and header not in text:
                text = f"{header}\n{text}"
            if text:
                passages.append(Passage(document.name, _label(page, first_line), text))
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


def _label(page: Page, line: int) -> str:
    return f"{page.label}, row {line}" if page.is_sheet else page.label or f"line {line}"


def _table_header(document: Document, page: Page) -> str:
    """Rows mean little without the names of their columns: the first row that is mostly filled.

    A title may precede it. The first column is not counted, since a title stands there and an index has no name.
    """
    if not page.is_sheet and not (page.label or document.name).lower().endswith(TABLE_SUFFIXES):
        return ""
    lines = [line[:MAX_HEADER_CHARS] for line in page.text.lstrip("\n").split("\n", HEADER_LINES)[:HEADER_LINES]]
    delimiter = "|" if page.is_sheet else max("\t;,|", key="".join(lines).count)

    def filled_cells(line: str) -> int:
        rows = csv.reader(line.splitlines(), delimiter=delimiter)
        return sum(bool(cell.strip()) for row in rows for cell in row[1:])

    most = max(map(filled_cells, lines))
    return next((line for line in lines if filled_cells(line) > most / 2), lines[0])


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
