"""Telling a file's kind from its content, and handing it to the reader of that kind."""

import io
import re
import struct
import zipfile
import zlib

import anydoc

from engines.media.image_file import ImageFile, NotAnImage
from engines.media.text import decode_text
from engines.types.documents import Document, Page
from engines.types.errors import BadInput, QuartetError, TooLarge
from engines.types.limits import Limits
from engines.worker.backends.documents.mail import is_mail, read_mail, read_outlook
from engines.worker.backends.documents.ocr import Ocr
from engines.worker.backends.documents.office.opendocument import read_opendocument
from engines.worker.backends.documents.office.rtf import read_rtf
from engines.worker.backends.documents.office.sheets import read_workbook
from engines.worker.backends.documents.office.slides import read_slides
from engines.worker.backends.documents.office.word import read_word
from engines.worker.backends.documents.office.xls import read_xls
from engines.worker.backends.documents.package import TOO_INTRICATE, ZIP, Package
from engines.worker.backends.documents.pdf import is_pdf, read_pdf
from engines.worker.backends.documents.scans import read_images
from engines.worker.backends.documents.steps import Allowance, Steps
from engines.worker.backends.documents.web import is_html, read_epub, read_html

COMPOUND_FILE = b"\xd0\xcf\x11\xe0"  # the container of Office's old formats, and of any Office file with a password
MAX_DEPTH = 5  # of files inside files
# Control characters other than white space and a terminal's escape, and the mark of a byte that did not decode.
UNPRINTABLE = re.compile("[\x00-\x08\x0e-\x1a\x1c-\x1f\ufffd]")
MAX_UNPRINTABLE = 0.03  # as a share of the characters
UNKNOWN_KIND = "The file is not a PDF, an Office document, a web page, an e-mail, text or a picture, or it is damaged."
# What the parsers raise, and what their readers meet where a part that must be there is not.
PARSER_ERRORS = (anydoc.ConvertError, zipfile.BadZipFile, zlib.error, struct.error, SyntaxError, EOFError, OSError)
DAMAGE = (*PARSER_ERRORS, LookupError, ValueError, RuntimeError, OverflowError)
# How a damaged file is named, by the folder or the part that gives it away.
TELLTALES = {
    b"word/": "Word file",
    b"xl/": "spreadsheet",
    b"ppt/": "presentation",
    b"opendocument": "OpenDocument file",
}


class FileReader:
    """Reads one file. The files inside it, such as an e-mail's attachments, count against the same limits."""

    def __init__(self, ocr: Ocr, limits: Limits) -> None:
        self._ocr = ocr
        self._allowance = Allowance(limits)
        self._depth = 0
        self._inner_chars = 0

    def read(self, data: bytes) -> Steps[Document]:
        try:
            document = yield from self._read_by_kind(data)
        except QuartetError:
            raise
        except anydoc.EncryptedError:
            raise BadInput("The file is encrypted. Save a copy without its password or DRM, and use that.") from None
        except anydoc.ResourceLimitError:
            raise TooLarge(TOO_INTRICATE) from None
        except DAMAGE:
            kind = next((name for sign, name in TELLTALES.items() if data.startswith(ZIP) and sign in data), "file")
            raise BadInput(f"The {kind} is truncated or damaged.") from None
        self._allowance.limits.check("document_chars", len(document.text), "The document has {} characters")
        # A photograph without text is no error, since reading it is the way to find that out.
        if document.mostly_text and not document.text.strip():
            raise BadInput(f"The file holds no text. {document.notice}".strip())
        return document

    def _read_inner(self, data: bytes) -> Steps[Document]:
        if self._depth == MAX_DEPTH:
            raise BadInput("It lies too deep inside other files.")
        before = self._inner_chars
        self._depth += 1
        try:
            document = yield from self.read(data)
        finally:
            self._depth -= 1
        self._inner_chars = before + len(document.text)
        self._allowance.limits.check("document_chars", self._inner_chars, "The document has at least {} characters")
        return document

    def _read_by_kind(self, data: bytes) -> Steps[Document]:
        if data.startswith(ZIP):
            return (yield from self._read_package(data))
        if data.startswith(COMPOUND_FILE):
            return (yield from self._read_compound_file(data))
        if is_mail(data):
            return (yield from read_mail(data, self._read_inner))
        if is_pdf(data):
            return (yield from read_pdf(data, self._ocr, self._allowance, self._read_inner))
        if data.startswith(b"{\\rtf"):
            return (yield from read_rtf(data))
        if images := self._as_images(data):
            return (yield from read_images(images, self._ocr, self._allowance))
        text = _as_text(data)
        if is_html(text):
            return (yield from read_html(text))
        return Document("", (Page("", text),))

    def _read_package(self, data: bytes) -> Steps[Document]:
        package = Package(data, self._allowance)
        match kind := anydoc.format_from_bytes(data):
            case "docx":
                return (yield from read_word(package, self._read_inner))
            case "xlsx":
                return (yield from read_workbook(package, self._allowance))
            case "pptx":
                return (yield from read_slides(package, self._allowance))
            case "odt" | "ods" | "odp":
                return (yield from read_opendocument(package, kind, self._allowance))
            case "epub":
                return (yield from read_epub(package))
        if "encrypted-package" in package.names:  # as LibreOffice saves a file with a password
            raise anydoc.EncryptedError
        if any(name.endswith(".iwa") for name in package.names):
            raise BadInput("The file is from Pages, Numbers or Keynote. Export it as PDF, or in an Office format.")
        raise BadInput("The file is a ZIP archive. Unpack it, and add the documents in it.")

    def _read_compound_file(self, data: bytes) -> Steps[Document]:
        kind = anydoc.format_from_bytes(data)
        if kind == "xlsx":
            return (yield from read_xls(data, self._allowance))
        if kind is None and "__substg1.0_".encode("utf-16-le") in data:
            return (yield from read_outlook(data, self._read_inner))
        if "EncryptedPackage".encode("utf-16-le") in data:
            raise anydoc.EncryptedError
        # anydoc could read these, but it would run raised digits into their neighbours, and show hidden text.
        advice = f"(.{kind}). Save it as .{kind}x or PDF" if kind else "that cannot be read, or it is damaged"
        raise BadInput(f"The file is in an old Office format {advice}.")

    def _as_images(self, data: bytes) -> ImageFile | None:
        # Every image format has a zero in its header. A text that merely begins with "BM" or "GIF89a" has none.
        if b"\0" not in data[:1024]:
            return None
        try:
            return ImageFile(io.BytesIO(data), self._allowance.limits)
        except NotAnImage:
            return None


def _as_text(data: bytes) -> str:
    try:
        text = decode_text(data)
    except BadInput:
        raise BadInput(UNKNOWN_KIND) from None
    sample = text[:10_000]
    if len(UNPRINTABLE.findall(sample)) > max(1, MAX_UNPRINTABLE * len(sample)):
        raise BadInput(UNKNOWN_KIND)
    return text.replace("\0", "").rstrip()
