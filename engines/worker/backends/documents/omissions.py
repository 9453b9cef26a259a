"""Cutting text into pages, and naming the places where something was left out.

A reader puts a mark into the text where a page begins, and where it leaves something out. The marks are Unicode's
noncharacters, which no text uses, so they pass through a library and come out at their place.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from enum import StrEnum

from engines.types.documents import Document, Page

MAX_LABEL_CHARS = 60
MAX_LISTED = 10  # places in one notice
NEW_PAGE = "\ufdd0"  # the rest of its line is the page's label
MARKS = re.compile("[\ufdd0-\ufdef]")


class Omission(StrEnum):
    """The mark of something that the text does not show as the file does."""

    DAMAGED = "\ufdd1"
    STRUCK = "\ufdd2"
    HIDDEN = "\ufdd3"
    PICTURE = "\ufdd4"
    OBJECT = "\ufdd5"
    SYMBOL = "\ufdd6"
    FORMULA = "\ufdd7"
    HIDDEN_CELLS = "\ufdd8"
    PAST_LIMIT = "\ufdd9"
    UNCLEAR = "\ufdda"
    SCRIPT = "\ufddb"


NOTICES = {
    Omission.DAMAGED: "Damaged, and left out{}.",
    Omission.STRUCK: "Struck-out text was left out{}.",
    Omission.HIDDEN: "Hidden text was left out{}.",
    Omission.PICTURE: "Pictures were not read{}.",
    Omission.OBJECT: "Charts or embedded objects were not read{}.",
    Omission.SYMBOL: "Characters that could not be read are shown as \ufffd{}.",
    Omission.FORMULA: "Formulas with no saved result are shown as typed{}.",
    Omission.HIDDEN_CELLS: "Hidden rows or columns were read with the rest{}.",
    Omission.PAST_LIMIT: "Pictures past the limit (ocr_pages) were not read{}.",
    Omission.UNCLEAR: "Lines that are unclear, or in a script that needs the `ocr` setting, were left out{}.",
    Omission.SCRIPT: "Print in a script that OCR lacks was left out{}. The `ocr` setting names another recogniser.",
}


def new_page(label: str) -> str:
    return NEW_PAGE + " ".join(unmarked(label).split())[:MAX_LABEL_CHARS]


def paginate(lines: Iterable[str]) -> Document:
    """Each `new_page` among the lines begins a page. Blank lines are dropped."""
    sections: list[tuple[str, list[str]]] = [("", [])]
    for line in lines:
        if NEW_PAGE in line:
            sections.append((line.rpartition(NEW_PAGE)[2].strip(), []))
        elif line.strip():
            sections[-1][1].append(line.rstrip())
    document = with_notices([Page(label, "\n".join(texts)) for label, texts in sections])
    pages = (replace(page, text=_without_blank_lines(page.text)) for page in document.pages if page.text.strip())
    return replace(document, pages=tuple(pages))


def with_notices(pages: Sequence[Page]) -> Document:
    """The pages without their marks, and a notice for each kind of mark that they held."""
    marked = [page for page in pages if MARKS.search(page.text)]
    has_labels = any(page.label and page.text for page in pages)
    notices = []
    for omission, notice in NOTICES.items():
        if labels := [page.label or "the beginning" for page in marked if omission in page.text]:
            notices.append(notice.format(f": {_listed(labels)}" if has_labels else ""))
    clean = tuple(replace(page, text=unmarked(page.text).rstrip()) for page in pages)
    return Document("", clean, " ".join(notices))


def noting(document: Document, *notices: str) -> Document:
    return replace(document, notice=" ".join(filter(None, [document.notice, *notices])))


def unmarked(text: str) -> str:
    return MARKS.sub("", _SPACE_AROUND_MARKS.sub(" ", text.replace(Omission.SYMBOL, "\ufffd")))


_SPACE_AROUND_MARKS = re.compile(f" {MARKS.pattern}+ ")


def _without_blank_lines(text: str) -> str:
    return "\n".join(line.rstrip() for line in text.split("\n") if line.strip())


def _listed(labels: Sequence[str]) -> str:
    labels = list(dict.fromkeys(labels))
    more = f" and {len(labels) - MAX_LISTED:,} more" if len(labels) > MAX_LISTED else ""
    if len(labels) > 1 and all(re.fullmatch(r"page \d+", label) for label in labels):
        return "pages " + ", ".join(label.split()[1] for label in labels[:MAX_LISTED]) + more
    return "; ".join(labels[:MAX_LISTED]) + more
