"""Image files to the pictures that a vision model is given."""

import io
import math
import threading
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path
from typing import IO, get_args

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from engines.media.image_file import ImageFile
from engines.types.errors import BadInput, TooLarge
from engines.types.limits import Limits
from engines.types.messages import Detail, Picture

MAX_EDGE = 2048  # pixels; no detail setting uses more
MAX_PAGES = 6  # on one sheet. With more, their print is too small to read.
LONG_SHAPE = 4  # height over width, past which a screenshot is cut into columns
USE_OCR = "Attach it as a document (in the API, a `file` part) to have its text read."
MISSING = "The image file is not there. Uploads are removed after a while; add it again."

ImageSource = bytes | str | Path  # a file, or its bytes

_lock = threading.Lock()  # one image at a time: each can take a gigabyte, and ImageFile sets switches of Pillow's


def load_picture(source: ImageSource, detail: Detail = "auto", limits: Limits | None = None) -> Picture:
    """Decode in this process. `auto` becomes `high` for documents and screenshots, and `low` otherwise.

    The pages of a TIFF, or the parts of a long screenshot, are laid side by side. Such a sheet is always `high`.
    """
    check_detail(detail)
    [picture] = decode_images([(source, detail)], limits or Limits())
    return picture


def check_detail(detail: object) -> None:
    if detail not in get_args(Detail):
        raise BadInput(f"detail must be auto, low or high, not {str(detail)[:40]!r}.")


def decode_images(images: Sequence[tuple[ImageSource, Detail]], limits: Limits) -> list[Picture]:
    """The images of one request. All their headers are judged before any is decoded."""
    with _lock, ExitStack() as opened:
        files = [ImageFile(opened.enter_context(_open(source)), limits) for source, _ in images]
        for file in files:
            if len(file) > MAX_PAGES:
                raise TooLarge(f"The TIFF file has {len(file):,} pages, and a picture can hold {MAX_PAGES}. {USE_OCR}")
        pixels = sum(file.measure(MAX_EDGE) for file in files)
        limits.check("image_megapixels", pixels / 1e6, "The images have {} megapixels together")
        return [_decode(file, detail) for file, (_, detail) in zip(files, images, strict=True)]


def _open(source: ImageSource) -> IO[bytes]:
    try:
        return io.BytesIO(source) if isinstance(source, bytes) else Path(source).open("rb")
    except FileNotFoundError:
        raise BadInput(MISSING) from None


def _decode(file: ImageFile, detail: Detail) -> Picture:
    pages = [file.page(index, MAX_EDGE) for index in range(len(file))]
    if len(pages) == 1 and _is_long_screenshot(pages[0]):
        pages = _columns(pages[0])
    is_sheet = len(pages) > 1
    image = _sheet(pages) if is_sheet else pages[0]
    image.thumbnail((MAX_EDGE, MAX_EDGE), Image.Resampling.LANCZOS)
    is_detailed = is_sheet or detail == "high" or (detail == "auto" and has_small_text(image))
    return Picture(np.asarray(image), "high" if is_detailed else "low")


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


# A page is searched at two sizes (pixels on the longer side), since print shows best at about 12 pixels high.
EDGES = (768, 1536)
CELL = 48  # pixels on a side: a few letters wide and a few lines high
MIN_CONTRAST = 50  # grey levels between paper and ink
MIN_CELLS = 6


def has_small_text(image: Image.Image) -> bool:
    grey = image.convert("L")
    for edge in EDGES:
        size = [max(CELL, round(side * edge / max(grey.size))) for side in grey.size]
        pixels = np.asarray(grey.resize((size[0], size[1]), Image.Resampling.BILINEAR), np.int16)
        if max(printed_cells(pixels), printed_cells(pixels.T)) >= MIN_CELLS:
            return True
    return False


def printed_cells(pixels: NDArray[np.int16]) -> int:
    """Count cells where rows crossed by many strokes lie beside rows of bare paper, with such a cell next door.

    Fur and grass have the strokes but no bare rows; a horizon has bare rows but no strokes.
    """
    rows, columns = (side // CELL for side in pixels.shape)
    cells = pixels[: rows * CELL, : columns * CELL].reshape(rows, CELL, columns, CELL).swapaxes(1, 2)
    paper = np.median(cells, axis=(2, 3), keepdims=True)
    distance = np.abs(cells - paper)  # [rows, columns, CELL, CELL]
    contrast = np.percentile(distance, 98, axis=(2, 3), keepdims=True)
    ink = distance > contrast / 2
    edges = (ink[..., 1:] != ink[..., :-1]).sum(axis=3)
    bare = (distance < contrast / 4).all(axis=3)
    printed = (contrast[..., 0, 0] > MIN_CONTRAST) & ((edges >= 8).sum(axis=2) >= 5) & (bare.sum(axis=2) >= 4)
    return int((printed[:, 1:] & printed[:, :-1]).sum())
