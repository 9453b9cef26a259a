"""Image files to the pixels that a viewer would show."""

import hashlib
import io
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import IO, get_args

import numpy as np
from cachetools import LRUCache
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError

from engines.media.small_text import has_small_text
from engines.types.errors import BadInput
from engines.types.limits import MEGABYTE, Limits
from engines.types.messages import Detail, Picture

# Named, because Pillow also opens formats that run other programs, such as EPS.
FORMATS = ("JPEG", "PNG", "WEBP", "HEIF", "AVIF", "GIF", "BMP", "TIFF")
MAX_EDGE = 2048  # pixels; no detail setting uses more

# One at a time, since a decoded image can take a gigabyte. Each turn of a conversation sends its images again.
_lock = threading.Lock()
_decoded: LRUCache[bytes, Picture] = LRUCache(100 * MEGABYTE, lambda picture: picture.pixels.nbytes)


def load_picture(source: bytes | str | Path, detail: Detail = "auto", limits: Limits | None = None) -> Picture:
    """Decode a file, or its bytes. `auto` becomes `high` for documents and screenshots, and `low` otherwise."""
    if detail not in get_args(Detail):
        raise BadInput(f"detail must be auto, low or high, not {str(detail)[:40]!r}.")
    try:
        with io.BytesIO(source) if isinstance(source, bytes) else Path(source).open("rb") as file:
            key = hashlib.file_digest(file, "sha256").digest()
            with _lock:
                if key not in _decoded:
                    image = _decode(file, limits or Limits())
                    _decoded[key] = Picture(np.asarray(image), "high" if has_small_text(image) else "low")
                picture = _decoded[key]
    except FileNotFoundError:
        raise BadInput("The image file is not there. Uploads are removed after a while; add it again.") from None
    return picture if detail == "auto" else Picture(picture.pixels, detail)


@cache
def _set_up_pillow() -> None:
    import pi_heif

    pi_heif.register_heif_opener()
    Image.init()
    Image.MAX_IMAGE_PIXELS = None  # `Limits.image_megapixels` takes its place


def _decode(file: IO[bytes], limits: Limits) -> Image.Image:
    _set_up_pillow()
    if not file.seek(0, io.SEEK_END):
        raise BadInput("The image file is empty.")
    try:
        opened = Image.open(file, formats=[name for name in FORMATS if name in Image.OPEN])
        limits.check("image_megapixels", opened.width * opened.height / 1e6, "The image has {} megapixels")
        scale = min(1, MAX_EDGE / max(opened.size))
        # JPEG can skip most of the work by decoding at a half, a quarter or an eighth of its size.
        opened.draft(None, (max(1, int(opened.width * scale)), max(1, int(opened.height * scale))))
        profile = opened.info.get("icc_profile")
        ImageOps.exif_transpose(opened, in_place=True)
        image = _eight_bits(opened)
        image.thumbnail((MAX_EDGE, MAX_EDGE), Image.Resampling.LANCZOS)
        return _to_srgb(_flatten(image), profile)
    except UnidentifiedImageError:
        raise BadInput("The file is not a JPEG, PNG, WebP, HEIC, AVIF, GIF, BMP or TIFF image.") from None
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError):  # each format's plug-in has its own
        raise BadInput("The image file is truncated or damaged.") from None


def _eight_bits(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        # Pillow's own conversion clips at 255, which turns a 16-bit picture white.
        values = np.nan_to_num(np.asarray(image, np.float32))
        whites = (65535,) if image.mode.startswith("I;16") else (1, 255, 65535)
        white = next((white for white in whites if values.max() <= white), values.max())
        return Image.fromarray((values * (255 / white)).clip(0, 255).round().astype(np.uint8))
    if image.has_transparency_data:
        return image.convert("RGBA")
    return image if image.mode in ("RGB", "L", "CMYK") else image.convert("RGB")


def _flatten(image: Image.Image) -> Image.Image:
    """On white, as a page would show it, unless the drawing itself is white and would vanish."""
    if image.mode != "RGBA":
        return image
    pixels = np.asarray(image)
    alpha = pixels[..., 3]
    vanishes = alpha.any() and pixels[alpha > 0][:, :3].min() > 225
    ground = Image.new("RGBA", image.size, "#333" if vanishes else "white")
    return Image.alpha_composite(ground, image).convert("RGB")


def _to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    if profile:
        with suppress(ImageCms.PyCMSError):  # viewers ignore a broken profile too
            srgb = ImageCms.createProfile("sRGB")
            return ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB") or image
    return image.convert("RGB")
