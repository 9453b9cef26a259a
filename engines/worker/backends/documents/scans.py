"""Pictures of text as the pages of a document."""

import io
import math
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from PIL import Image

from engines.media.image_file import ImageFile
from engines.types.documents import NO_TEXT, Document, Page, TextBox
from engines.types.events import Progress
from engines.worker.backends.documents.layout import TextRun, reading_order
from engines.worker.backends.documents.ocr import Line, Ocr, Quad, Scan
from engines.worker.backends.documents.omissions import noting, with_notices
from engines.worker.backends.documents.steps import Allowance, Steps
from engines.worker.backends.documents.tables import as_lines

Edges = tuple[float, float, float, float]  # left, top, right and bottom

EDGE = 4096  # pixels on the longer side of an ordinary page, as it is read
MIN_PAGE_LENGTH = 1500  # pixels. A long picture counts as a page for each stretch of twice its width, or of this.
PREVIEW_SIZE = (1200, 30_000)  # pixels at most
# A picture is one of text if it has many long lines, or a few that fill a good share of a plain ground.
MANY_CHARS = 150
FEW_CHARS = 20
MIN_TEXT_AREA = 0.05
MIN_GROUND_AREA = 0.6
EMPTY_GROUND_AREA = 0.98
CAPTION_LINES = 3  # at most
CAPTION_BAND = 0.2  # of the height, at the top and at the bottom
GROUND_LEVELS = 20  # of grey, either side of the median


@dataclass(frozen=True)
class Surroundings:
    """What is known already of a PDF's page that is given to OCR, in the page's own units."""

    frame: Edges  # of the whole picture
    runs: Sequence[TextRun]  # its own text, which OCR neither repeats nor replaces
    unread: Sequence[Edges]  # where to look

    def wants(self, quad: Quad, image: Image.Image) -> bool:
        corners = quad / self.scale(image) + self.frame[:2]
        (left, top), (right, bottom), (x, y) = corners.min(axis=0), corners.max(axis=0), corners.mean(axis=0)
        level = (run for run in self.runs if top < run.middle < bottom)
        known = sum(max(0, min(right, run.right) - max(left, run.left)) for run in level)
        return known < (right - left) / 2 and any(box[0] < x < box[2] and box[1] < y < box[3] for box in self.unread)

    def scale(self, image: Image.Image) -> float:
        """Pixels to a unit."""
        return image.width / (self.frame[2] - self.frame[0])


class ScanReader:
    """Reads the scanned pages of one file. Their text has the marks of what could not be read."""

    def __init__(self, ocr: Ocr, allowance: Allowance, total: int) -> None:
        allowance.take("ocr_pages", total, "The file has {} scanned pages")
        self._ocr = ocr
        self._allowance = allowance
        self._total = total
        self._done = 0

    def read(self, image: Image.Image, label: str, known: Surroundings | None = None) -> Steps[Page]:
        short, long = sorted(image.size)
        further_pages = max(0, math.ceil(long / max(2 * short, MIN_PAGE_LENGTH)) - 1)
        self._allowance.take("ocr_pages", further_pages, "The pictures are as long as {} pages")
        with closing(self._ocr.read(image, partial(known.wants, image=image) if known else None)) as steps:
            while True:
                try:
                    yield self._overall(next(steps))
                except StopIteration as end:
                    scan: Scan = end.value
                    break
        self._done += 1
        known = known or Surroundings((0, 0, *image.size), (), ())
        found = _level(scan, known.scale(image), known.frame[:2])
        if scan.is_turned:  # against the page's own text
            blocks = reading_order(list(found)) + reading_order(known.runs)
        else:
            blocks = reading_order([*found, *known.runs])
        text = "\n".join(line for block in blocks for line in as_lines(block))
        boxes = tuple(_box(found[run], scan.image) for block in blocks for row in block for run in row if run in found)
        return Page(label, text + "".join(scan.omissions), boxes, preview(scan.image))

    def _overall(self, progress: Progress) -> Progress:
        if self._total == 1:
            return progress
        fraction = (self._done + (progress.fraction or 0)) / self._total
        return Progress(f"Reading scanned page {self._done + 1} of {self._total}", fraction)


def read_images(file: ImageFile, ocr: Ocr, allowance: Allowance) -> Steps[Document]:
    """A picture without text is no error, since reading it is the way to find that out."""
    reader = ScanReader(ocr, allowance, len(file))
    scans = []
    for index in range(len(file)):
        scans.append((yield from reader.read(file.page(index, EDGE), f"page {index + 1}" if len(file) > 1 else "")))
    document = with_notices(scans)
    pages = document.pages
    if not document.text and not document.notice:
        document = noting(document, NO_TEXT)
    if file.ends_early:
        document = noting(document, f"The file is damaged after page {len(file)}.")
    mostly_text = any(map(_is_mostly_text, pages)) or (len(pages) > 1 and all(page.text for page in pages))
    return replace(document, mostly_text=mostly_text, is_picture=True)


def _level(scan: Scan, scale: float, corner: Sequence[float]) -> dict[TextRun, Line]:
    """The lines as runs, once the picture's slant is taken out."""
    # Summing the top edges weighs each by its length, and long lines show the slant best.
    across, down = sum((line.quad[1] - line.quad[0] for line in scan.lines), np.zeros(2))
    slant = math.atan2(down, across)
    rotation = np.array([[math.cos(slant), -math.sin(slant)], [math.sin(slant), math.cos(slant)]])
    centre = np.divide(scan.image.size, 2)
    runs = {}
    for line in scan.lines:
        x, y = (((line.quad - centre) @ rotation + centre) / scale + corner).T
        half = math.dist(line.quad[0], line.quad[3]) / scale / 2
        runs[TextRun(line.text, float(x.min()), float(y.mean() - half), float(x.max()), float(y.mean() + half))] = line
    return runs


def _is_mostly_text(page: Page) -> bool:
    is_brief = page.text.count("\n") < CAPTION_LINES
    if len(page.text) >= MANY_CHARS and not is_brief:
        return True
    area = sum((box.right - box.left) * (box.bottom - box.top) for box in page.boxes)
    if len(page.text) < FEW_CHARS or (area < MIN_TEXT_AREA and len(page.text) < MANY_CHARS):
        return False
    # A night sky is a plain ground too, so a credit at the edge needs a picture with nothing else in it.
    is_at_edge = all(box.bottom <= CAPTION_BAND or box.top >= 1 - CAPTION_BAND for box in page.boxes)
    return _plain_share(page) >= (EMPTY_GROUND_AREA - area if is_brief and is_at_edge else MIN_GROUND_AREA)


def _plain_share(page: Page) -> float:
    """How much of a picture has one tone, as paper or a screen has."""
    grey = np.asarray(Image.open(io.BytesIO(page.image)).convert("L"), np.int16)
    return float((np.abs(grey - np.median(grey)) <= GROUND_LEVELS).mean())


def _box(line: Line, image: Image.Image) -> TextBox:
    corners = (line.quad / image.size).clip(0, 1).round(5)
    left, top = corners.min(axis=0).tolist()
    right, bottom = corners.max(axis=0).tolist()
    return TextBox(line.text, left=left, top=top, right=right, bottom=bottom, confidence=round(line.confidence, 3))


def preview(image: Image.Image) -> bytes:
    """The JPEG file that a visitor is shown."""
    small = image.copy()
    small.thumbnail(PREVIEW_SIZE)
    buffer = io.BytesIO()
    small.save(buffer, "JPEG", quality=70)
    return buffer.getvalue()
