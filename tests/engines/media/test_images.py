import io
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from engines import BadInput, TooLarge
from engines.media.images import load_picture
from tests.support import EXAMPLES

CAT = Image.open(EXAMPLES / "cat.jpg")


def saved(image, kind="PNG", **options):
    image.save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


def distance(data, expected):
    return np.abs(load_picture(data).pixels - np.asarray(expected.convert("RGB"), float)).mean()


@pytest.mark.parametrize(
    ("mode", "kind"),
    [*(("RGB", kind) for kind in ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF")), ("CMYK", "JPEG"), ("P", "PNG")],
)
def test_formats_and_modes_show_the_same_picture(mode, kind):
    assert distance(saved(CAT.convert(mode, palette=Image.Palette.ADAPTIVE), kind), CAT) < 5


def test_heic():
    assert load_picture(Path(__file__).with_name("red.heic")).pixels[8, 8] == pytest.approx([255, 0, 0], abs=8)


def test_sixteen_bit_grey():
    grey = CAT.convert("L")
    assert distance(saved(Image.fromarray(np.asarray(grey).astype(np.uint16) * 257)), grey) < 1


def test_exif_rotation():
    exif = Image.Exif()
    exif[0x0112] = 6
    assert distance(saved(CAT.rotate(90, expand=True), "JPEG", exif=exif), CAT) < 5


def test_black_on_a_transparent_ground_stays_visible():
    drawing = Image.new("RGBA", (40, 40))
    drawing.paste((0, 0, 0, 255), (0, 0, 20, 40))
    assert load_picture(saved(drawing)).pixels[0, [0, 39], 0].tolist() == [0, 255]


def test_a_48_megapixel_photo_is_ordinary():
    picture = load_picture(saved(CAT.resize((8000, 6000), Image.Resampling.BILINEAR), "JPEG"))
    assert (picture.pixels.shape, picture.detail) == ((1536, 2048, 3), "low")


def test_too_many_pixels_are_refused_from_the_header_alone():
    data = saved(Image.new("L", (1, 1)))
    header = b"IHDR" + struct.pack(">II", 20_000, 20_000) + data[24:29]
    with pytest.raises(TooLarge, match=r"400.*image_megapixels"):
        load_picture(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])


@pytest.mark.parametrize(("name", "detail"), [("cat.jpg", "low"), ("rocket.jpg", "low"), ("receipt.png", "high")])
def test_auto_detail_spends_tiles_on_small_text(name, detail):
    assert load_picture(EXAMPLES / name).detail == detail


@pytest.mark.parametrize(
    ("data", "cause"), [(b"", "empty"), (b"hello", "not a JPEG"), (saved(CAT)[:5000], "trunc")], ids=range(3)
)
def test_bad_files_name_their_fault(data, cause):
    with pytest.raises(BadInput, match=cause):
        load_picture(data)
