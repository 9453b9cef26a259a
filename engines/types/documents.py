"""A document as text, and the passages of it that a model is given."""

import re
from dataclasses import dataclass, field
from typing import Literal

from engines.types.errors import BadInput

NO_TEXT = "No text was found in the picture."  # the notice of a photograph

Given = Literal["whole", "passages", "notes", "nothing"]


@dataclass(frozen=True)
class TextBox:
    """A run of print that OCR found. Its edges are fractions of the page's width and height, from the top left."""

    text: str
    left: float
    top: float
    right: float
    bottom: float
    confidence: float = 1.0


@dataclass(frozen=True)
class Page:
    """A stretch of a document that can be cited. Only pages that were read by OCR have boxes and an image."""

    label: str  # "page 3", "slide 2", a heading, "12:30", or empty where the document has no pages
    text: str  # in reading order, with a table's row on one line
    boxes: tuple[TextBox, ...] = field(default=(), repr=False)
    image: bytes = field(default=b"", repr=False)  # a JPEG file, which the boxes lie on

    def __post_init__(self) -> None:
        if not isinstance(self.label, str) or not isinstance(self.text, str):
            raise BadInput("A page's label and text must be strings.")

    @property
    def is_sheet(self) -> bool:
        """A spreadsheet's sheet has a line for each row, from the first."""
        return re.search(r'(^|, )sheet ".*"$', self.label) is not None


def sheet_label(name: str) -> str:
    return f'sheet "{name}"'


@dataclass(frozen=True)
class Document:
    """The text of a file or a transcript, for use as a part of a message. `Documents.load` makes one."""

    name: str
    pages: tuple[Page, ...] = field(repr=False)
    notice: str = ""  # such as that a page could not be read
    mostly_text: bool = True  # False for a photograph, even one with a few words in it
    is_picture: bool = False  # the file is an image, so a model that sees could look at it instead

    def __post_init__(self) -> None:
        if not isinstance(self.name, str):
            raise BadInput("A document's name must be a string.")
        object.__setattr__(self, "pages", tuple(self.pages))

    @property
    def text(self) -> str:
        return "\n\n".join(page.text for page in self.pages if page.text)


@dataclass(frozen=True)
class Passage:
    """Text from one page of a document, as the file has it."""

    document: str  # its name
    label: str  # the page's, with a line's or a row's number where it has those
    text: str
    file: int = 0  # the document's position among all those in the conversation's messages
    page: int = 0  # in `Document.pages`
    start: int = 0  # in that page's text
    header: str = ""  # the row that names a table's columns, where the text lacks it


@dataclass(frozen=True)
class Point:
    """A sentence of a summary, and the passage of the file that is closest to it."""

    text: str  # as the answer has it
    passage: Passage


@dataclass(frozen=True)
class FileUse:
    """How much the model was given of one document."""

    document: str  # its name
    given: Given


@dataclass(frozen=True)
class Sources:
    """The evidence for an answer from documents.

    It comes before `Started`. It comes again before the last `Finished`, with `unsupported` and `points`.
    """

    passages: tuple[Passage, ...]  # what the model was given of the files' own text, in their order
    whole: bool  # nothing was left out, and each passage is a page
    notice: str = ""
    quote: Passage | None = None  # the sentence or row that best answers the question, if any does
    files: tuple[FileUse, ...] = ()  # one for each document in the messages, in order
    total_passages: int = 0  # in the files that were used, of which `passages` were given
    summary: bool = False  # the question was taken as a request for one
    unsupported: tuple[str, ...] | None = None  # the answer's figures and dates that are in nothing it was given
    points: tuple[Point, ...] = ()  # of a summary
