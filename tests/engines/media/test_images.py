import io
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

from engines import BadInput, Limits, TooLarge
from engines.media import shrinking
from engines.media.image_file import ImageFile
from engines.media.images import decode_images, load_picture
from tests.support import EXAMPLES
from tests.support.documents import printed, saved

CAT = Image.open(EXAMPLES / "cat.jpg")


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


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_rotation(kind, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    small = CAT.resize((64, 48))
    upright = ImageOps.exif_transpose(Image.open(io.BytesIO(saved(small, exif=exif))))
    assert distance(saved(small, kind, exif=exif), upright) < 6


def sideways_with_tag(tag, kind, count, value):
    entries = struct.pack("<HHII", 274, 3, 1, 6) + struct.pack("<HHII", tag, kind, count, 38)
    block = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + entries + bytes(4) + value
    return saved(CAT.rotate(90, expand=True), "JPEG", exif=block)


def png_with(name, content, checksum=None, at=33):
    checksum = zlib.crc32(name + content) if checksum is None else checksum
    data = saved(CAT, compress_level=1)
    return data[:at] + struct.pack(">I", len(content)) + name + content + struct.pack(">I", checksum) + data[at:]


FLAWED = {
    "resolution as text": lambda: sideways_with_tag(282, 2, 8, b"72 dpi \0"),
    "software as a fraction": lambda: sideways_with_tag(305, 5, 1, struct.pack("<II", 1, 1)),
    "resolution of -1/0": lambda: sideways_with_tag(282, 10, 1, struct.pack("<ii", -1, 0)),
    "PNG with junk for EXIF": lambda: saved(CAT, exif=b"Exif\0\0written by a careless tool"),
    "WebP with junk for EXIF": lambda: saved(CAT, "WEBP", exif=b"written by a careless tool"),
    "junk for a profile": lambda: saved(CAT, "JPEG", icc_profile=b"junk"),
    "no end marker": lambda: saved(CAT, "JPEG")[:-2],
    "no end chunk": lambda: saved(CAT)[:-12],
    "wrong checksum": lambda: png_with(b"tEXt", b"Title\0Cat", checksum=1),
    "huge comment": lambda: png_with(b"zTXt", b"Note\0\0" + zlib.compress(bytes(3_000_000))),
    "huge comment at the end": lambda: png_with(b"zTXt", b"Note\0\0" + zlib.compress(bytes(3_000_000)), at=-12),
    "short resolution chunk": lambda: png_with(b"pHYs", b"1"),
}


@pytest.mark.parametrize("flaw", FLAWED)
def test_a_flaw_that_viewers_forgive_is_forgiven(flaw):
    assert distance(FLAWED[flaw](), CAT) < 5


def tiff_of(colours):
    first, *rest = (Image.new("RGB", (60, 80), colour) for colour in colours)
    return saved(first, "TIFF", save_all=True, append_images=rest)


def test_the_pages_of_a_tiff_lie_side_by_side():
    picture = load_picture(tiff_of(["red", "lime"]), "low")
    assert picture.pixels[40, [30, 90]].tolist() == [[255, 0, 0], [0, 255, 0]]
    assert picture.detail == "high"
    with pytest.raises(TooLarge, match="7 pages"):
        load_picture(tiff_of(["red"] * 7))


def screenshot(height):
    return saved(
        printed({(9, top): "Parcels leave our depot every day." for top in range(0, height, 40)}, (500, height))
    )


def test_a_long_screenshot_is_cut_into_columns_and_not_shrunk():
    assert load_picture(screenshot(4500)).pixels.shape[1] == 1500
    with pytest.raises(TooLarge, match="as a document"):
        load_picture(screenshot(25_000))


def test_a_long_photograph_is_only_shrunk():
    assert load_picture(saved(CAT.resize((500, 4096)), "JPEG")).pixels.shape == (2048, 250, 3)


def test_black_on_a_transparent_ground_stays_visible():
    drawing = Image.new("RGBA", (40, 40))
    drawing.paste((0, 0, 0, 255), (0, 0, 20, 40))
    assert load_picture(saved(drawing)).pixels[0, [0, 39], 0].tolist() == [0, 255]


def test_a_48_megapixel_photo_is_ordinary():
    picture = load_picture(saved(CAT.resize((8000, 6000), Image.Resampling.BILINEAR), "JPEG"))
    assert (picture.pixels.shape, picture.detail) == ((1536, 2048, 3), "low")


def header_only(mode, size):
    """A PNG file that claims this size, and has the data of one pixel."""
    data = saved(Image.new(mode, (1, 1)))
    header = b"IHDR" + struct.pack(">II", *size) + data[24:29]
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ([header_only("L", (20_000, 20_000))], "400.*image_megapixels"),
        ([header_only("L", (10_000, 10_000))] * 3, "300.* together.*image_megapixels"),
        ([header_only("RGB", (16_000, 15_500))], "decoding_mb"),
        ([header_only("L", (1, 200_000_000))], "decoding_mb"),
    ],
)
def test_too_many_pixels_are_refused_from_the_headers_alone(files, cause):
    with pytest.raises(TooLarge, match=cause):
        decode_images([(file, "auto") for file in files], Limits())


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "I;16", "P"])
def test_200_megapixels_are_within_the_limits(mode):
    assert ImageFile(io.BytesIO(header_only(mode, (16_330, 12_247))), Limits()).measure(2048) > 199e6


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "I;16", "P"])
def test_a_picture_that_is_shrunk_in_bands_looks_the_same(mode, monkeypatch):
    monkeypatch.setattr(shrinking, "BAND_PIXELS", 5000)
    grey = CAT.convert("L").resize((600, 400))
    image = Image.fromarray(np.asarray(grey).astype(np.uint16) * 257) if mode == "I;16" else grey.convert(mode)
    page = ImageFile(io.BytesIO(saved(image)), Limits()).page(0, 60)
    expected = grey.resize((60, 40), Image.Resampling.LANCZOS)
    assert np.abs(np.asarray(page.convert("L"), float) - np.asarray(expected)).mean() < 1.5


@pytest.mark.parametrize(("name", "detail"), [("cat.jpg", "low"), ("rocket.jpg", "low"), ("receipt.png", "high")])
def test_auto_detail_spends_tiles_on_small_text(name, detail):
    assert load_picture(EXAMPLES / name).detail == detail


@pytest.mark.parametrize("detail", ["low", "high"])
def test_print_is_not_searched_for_when_the_detail_is_given(monkeypatch, detail):
    monkeypatch.delattr("engines.media.images.has_small_text")
    assert load_picture(EXAMPLES / "receipt.png", detail).detail == detail


@pytest.mark.parametrize(
    ("data", "cause"),
    [(b"", "empty"), (b"hello", "not a JPEG"), (saved(CAT)[:5000], "trunc"), (saved(CAT, "JPEG")[:5000], "trunc")],
    ids=range(4),
)
def test_bad_files_name_their_fault(data, cause):
    with pytest.raises(BadInput, match=cause):
        load_picture(data)
