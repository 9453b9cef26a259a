"""PDF files: the text of each page, and OCR for the pages that are pictures."""

import re
from contextlib import closing, suppress

import pypdfium2 as pdfium
from PIL import Image
from pypdfium2 import raw

from engines.types.documents import Document, Page
from engines.types.errors import BadInput
from engines.types.events import Progress
from engines.types.limits import Limits
from engines.worker.backends.documents.ocr import Ocr
from engines.worker.backends.documents.plain import is_garbled
from engines.worker.backends.documents.scans import ScanReader, page_list
from engines.worker.backends.documents.steps import Steps

MAX_STAMP_CHARS = 200  # a scan may carry this much real text, such as a page number or the scanner's name
MIN_SCAN_AREA = 0.25  # of the page, covered by pictures
RENDER_PIXELS = 4_000_000  # an A4 page at 200 dpi
MAX_RENDER_EDGE = 30_000  # pixels
BROKEN_WORD = re.compile("(?<=\\w)[\x02\ufffe]")  # PDFium's mark for a hyphen at the end of a line
LIGATURES = str.maketrans({"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl"})


def is_pdf(data: bytes) -> bool:
    """Viewers allow junk before the header. A text that only mentions the header has no trailer."""
    return data.startswith(b"%PDF-") or (b"%PDF-" in data[:1024] and b"%%EOF" in data[-1024:])


def read_pdf(data: bytes, ocr: Ocr, limits: Limits) -> Steps[Document]:
    with closing(_open(data)) as pdf:
        limits.check("document_pages", len(pdf), "The PDF has {} pages")
        pages: list[Page] = []
        scanned = []  # page numbers, as in `damaged`
        damaged = []
        characters = 0
        for number in range(1, len(pdf) + 1):
            yield Progress(f"Reading page {number} of {len(pdf)}", (number - 1) / len(pdf))
            text = ""
            try:
                with closing(_page(pdf, number)) as page:
                    text = _text(page)
                    if _is_scan(page, text):
                        scanned.append(number)
            except pdfium.PdfiumError:
                damaged.append(number)
            pages.append(Page(f"page {number}", text))
            characters += len(text)
            limits.check("document_chars", characters, "The PDF has at least {} characters")

        notices = [f"Damaged, and left out: {page_list(damaged)}."] if damaged else []
        if len(scanned) > len(pdf) / 2:
            limits.check("ocr_pages", len(scanned), "The PDF has {} scanned pages")
        if beyond := scanned[limits.ocr_pages :]:
            notices.append(f"Pictures past the limit (ocr_pages) were not read: {page_list(beyond)}.")
        scanned = scanned[: limits.ocr_pages]
        reader = ScanReader(ocr, limits, len(scanned))
        for number in scanned:
            label = pages[number - 1].label
            scan = yield from reader.read(_render(pdf, number), label)
            if scan.text or is_garbled(pages[number - 1].text):
                pages[number - 1] = scan
        return Document("", tuple(pages), " ".join([*notices, *reader.notices()]))


def _open(data: bytes) -> pdfium.PdfDocument:
    try:
        pdf = pdfium.PdfDocument(data)
    except pdfium.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise BadInput("The PDF is encrypted. Save a copy without its password, and use that.") from None
        raise BadInput("The PDF is truncated or damaged.") from None
    pdf.init_forms()
    return pdf


def _page(pdf: pdfium.PdfDocument, number: int) -> pdfium.PdfPage:
    """What was typed into a form is not a part of the page's text until the page is flattened."""
    if pdf.formenv:
        with suppress(pdfium.PdfiumError), closing(pdf[number - 1]) as page:
            page.flatten()
    return pdf[number - 1]


def _text(page: pdfium.PdfPage) -> str:
    with closing(page.get_textpage()) as text_page:
        text = BROKEN_WORD.sub("", text_page.get_text_range()).translate(LIGATURES)
    return "\n".join(line.rstrip() for line in text.splitlines()).strip()


def _is_scan(page: pdfium.PdfPage, text: str) -> bool:
    """Whether the page shows print that its text does not hold: a picture, outlines, or a font with no Unicode."""
    if is_garbled(text):
        return True
    if not text:
        return next(page.get_objects(), None) is not None
    if len(text) > MAX_STAMP_CHARS:
        return False
    bounds = (image.get_bounds() for image in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))
    covered = sum((right - left) * (top - bottom) for left, bottom, right, top in bounds)
    return bool(covered >= MIN_SCAN_AREA * page.get_width() * page.get_height())


def _render(pdf: pdfium.PdfDocument, number: int) -> Image.Image:
    with closing(pdf[number - 1]) as page:
        short, long = sorted(page.get_size())  # points
        # A till roll or a saved web page keeps the width of an ordinary page.
        scale = min((RENDER_PIXELS / (short * min(long, 2 * short))) ** 0.5, MAX_RENDER_EDGE / long)
        image: Image.Image = page.render(scale).to_pil().convert("RGB")
        return image
