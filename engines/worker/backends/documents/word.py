"""Word files: paragraphs and tables in their order, in sections named by their headings.

python-docx's own `text` leaves out tracked insertions, content controls and text boxes, so this walks the XML.
"""

import io
import zipfile
import zlib
from collections.abc import Iterator
from typing import Any

import docx
from docx.document import Document as WordFile
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.oxml import parse_xml
from docx.oxml.ns import qn

from engines.types.documents import Document, Page
from engines.types.errors import BadInput
from engines.types.events import Progress
from engines.types.limits import MEGABYTE, Limits
from engines.worker.backends.documents.steps import Steps

Element = Any  # lxml's, which has no types

ZIP = b"PK\x03\x04"
COMPOUND_FILE = b"\xd0\xcf\x11\xe0"  # the container of .doc files, and of any Office file that has a password
MAX_LABEL_CHARS = 60
BLOCKS_PER_STEP = 500
# What zipfile, lxml and python-docx raise.
DAMAGE = (zipfile.BadZipFile, zlib.error, KeyError, SyntaxError, EOFError, RuntimeError, ValueError, AttributeError)

PARAGRAPH = qn("w:p")
TABLE = qn("w:tbl")
TEXTS = (qn("w:t"), qn("m:t"))
MARKS = {qn("w:tab"): "\t", qn("w:br"): "\n", qn("w:cr"): "\n", qn("w:noBreakHyphen"): "-"}
# Formatting, tracked deletions, and the second copy of a text box that is kept for older programs.
UNSEEN = (
    qn("w:pPr"),
    qn("w:del"),
    qn("w:moveFrom"),
    "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback",
)
SIDE_PARTS = {
    RELATIONSHIP_TYPE.HEADER: "header",
    RELATIONSHIP_TYPE.FOOTER: "footer",
    RELATIONSHIP_TYPE.FOOTNOTES: "footnotes",
    RELATIONSHIP_TYPE.ENDNOTES: "endnotes",
    RELATIONSHIP_TYPE.COMMENTS: "comments",
}


def is_office_file(data: bytes) -> bool:
    return data.startswith((ZIP, COMPOUND_FILE))


def read_word(data: bytes, limits: Limits) -> Steps[Document]:
    try:
        return (yield from _read(_open(data, limits)))
    except DAMAGE:
        raise BadInput("The Word file is truncated or damaged.") from None


def _read(file: WordFile) -> Steps[Document]:
    headings = {style.style_id for style in file.styles if (style.name or "").startswith(("Heading", "Title"))}
    blocks = list(_find(file.element.body, PARAGRAPH, TABLE))
    sections: list[tuple[str, list[str]]] = [("", [])]  # label, paragraphs
    for number, block in enumerate(blocks):
        if number % BLOCKS_PER_STEP == 0:
            yield Progress("Reading the document", number / len(blocks))
        text = _block_text(block)
        if not text:
            continue
        if block.tag == PARAGRAPH and block.style in headings:
            sections.append((" ".join(text.split())[:MAX_LABEL_CHARS], []))
        sections[-1][1].append(text)
    sections += _side_parts(file)
    pages = tuple(Page(label, "\n".join(paragraphs)) for label, paragraphs in sections if paragraphs)
    has_pictures = file.element.body.xpath(".//pic:pic")
    return Document("", pages, "The pictures in it were not read." if has_pictures else "")


def _open(data: bytes, limits: Limits) -> WordFile:
    if data.startswith(COMPOUND_FILE):
        if "EncryptedPackage".encode("utf-16-le") in data:
            raise BadInput("The Office file is encrypted. Save a copy without its password, and use that.")
        raise BadInput("The file is in an old Office format, such as .doc. Save it as .docx or PDF.")
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = archive.infolist()
    if not any(member.filename.startswith("word/") for member in members):
        raise BadInput("The file is an archive, a spreadsheet or slides. Save it as PDF, .docx, CSV or text.")
    # Parsed XML takes ten times its size in memory. Pictures are not parsed, and hardly shrink in an archive.
    growth = sum(member.file_size - member.compress_size for member in members)
    limits.check("document_mb", growth / MEGABYTE, "The Word file unpacks to over {} MB")
    try:
        return docx.Document(io.BytesIO(data))
    except ValueError:
        raise BadInput("The file is a Word template, or holds macros. Save it as .docx or PDF.") from None


def _side_parts(file: WordFile) -> list[tuple[str, list[str]]]:
    """Headers, footers and notes. A line that several sections repeat is given once."""
    found: dict[str, list[str]] = {label: [] for label in SIDE_PARTS.values()}
    for link in file.part.rels.values():
        if link.reltype in SIDE_PARTS:
            blocks = _find(parse_xml(link.target_part.blob), PARAGRAPH, TABLE)
            found[SIDE_PARTS[link.reltype]] += filter(None, map(_block_text, blocks))
    return [(label, list(dict.fromkeys(paragraphs))) for label, paragraphs in found.items()]


def _find(parent: Element, *tags: str) -> Iterator[Element]:
    """The outermost elements with these tags, through any wrappers."""
    for child in parent:
        if child.tag in tags:
            yield child
        elif child.tag not in UNSEEN:
            yield from _find(child, *tags)


def _block_text(block: Element) -> str:
    if block.tag == TABLE:
        return "\n".join(filter(None, map(_row_text, _find(block, qn("w:tr")))))
    text = "".join(map(_run_text, _find(block, *TEXTS, *MARKS, PARAGRAPH))).strip()
    is_list_item = block.find(f"{qn('w:pPr')}/{qn('w:numPr')}") is not None
    return f"- {text}" if text and is_list_item else text


def _run_text(element: Element) -> str:
    if element.tag == PARAGRAPH:  # in a text box
        return f"\n{_block_text(element)}\n"
    return MARKS.get(element.tag) or element.text or ""


def _row_text(row: Element) -> str:
    cells = [" ".join(map(_block_text, _find(cell, PARAGRAPH, TABLE))) for cell in _find(row, qn("w:tc"))]
    cells = [" ".join(cell.split()) for cell in cells]
    return " | ".join(cells) if any(cells) else ""
