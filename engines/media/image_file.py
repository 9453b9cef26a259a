"""The pages of an image file, as a viewer would show them."""

import io
import math
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import IO

import numpy as np
from PIL import ExifTags, Image, ImageCms, UnidentifiedImageError
from PIL import ImageFile as PillowFile

from engines.media.shrinking import bytes_needed, shrink_scale, shrunk
from engines.types.errors import BadInput
from engines.types.limits import MEGABYTE, Limits

# Named, because Pillow also opens formats that run other programs, such as EPS.
FORMATS = ("JPEG", "PNG", "WEBP", "HEIF", "AVIF", "GIF", "BMP", "TIFF")
# Each format's plug-in has errors of its own.
DAMAGE = (OSError, ValueError, SyntaxError, EOFError, RuntimeError, TypeError, LookupError, struct.error)
DAMAGED = "The image file is truncated or damaged."
FILLERS = (0, 128)  # what decoders leave where the data ran out: black, or a JPEG's grey
# By EXIF orientation.
UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class NotAnImage(BadInput):
    """The file is in none of the image formats."""


class ImageFile:
    """An image file whose header has been read. Only a TIFF has several pages: an animation is its first frame."""

    def __init__(self, file: IO[bytes], limits: Limits) -> None:
        _set_up_pillow()
        self._file = file
        self._limits = limits
        self.ends_early = False  # a TIFF points to a further page that is not there
        if not file.seek(0, io.SEEK_END):
            raise BadInput("The image file is empty.")
        try:
            self._frames = self._find_pages()
        except UnidentifiedImageError:
            raise NotAnImage("The file is not a JPEG, PNG, WebP, HEIC, AVIF, GIF, BMP or TIFF image.") from None
        except DAMAGE:
            raise BadInput(DAMAGED) from None

    def __len__(self) -> int:
        return len(self._frames)

    def measure(self, edge: int) -> int:
        """The pixels that decoding every page will make, from the headers. A page past a limit is refused."""
        try:
            return sum(math.prod(self._open_page(frame, edge).size) for frame in self._frames)
        except DAMAGE:
            raise BadInput(DAMAGED) from None

    def page(self, index: int, edge: int) -> Image.Image:
        """A page in sRGB, shrunk until its longer side is `edge` pixels, or its shorter side half of that."""
        try:
            opened = self._load(self._frames[index], edge)
            image = shrunk(opened, edge)
            turn = _turn_upright(opened)
            if turn is not None:
                image = image.transpose(turn)
            return _to_srgb(_flatten(image), opened.info.get("icc_profile"))
        except DAMAGE:
            raise BadInput(DAMAGED) from None

    def _find_pages(self) -> list[int]:
        image = self._open()
        if image.format != "TIFF":
            return [image.tell()]
        frames = []
        for frame in range(self._limits.document_pages + 1):
            try:
                image.seek(frame)
            except EOFError:
                break
            except DAMAGE:
                self.ends_early = True
                break
            is_thumbnail = image.getexif().get(ExifTags.Base.NewSubfileType, 0) & 1
            if not is_thumbnail:
                frames.append(frame)
        self._limits.check("document_pages", len(frames), "The TIFF file has at least {} pages")
        return frames or [0]

    def _open(self) -> Image.Image:
        with _forgiving():
            return Image.open(self._file, formats=[name for name in FORMATS if name in Image.OPEN])

    def _load(self, frame: int, edge: int) -> Image.Image:
        """Viewers forgive a missing end marker or a wrong checksum. Missing pixels are not forgiven here."""
        image = self._open_page(frame, edge)
        with suppress(*DAMAGE):
            image.load()
            return image
        image = self._open_page(frame, edge)  # which frees the first attempt's pixels
        with _forgiving():
            image.load()
        corner = np.asarray(image.crop((image.width - 1, image.height - 1, *image.size)))
        if any((corner == filler).all() for filler in FILLERS):
            raise BadInput(DAMAGED)
        return image

    def _open_page(self, frame: int, edge: int) -> Image.Image:
        image = self._open()
        with _forgiving():
            image.seek(frame)
        stored_pixels = image.width * image.height
        self._limits.check("image_megapixels", stored_pixels / 1e6, "The image has {} megapixels")
        # JPEG can skip most of the work by decoding at a half, a quarter or an eighth of its size.
        scale = shrink_scale(image.size, edge)
        image.draft(None, (max(1, int(image.width * scale)), max(1, int(image.height * scale))))
        megabytes = bytes_needed(image, edge, stored_pixels) // MEGABYTE
        self._limits.check("decoding_mb", megabytes, "Decoding the image would take {} MB")
        return image


@cache
def _set_up_pillow() -> None:
    import pi_heif

    pi_heif.register_heif_opener()
    Image.init()
    Image.MAX_IMAGE_PIXELS = None  # `Limits.image_megapixels` takes its place


@contextmanager
def _forgiving() -> Iterator[None]:
    """Pillow's one switch for bad checksums, oversized metadata and early ends. It holds for the whole process."""
    before = PillowFile.LOAD_TRUNCATED_IMAGES
    PillowFile.LOAD_TRUNCATED_IMAGES = True
    try:
        yield
    finally:
        PillowFile.LOAD_TRUNCATED_IMAGES = before


def _turn_upright(image: Image.Image) -> Image.Transpose | None:
    """Pillow's `exif_transpose` also writes the EXIF block back, and fails on any odd tag in it."""
    with suppress(*DAMAGE):
        return UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    return None


def _flatten(image: Image.Image) -> Image.Image:
    """On white, as a page would show it, unless the drawing itself is white and would vanish."""
    if image.mode != "RGBA":
        return image
    pixels = np.asarray(image)
    alpha = pixels[..., 3]
    vanishes = alpha.any() and pixels[..., :3].min(where=alpha[..., None] > 0, initial=255) > 225
    ground = Image.new("RGBA", image.size, "#333" if vanishes else "white")
    return Image.alpha_composite(ground, image).convert("RGB")


def _to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    if profile:
        with suppress(ImageCms.PyCMSError, TypeError):  # viewers ignore a broken profile too
            srgb = ImageCms.createProfile("sRGB")
            return ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB") or image
    return image.convert("RGB")
