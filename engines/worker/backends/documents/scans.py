"""Pictures of text as the pages of a document."""

import io
import math
from collections.abc import Sequence
from contextlib import closing

import numpy as np
from PIL import Image

from engines.media.image_file import ImageFile
from engines.types.documents import Document, Page, TextBox
from engines.types.events import Progress
from engines.types.limits import Limits
from engines.worker.backends.documents.layout import reading_order
from engines.worker.backends.documents.ocr import Line, Ocr
from engines.worker.backends.documents.steps import Steps

EDGE = 4096  # pixels on the longer side of an ordinary page, as it is read
MIN_PAGE_LENGTH = 1500  # pixels. A long picture counts as a page for each stretch of twice its width, or of this.
PREVIEW_SIZE = (1200, 30_000)  # pixels at most
MAX_LISTED_PAGES = 10
# A picture is one of text if it has many characters, or a few that fill a good share of a plain ground.
MANY_CHARS = 150
FEW_CHARS = 20
MIN_TEXT_AREA = 0.05
MIN_GROUND_AREA = 0.6
GROUND_LEVELS = 20  # of grey, either side of the median


class ScanReader:
    """Reads the scanned pages of one file, and keeps count of what could not be read."""

    def __init__(self, ocr: Ocr, limits: Limits, total: int) -> None:
        self._ocr = ocr
        self._limits = limits
        self._total = total
        self._done = 0
        self._cost = total  # in pages
        self._illegible = 0

    def read(self, image: Image.Image, label: str) -> Steps[Page]:
        short, long = sorted(image.size)
        self._cost += max(0, math.ceil(long / max(2 * short, MIN_PAGE_LENGTH)) - 1)
        self._limits.check("ocr_pages", self._cost, "The pictures are as long as {} pages")
        with closing(self._ocr.read(image)) as steps:
            while True:
                try:
                    yield self._overall(next(steps))
                except StopIteration as end:
                    scan = end.value
                    break
        self._done += 1
        self._illegible += scan.illegible
        rows = reading_order(scan.lines)
        text = "\n".join(" ".join(line.text for line in row) for row in rows)
        boxes = tuple(_box(line, scan.image) for row in rows for line in row)
        return Page(label, text, boxes, _preview(scan.image))

    def notices(self) -> list[str]:
        if not self._illegible:
            return []
        return [f"Lines that could not be read, being unclear or in a script that OCR lacks: {self._illegible:,}."]

    def _overall(self, progress: Progress) -> Progress:
        if self._total == 1:
            return progress
        fraction = (self._done + (progress.fraction or 0)) / self._total
        return Progress(f"Reading scanned page {self._done + 1} of {self._total}", fraction)


def read_images(file: ImageFile, ocr: Ocr, limits: Limits) -> Steps[Document]:
    """A picture without text is no error, since reading it is the way to find that out."""
    limits.check("ocr_pages", len(file), "The file has {} scanned pages")
    reader = ScanReader(ocr, limits, len(file))
    pages = []
    for index in range(len(file)):
        label = f"page {index + 1}" if len(file) > 1 else ""
        page = yield from reader.read(file.page(index, EDGE), label)
        pages.append(page)
    notices = reader.notices()
    if file.ends_early:
        notices.append(f"The file is damaged after page {len(file)}.")
    if not any(page.text for page in pages):
        notices.insert(0, "No text was found in the picture.")
    mostly_text = any(map(_is_mostly_text, pages)) or (len(pages) > 1 and all(page.text for page in pages))
    return Document("", tuple(pages), " ".join(notices), mostly_text)


def page_list(numbers: Sequence[int]) -> str:
    listed = ", ".join(map(str, numbers[:MAX_LISTED_PAGES]))
    if len(numbers) > MAX_LISTED_PAGES:
        listed += f" and {len(numbers) - MAX_LISTED_PAGES:,} more"
    return f"page {listed}" if len(numbers) == 1 else f"pages {listed}"


def _is_mostly_text(page: Page) -> bool:
    if len(page.text) >= MANY_CHARS:
        return True
    area = sum((box.right - box.left) * (box.bottom - box.top) for box in page.boxes)
    return len(page.text) >= FEW_CHARS and area >= MIN_TEXT_AREA and _is_on_plain_ground(page)


def _is_on_plain_ground(page: Page) -> bool:
    """Paper or a screen, and not a photograph with a caption over it."""
    grey = np.asarray(Image.open(io.BytesIO(page.image)).convert("L"), np.int16)
    return bool((np.abs(grey - np.median(grey)) <= GROUND_LEVELS).mean() >= MIN_GROUND_AREA)


def _box(line: Line, image: Image.Image) -> TextBox:
    corners = (line.quad / image.size).clip(0, 1).round(5)
    left, top = corners.min(axis=0).tolist()
    right, bottom = corners.max(axis=0).tolist()
    return TextBox(line.text, left=left, top=top, right=right, bottom=bottom, confidence=round(line.confidence, 3))


def _preview(image: Image.Image) -> bytes:
    small = image.copy()
    small.thumbnail(PREVIEW_SIZE)
    buffer = io.BytesIO()
    small.save(buffer, "JPEG", quality=70)
    return buffer.getvalue()
