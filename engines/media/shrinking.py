"""Bringing a large image down to eight bits and to size, with no second copy of it in memory."""

import math
from collections.abc import Iterator

import numpy as np
from PIL import Image

BAND_PIXELS = 1_000_000  # converted at a time
ROW_BYTES = 8  # Pillow keeps a pointer to each row
# Bytes for each pixel that a format's decoder holds beside the image itself.
DECODER_BYTES = {"WEBP": 12, "AVIF": 6, "HEIF": 5}
REDUCED_PIXELS = 6_000_000  # after averaging, where the final size allows
FINAL_COPIES = 3  # of the result, as it is turned and laid on its ground


def shrink_scale(size: tuple[int, int], edge: int) -> float:
    """Down to `edge` pixels on the longer side, or half of that on the shorter."""
    return min(1, max(edge / max(size), edge / 2 / min(size)))


def bytes_needed(image: Image.Image, edge: int, stored_pixels: int) -> int:
    """The most memory that loading and shrinking will take, from the header. A JPEG may store more than it gives."""
    pixels = image.width * image.height
    pixel_bytes = 1 if image.mode in ("1", "L", "P") else 2 if image.mode.startswith("I;16") else 4
    loaded = pixels * pixel_bytes + image.height * ROW_BYTES
    decoder = pixels * DECODER_BYTES.get(image.format or "", 0)
    if image.format in ("JPEG", "MPO") and image.info.get("progressive"):
        decoder = _coefficient_bytes(image, stored_pixels)
    if image.format == "TIFF":
        decoder = loaded  # it may be one strip, or be turned as it is loaded
    return loaded + max(decoder, _shrinking_bytes(image, edge))


def shrunk(image: Image.Image, edge: int) -> Image.Image:
    """In one of the modes L, RGB, RGBA and CMYK."""
    longer = round(max(image.size) * shrink_scale(image.size, edge))
    factor = _reduction(image.size, edge)
    if factor > 1 or _working_mode(image) != image.mode:
        image = _reduced(image, factor)
    image.thumbnail((longer, longer), Image.Resampling.LANCZOS)
    return image


def _shrinking_bytes(image: Image.Image, edge: int) -> int:
    def copy_bytes(across: float, down: float) -> int:
        return round(image.height * down * (image.width * across * 4 + ROW_BYTES))

    scale = shrink_scale(image.size, edge)
    step = 1 / _reduction(image.size, edge)
    mode = _working_mode(image)
    # The reduced image, if one is made; and RGBA is multiplied by its alpha in another copy.
    copies = (step < 1 or mode != image.mode) + (mode == "RGBA")
    resampling = copies * copy_bytes(step, step) + copy_bytes(scale, step) + copy_bytes(scale, scale)
    return max(resampling, FINAL_COPIES * copy_bytes(scale, scale))


def _coefficient_bytes(image: Image.Image, stored_pixels: int) -> int:
    """A progressive JPEG is held whole, at two bytes a sample, until its last scan."""
    samples = [across * down for _, across, down, _ in getattr(image, "layer", ())]  # of each channel, in one block
    return 2 * stored_pixels * sum(samples) // max([1, *samples])


def _reduction(size: tuple[int, int], edge: int) -> int:
    """The side of the squares that are averaged first. Lanczos is left a factor of two, unless that is too large."""
    most = 1 / shrink_scale(size, edge)
    to_fit = math.ceil(math.sqrt(math.prod(size) / REDUCED_PIXELS))
    return max(1, int(most / 2), min(int(most), to_fit))


def _is_deep(image: Image.Image) -> bool:
    return image.mode.startswith(("I", "F"))


def _working_mode(image: Image.Image) -> str:
    if _is_deep(image):
        return "L"
    if image.has_transparency_data:
        return "RGBA"
    return image.mode if image.mode in ("L", "CMYK") else "RGB"


def _reduced(image: Image.Image, factor: int) -> Image.Image:
    mode = _working_mode(image)
    white = _white(image) if _is_deep(image) else None
    reduced = Image.new(mode, (math.ceil(image.width / factor), math.ceil(image.height / factor)))
    for top, band in _bands(image, factor):
        converted = _grey(band, white) if white else band.convert(mode)
        reduced.paste(converted.reduce(factor), (0, top // factor))
    return reduced


def _bands(image: Image.Image, factor: int) -> Iterator[tuple[int, Image.Image]]:
    """Each with its first row, which is a multiple of `factor`."""
    rows = factor * max(1, BAND_PIXELS // (image.width * factor))
    for top in range(0, image.height, rows):
        yield top, image.crop((0, top, image.width, min(top + rows, image.height)))


def _white(image: Image.Image) -> float:
    """The value that stands for white, which only a 16-bit file states."""
    if image.mode.startswith("I;16"):
        return 65535
    brightest = max(float(np.nan_to_num(np.asarray(band)).max()) for _, band in _bands(image, 1))
    return next((white for white in (1, 255, 65535) if brightest <= white), brightest)


def _grey(band: Image.Image, white: float) -> Image.Image:
    """Pillow's own conversion clips at 255, which turns a 16-bit picture white."""
    values = np.nan_to_num(np.asarray(band, np.float32))
    return Image.fromarray((values.clip(0, white) * (255 / white)).round().astype(np.uint8))
