"""Cutting pages into passages and sentences, and judging how many tokens a text takes."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise

from engines.types.documents import Document, Page, Passage

# About one token each, erring on the high side: a short word, two digits, two letters of another alphabet,
# a run of one punctuation mark, or any other character.
TOKEN = re.compile(r"[A-Za-z]{1,8}|[0-9]{1,2}|[\u0370-\u06ff]{1,2}|([-=_.*#])\1{0,7}|\S|\n+| {2,16}")
MAX_CHARS_PER_TOKEN = 16
# A full stop ends no sentence after an initial, a German ordinal or a common abbreviation, or before a small letter.
NOT_AN_END = "".join(
    rf"(?<!\b{word}\.)"
    for word in (
        r"[^\W\d]",
        r"\d",
        r"\d\d",
        "(?:Mr|Ms|Dr|St|No|Nr|vs|ca|al)",
        "(?:Mrs|Fig|bzw|Abs|Mio|Mrd|Rev)",
        "Prof",
    )
)
SENTENCE_END = re.compile(rf"""[.!?]{NOT_AN_END}["'”“’»)\]]*\s+(?![a-zà-ÿ\s])|[。！？]""")
# Where to cut, best first: after a paragraph, a sentence that ends its line, a sentence, a line, a word.
BREAKS = tuple(map(re.compile, (r"\n\s*\n", r"[.!?:。]\n", SENTENCE_END.pattern, r"\n", r"\s")))
WRAPPED_LINE_CHARS = 50  # a shorter line is a heading, an item or a line of a receipt
TABLE_SUFFIXES = (".csv", ".tsv")
MAX_HEADER_CHARS = 300
HEADER_LINES = 10  # that are searched for it


def estimate_tokens(text: str) -> int:
    """An estimate. The tokenizer is in the model's worker, or on another machine."""
    return sum(1 for _ in TOKEN.finditer(text))


def whole_pages(document: Document, file: int = 0) -> list[Passage]:
    pages = enumerate(document.pages)
    return [Passage(document.name, page.label, page.text, file, number) for number, page in pages if page.text]


def split(document: Document, tokens: int) -> list[Passage]:
    """Passages of at most about `tokens`. None crosses a page, and a line or a sheet's row is part of its label."""
    passages = []
    for number, page in enumerate(document.pages):
        header = _table_header(document, page)
        start = 0
        line = 1
        for piece in _pieces(page.text, tokens):
            if text := piece.strip():
                margin = piece.find(text)
                label = _label(page, line + piece.count("\n", 0, margin))
                lacking = "" if header in text else header
                passages.append(Passage(document.name, label, text, page=number, start=start + margin, header=lacking))
            start += len(piece)
            line += piece.count("\n")
    return passages


def sentences(document: Document, passage: Passage) -> list[Passage]:
    """A passage's sentences, or a table's rows, each with its own place."""
    page = document.pages[passage.page]
    header = _table_header(document, page)
    first_line = 1 + page.text.count("\n", 0, passage.start)
    found = []
    for start, end in sentence_spans(passage.text, is_table=bool(header)):
        text = passage.text[start:end]
        label = _label(page, first_line + passage.text.count("\n", 0, start))
        lacking = "" if header in text else header
        found.append(replace(passage, label=label, text=text, start=passage.start + start, header=lacking))
    return found


def sentence_spans(text: str, *, is_table: bool = False) -> list[tuple[int, int]]:
    """Where each sentence starts and ends. A row is one, and so is a line that the next does not continue."""
    cuts = {0, len(text)}
    lines = list(re.finditer(r"(?m)^.*$", text))
    cuts.update(line.end() for line, following in pairwise(lines) if is_table or not _runs_on(line[0], following[0]))
    for line in lines:
        if not is_table and not is_row(line[0]):
            cuts.update(end.end() for end in SENTENCE_END.finditer(text, line.start(), line.end()))
    words = (re.compile(r"(?s)\S(?:.*\S)?").search(text, start, end) for start, end in pairwise(sorted(cuts)))
    return [found.span() for found in words if found]


def with_header(passage: Passage) -> str:
    return f"{passage.header}\n{passage.text}" if passage.header else passage.text


def render(passages: Sequence[Passage]) -> str:
    """Passages as a model reads them. On a line of its own, a file's name would be taken for the title."""
    documents = []
    for (name, _), of_document in groupby(passages, lambda passage: (passage.document, passage.file)):
        pages = []
        for label, of_page in groupby(of_document, lambda passage: passage.label):
            text = "\n".join(map(with_header, of_page))
            pages.append(f"[{label}]\n{text}" if label and not text.startswith(label) else text)
        body = "\n\n".join(pages)
        documents.append(f'<document file="{name}">\n{body}\n</document>')
    return "\n\n".join(documents)


def is_delimited(name: str) -> bool:
    return name.lower().endswith(TABLE_SUFFIXES)


def is_row(line: str) -> bool:
    return " | " in line or "\t" in line.strip()


def _runs_on(line: str, following: str) -> bool:
    """Whether a line was only wrapped, as a PDF's are."""
    if is_row(line) or is_row(following) or not line.strip() or not following.strip():
        return False
    last = line.rstrip()[-1]
    return following.lstrip()[0].islower() or (len(line) >= WRAPPED_LINE_CHARS and (last.isalpha() or last == ","))


def _label(page: Page, line: int) -> str:
    return f"{page.label}, row {line}" if page.is_sheet else page.label or f"line {line}"


def _table_header(document: Document, page: Page) -> str:
    """Rows mean little without the names of their columns: the first row that is mostly filled.

    A title may precede it. The first column is not counted, since a title stands there and an index has no name.
    """
    if not page.is_sheet and not is_delimited(page.label or document.name):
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
