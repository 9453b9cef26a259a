"""Image files to the pictures that a vision model is given."""

import hashlib
import io
import math
import threading
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import get_args

import numpy as np
from cachetools import LRUCache
from PIL import Image

from engines.media.image_file import ImageFile
from engines.media.small_text import has_small_text
from engines.types.errors import BadInput, TooLarge
from engines.types.limits import MEGABYTE, Limits
from engines.types.messages import Detail, Picture

MAX_EDGE = 2048  # pixels; no detail setting uses more
MAX_PAGES = 6  # on one sheet. With more, their print is too small to read.
LONG_SHAPE = 4  # height over width, past which a screenshot is cut into columns
USE_OCR = "Attach it as a document (in the API, a `file` part) to have its text read."

# One at a time, since a decoded image can take a gigabyte. Each turn of a conversation sends its images again.
_lock = threading.Lock()
# The flag says that the picture is a sheet of pages or columns.
_decoded: LRUCache[bytes, tuple[Picture, bool]] = LRUCache(100 * MEGABYTE, lambda entry: entry[0].pixels.nbytes)


def load_picture(source: bytes | str | Path, detail: Detail = "auto", limits: Limits | None = None) -> Picture:
    """Decode a file, or its bytes. `auto` becomes `high` for documents and screenshots, and `low` otherwise.

    The pages of a TIFF, or the parts of a long screenshot, are laid side by side. Such a sheet is always `high`.
    """
    if detail not in get_args(Detail):
        raise BadInput(f"detail must be auto, low or high, not {str(detail)[:40]!r}.")
    try:
        with io.BytesIO(source) if isinstance(source, bytes) else Path(source).open("rb") as file:
            key = hashlib.file_digest(file, "sha256").digest()
            with _lock:
                if key not in _decoded:
                    _decoded[key] = _decode(ImageFile(file, limits or Limits()))
                picture, is_sheet = _decoded[key]
    except FileNotFoundError:
        raise BadInput("The image file is not there. Uploads are removed after a while; add it again.") from None
    return picture if detail == "auto" or is_sheet else Picture(picture.pixels, detail)


def _decode(file: ImageFile) -> tuple[Picture, bool]:
    if len(file) > MAX_PAGES:
        raise TooLarge(f"The TIFF file has {len(file):,} pages, and a picture can hold {MAX_PAGES}. {USE_OCR}")
    pages = [file.page(index, MAX_EDGE) for index in range(len(file))]
    if len(pages) == 1 and _is_long_screenshot(pages[0]):
        pages = _columns(pages[0])
    is_sheet = len(pages) > 1
    image = _sheet(pages) if is_sheet else pages[0]
    image.thumbnail((MAX_EDGE, MAX_EDGE), Image.Resampling.LANCZOS)
    return Picture(np.asarray(image), "high" if is_sheet or has_small_text(image) else "low"), is_sheet


def _is_long_screenshot(image: Image.Image) -> bool:
    """Whether shrinking it to one picture would blur its print."""
    width, height = image.size
    if height <= max(MAX_EDGE, LONG_SHAPE * width):
        return False
    samples = np.linspace(0, height - 2 * width, 4, dtype=int).tolist()
    return any(has_small_text(image.crop((0, top, width, top + 2 * width))) for top in samples)


def _columns(image: Image.Image) -> list[Image.Image]:
    """Cut a long picture between its lines of print, into parts that make about a square side by side."""
    count = round(math.sqrt(image.height / image.width))
    if count > MAX_PAGES:
        raise TooLarge(f"The screenshot is too long for the vision model to read its print. {USE_OCR}")
    reach = image.width // 10  # pixels that a cut may move
    cuts = [_barest_row(image, image.height * number // count, reach) for number in range(1, count)]
    return [image.crop((0, top, image.width, bottom)) for top, bottom in pairwise([0, *cuts, image.height])]


def _barest_row(image: Image.Image, near: int, reach: int) -> int:
    band = np.asarray(image.crop((0, near - reach, image.width, near + reach + 1)).convert("L"))
    return near - reach + int(band.std(axis=1).argmin())


def _sheet(pages: Sequence[Image.Image]) -> Image.Image:
    """The pages in rows, in the grid that shrinks them least."""
    width = max(page.width for page in pages)
    height = max(page.height for page in pages)

    def size(columns: int) -> tuple[int, int]:
        return columns * width, math.ceil(len(pages) / columns) * height

    columns = min(range(1, len(pages) + 1), key=lambda columns: max(size(columns)))
    scale = min(1, MAX_EDGE / max(size(columns)))
    sheet_width, sheet_height = (math.ceil(side * scale) for side in size(columns))
    sheet = Image.new("RGB", (sheet_width, sheet_height), "white")
    for index, page in enumerate(pages):
        row, column = divmod(index, columns)
        small = page.resize((math.ceil(page.width * scale), math.ceil(page.height * scale)), Image.Resampling.LANCZOS)
        sheet.paste(small, (round(column * width * scale), round(row * height * scale)))
    return sheet
