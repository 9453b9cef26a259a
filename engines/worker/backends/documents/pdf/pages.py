"""Reading a PDF: first the text of every page, and then the pictures on them."""

import logging
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from functools import partial

import pypdfium2 as pdfium
from PIL import Image
from pypdfium2 import raw

from engines.types.documents import Document, Page, TextBox
from engines.types.errors import BadInput
from engines.types.events import Progress
from engines.types.limits import MEGABYTE
from engines.worker.backends.documents.layout import TextRun, reading_order
from engines.worker.backends.documents.mail import Attachment, with_attachments
from engines.worker.backends.documents.notation import one_line
from engines.worker.backends.documents.ocr import Ocr
from engines.worker.backends.documents.omissions import Omission, noting, unmarked, with_notices
from engines.worker.backends.documents.pdf.contents import (
    Annotations,
    Graphics,
    drawn_boxes,
    fingerprint,
    form_data,
    graphics_of,
    is_ticked,
    take_annotations,
)
from engines.worker.backends.documents.pdf.glyphs import Box, Glyphs, in_view, words_in_view
from engines.worker.backends.documents.pdf.words import Hyphens, is_garbled, mended, needs_mending
from engines.worker.backends.documents.scans import ScanReader, Surroundings, preview
from engines.worker.backends.documents.steps import Allowance, ReadInner, Steps
from engines.worker.backends.documents.tables import as_text

MAX_STAMP_CHARS = 200  # a scan may carry this much real text, such as a page number or the scanner's name
MIN_OUTLINES = 200  # paths on a page with hardly any text, which may be letters that were turned into shapes
MIN_PICTURES = 0.01  # of the page. Less is an icon or a logo.
MIN_BACKGROUND = 0.12  # of a picture that lies under the page's own text, and so is only its background
MAX_RULES = 1000  # on a page, that are tried as lines through text
ENTRY_HEIGHT = 10  # points, of a line of a form's field
RENDER_PIXELS = 4_000_000  # an A4 page at 200 dpi
MAX_RENDER_EDGE = 30_000  # pixels


@dataclass
class _UnscannedPage:
    """A page before OCR. Its boxes are in the view in which most of its text is upright."""

    number: int
    angle: int = 0
    frame: Box = (0, 0, 1, 1)
    runs: list[TextRun] = field(default_factory=list)
    after: list[str] = field(default_factory=list)  # text in other directions, comments and marks
    unread: list[Box] = field(default_factory=list)  # where there may be print that the text does not hold

    def page(self, text: str) -> Page:
        return Page(f"page {self.number}", "\n".join(filter(None, [text, *self.after])))


def is_pdf(data: bytes) -> bool:
    """Viewers allow junk before the header. A text that only mentions the header has no trailer."""
    return data.startswith(b"%PDF-") or (b"%PDF-" in data[:1024] and b"%%EOF" in data[-1024:])


def read_pdf(data: bytes, ocr: Ocr, allowance: Allowance, read_inner: ReadInner) -> Steps[Document]:
    with closing(_open(data)) as pdf:
        allowance.take("document_pages", len(pdf), "The PDF has {} pages")
        pages = []
        pictured = []
        seen: set[int] = set()  # the fingerprints of pictures
        characters = 0
        for number in range(1, len(pdf) + 1):
            yield Progress(f"Reading page {number} of {len(pdf)}", (number - 1) / len(pdf))
            try:
                draft = _draft(pdf, number, seen, allowance)
            except pdfium.PdfiumError:
                draft = _UnscannedPage(number, after=[Omission.DAMAGED])
            pages.append(draft.page(as_text(draft.runs)))
            pictured += [draft] * bool(draft.unread)
            characters += len(pages[-1].text)
            allowance.limits.check("document_chars", characters, "The PDF has at least {} characters")
        yield from _read_pictures(pdf, pictured, pages, ocr, allowance)
        hyphens = Hyphens("\n\n".join(page.text for page in pages))
        document = with_notices([replace(page, text=hyphens.join(page.text)) for page in pages])
        if pdf.get_formtype() == raw.FORMTYPE_XFA_FULL:
            document = _with_form_data(document, pdf)
        return (yield from with_attachments(document, _attachments(pdf, allowance), read_inner))


def render_page(data: bytes, number: int, allowance: Allowance) -> Steps[Page]:
    """A page as a viewer draws it, upright, with its words in reading order."""
    yield Progress(f"Drawing page {number}")
    # Reading a page hides its annotations, so a second copy is drawn.
    with closing(_open(data)) as read, closing(_open(data)) as drawn:
        try:
            draft = _draft(read, number, set(), allowance)
            image = _render(drawn, draft, with_forms=True)
            with closing(drawn[number - 1]) as page, closing(page.get_textpage()) as text_page:
                words = list(words_in_view(text_page, draft.angle))
        except pdfium.PdfiumError:
            raise BadInput(f"The PDF has no page {number} that can be drawn.") from None
    runs = (run for block in reading_order(draft.runs) for row in block for run in row)
    boxes = tuple(_text_box(word, draft.frame) for run in runs for word in _words_of(run, words))
    return Page(f"page {number}", unmarked(as_text(draft.runs)), boxes, preview(image))


def _words_of(run: TextRun, words: list[TextRun]) -> list[TextRun]:
    """A run stays whole where it is read otherwise than it is drawn, as a field's value or a ligature is."""
    level = (word for word in words if run.top < word.middle < run.bottom)
    inside = [word for word in level if run.left < (word.left + word.right) / 2 < run.right]
    return inside if "".join(word.text for word in inside) == run.text.replace(" ", "") else [run]


def _text_box(run: TextRun, frame: Box) -> TextBox:
    left, top, right, bottom = frame
    across = [round((x - left) / (right - left), 5) for x in (run.left, run.right)]
    down = [round((y - top) / (bottom - top), 5) for y in (run.top, run.bottom)]
    return TextBox(unmarked(run.text), across[0], down[0], across[1], down[1])


def _open(data: bytes) -> pdfium.PdfDocument:
    try:
        pdf = pdfium.PdfDocument(data)
    except pdfium.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise BadInput("The PDF is encrypted. Save a copy without its password, and use that.") from None
        raise BadInput("The PDF is truncated or damaged.") from None
    logging.getLogger("pypdfium2").setLevel(logging.ERROR)  # it would advise another build for each XFA form
    pdf.init_forms()
    return pdf


def _draft(pdf: pdfium.PdfDocument, number: int, seen: set[int], allowance: Allowance) -> _UnscannedPage:
    page = pdf[number - 1]
    try:
        annotations = take_annotations(page, pdf.formenv)
        if annotations.has_stamps:
            raw.FPDFPage_Flatten(page, raw.FLAT_NORMALDISPLAY)
            page.close()
            page = pdf[number - 1]
        graphics = graphics_of(page)
        with closing(page.get_textpage()) as text_page:
            allowance.limits.check("document_chars", text_page.count_chars(), "The PDF has at least {} characters")
            glyphs = Glyphs(text_page)
            if strokes := graphics.strokes + annotations.strokes:
                glyphs.tick(partial(is_ticked, strokes=strokes))
            views = _unstruck_runs(glyphs, graphics, annotations)
        angle = page.get_rotation() if glyphs.angle is None else glyphs.angle
        draft = _UnscannedPage(number, angle, in_view(page.get_bbox(), angle), views.pop(angle, []))
        if angle == page.get_rotation() and needs_mending(draft.runs):
            draft.runs = mended(draft.runs, pdf, number - 1, draft.frame[:2])
        _find_unread(draft, graphics, seen)
    finally:
        page.close()
    entries = annotations.entries + drawn_boxes(graphics.squares, strokes)
    draft.runs += (run for box, text in entries for run in _entry_runs(in_view(box, angle), text))
    draft.after += [*map(as_text, views.values()), *annotations.comments, Omission.STRUCK * glyphs.has_struck_text]
    return draft


def _unstruck_runs(glyphs: Glyphs, graphics: Graphics, annotations: Annotations) -> dict[int, list[TextRun]]:
    for area in annotations.struck:
        glyphs.strike(area)
    if glyphs.angle == 0:
        glyphs.strike_along(graphics.rules[:MAX_RULES])
    return glyphs.runs()


def _entry_runs(box: Box, text: str) -> Iterator[TextRun]:
    """A field's value, as one line where the field begins, so that it stays with its label."""
    left, top, right, bottom = box
    if text := one_line(text):
        middle = top + ENTRY_HEIGHT if bottom - top > 3 * ENTRY_HEIGHT else (top + bottom) / 2
        right = min(right, left + len(text) * ENTRY_HEIGHT)
        yield TextRun(text, left, middle - ENTRY_HEIGHT / 2, right, middle + ENTRY_HEIGHT / 2)


def _find_unread(draft: _UnscannedPage, graphics: Graphics, seen: set[int]) -> None:
    """A page shows print that its text lacks in pictures, in outlines, and in fonts that name the wrong characters."""
    text = " ".join(run.text for run in draft.runs)
    if is_garbled(text):
        draft.runs = [run for run in draft.runs if Omission.SYMBOL not in run.text and not is_garbled(run.text)]
        draft.unread = [draft.frame]
    elif (graphics.paths and not text) or (graphics.paths >= MIN_OUTLINES and len(text) <= MAX_STAMP_CHARS):
        draft.unread = [draft.frame]
    elif not (graphics.has_invisible_text and len(text) > MAX_STAMP_CHARS):
        boxes = ((in_view(box, draft.angle), picture) for box, picture in graphics.pictures)
        pictures = [(box, fingerprint(picture)) for box, picture in boxes if not _is_background(box, draft.runs)]
        fresh = [box for box, key in pictures if key not in seen or not text]
        seen.update(key for _, key in pictures)
        if sum(map(_area, fresh)) >= (MIN_PICTURES * _area(draft.frame) if text else 0):
            draft.unread = fresh


def _is_background(box: Box, runs: list[TextRun]) -> bool:
    inside = (run for run in runs if box[0] <= run.left and run.right <= box[2] and box[1] < run.middle < box[3])
    return sum((run.right - run.left) * run.height for run in inside) >= MIN_BACKGROUND * _area(box)


def _area(box: Box) -> float:
    return (box[2] - box[0]) * (box[3] - box[1])


def _read_pictures(
    pdf: pdfium.PdfDocument, drafts: list[_UnscannedPage], pages: list[Page], ocr: Ocr, allowance: Allowance
) -> Steps[None]:
    """Where the limit does not reach to all, the pages with the least text of their own come first."""
    scanned = sum(not draft.runs for draft in drafts)
    room = allowance.left("ocr_pages")
    if scanned > max(room, len(pdf) / 2):
        allowance.take("ocr_pages", scanned, "The PDF has {} scanned pages")
    by_need = sorted(drafts, key=lambda draft: len(pages[draft.number - 1].text))
    for draft in by_need[room:]:
        pages[draft.number - 1] = draft.page(as_text(draft.runs) + Omission.PAST_LIMIT)
    reader = ScanReader(ocr, allowance, len(by_need[:room]))
    for draft in sorted(by_need[:room], key=lambda draft: draft.number):
        image = _render(pdf, draft)
        scan = yield from reader.read(image, "", Surroundings(draft.frame, draft.runs, draft.unread))
        pages[draft.number - 1] = replace(
            draft.page(scan.text), boxes=scan.boxes, image=scan.image if scan.boxes else b""
        )


def _render(pdf: pdfium.PdfDocument, draft: _UnscannedPage, *, with_forms: bool = False) -> Image.Image:
    with closing(pdf[draft.number - 1]) as page:
        short, long = sorted(page.get_size())  # points
        # A till roll or a saved web page keeps the width of an ordinary page.
        scale = min((RENDER_PIXELS / (short * min(long, 2 * short))) ** 0.5, MAX_RENDER_EDGE / long)
        rotation = (draft.angle - page.get_rotation()) % 360
        image: Image.Image = page.render(scale, rotation, may_draw_forms=with_forms).to_pil().convert("RGB")
        return image


def _with_form_data(document: Document, pdf: pdfium.PdfDocument) -> Document:
    """An XFA form's pages are drawn by Adobe's viewer. The file has only a placeholder, and the data as XML."""
    pages = (*document.pages, Page("form data", "\n".join(form_data(pdf))))
    advice = "The PDF is an XFA form, of which only the entries can be read. Print it to a new PDF to read the rest."
    return noting(replace(document, pages=pages), advice)


def _attachments(pdf: pdfium.PdfDocument, allowance: Allowance) -> Iterator[Attachment]:
    """A portfolio is a cover page with its documents attached."""
    for index in range(pdf.count_attachments()):
        attachment = pdf.get_attachment(index)
        data = b""
        with suppress(pdfium.PdfiumError):
            data = bytes(attachment.get_data())
        allowance.take("document_mb", len(data) / MEGABYTE, "The file unpacks to over {} MB")
        yield attachment.get_name(), data
