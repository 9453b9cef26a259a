"""A document as text, and the passages of it that a model is given."""

import re
from dataclasses import dataclass, field

from engines.types.errors import BadInput

NO_TEXT = "No text was found in the picture."  # the notice of a photograph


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

    def __post_init__(self) -> None:
        if not isinstance(self.name, str):
            raise BadInput("A document's name must be a string.")
        object.__setattr__(self, "pages", tuple(self.pages))

    @property
    def text(self) -> str:
        return "\n\n".join(page.text for page in self.pages if page.text)


@dataclass(frozen=True)
class Passage:
    """Text from one page of a document."""

    document: str  # its name
    label: str  # the page's
    text: str


@dataclass(frozen=True)
class Sources:
    """The event that says what the model is given of a conversation's documents. It comes before `Started`."""

    passages: tuple[Passage, ...]  # in the documents' own order
    whole: bool  # nothing was left out, and each passage is a page
    notice: str = ""
