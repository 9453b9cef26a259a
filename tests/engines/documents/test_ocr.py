"""Pictures of text, read by the real models."""

import io
import subprocess
import sys

import pypdfium2
import pytest
from PIL import Image

from tests.support import EXAMPLES
from tests.support.documents import pdf_of, printed, saved

ROWS = [("Green tea", "2.60"), ("Rye bread", "3.20"), ("Amount to pay", "5.80")]
TABLE = "\n".join(" ".join(row) for row in ROWS)


def table():
    return printed(
        {(x, 40 + 40 * y): cell for y, row in enumerate(ROWS) for x, cell in zip((30, 520), row, strict=True)}
    )


@pytest.mark.parametrize("angle", [0, 5, 90, 180, 270])
def test_rows_stay_together_however_the_page_lay(quartet, angle):
    scan = table().rotate(angle, Image.Resampling.BICUBIC, expand=True, fillcolor="white")
    document = quartet.documents.load(saved(scan))
    assert (document.text, document.mostly_text, document.notice) == (TABLE, True, "")
    [page] = document.pages
    first, second = page.boxes[:2]
    assert (first.text, second.text) == ROWS[0]
    assert 0 < first.left < first.right < 0.3 < 0.7 < second.left < second.right < 1
    preview = Image.open(io.BytesIO(page.image))
    assert preview.width > preview.height


def test_columns_of_prose_are_read_one_after_the_other(quartet):
    left = ["The ship left port at dawn", "and sailed north for a week", "until the ice closed around it."]
    right = ["The crew set out on foot", "and reached the coast in May", "with all of their dogs alive."]
    texts = {(x, 70 + 30 * y): line for x, column in ((20, left), (340, right)) for y, line in enumerate(column)}
    scan = printed({(200, 20): "A winter in the far north", **texts}, font_size=20)
    assert quartet.documents.load(saved(scan)).text.splitlines() == ["A winter in the far north", *left, *right]


def test_every_line_of_a_long_screenshot_is_read_once(quartet):
    lines = {(10, top): f"Code {10_000 + top}" for top in range(20, 4200, 110)}
    assert quartet.documents.load(saved(printed(lines, (240, 4200)))).text.splitlines() == list(lines.values())


def test_each_page_of_a_tiff_is_read(quartet):
    first, second = (printed({(9, 9): word}, (200, 60)) for word in ("Apple", "Cherry"))
    document = quartet.documents.load(saved(first, "TIFF", save_all=True, append_images=[second]))
    assert [(page.label, page.text) for page in document.pages] == [("page 1", "Apple"), ("page 2", "Cherry")]


def test_a_tiff_that_is_cut_short_gives_what_it_has_and_says_so(quartet):
    page = printed({(9, 9): "Apple"}, (200, 60))
    data = saved(page, "TIFF", save_all=True, append_images=[page])
    document = quartet.documents.load(data[: len(data) // 2])
    assert (document.text, document.notice) == ("Apple", "The file is damaged after page 1.")


def test_only_the_scanned_pages_of_a_pdf_go_to_ocr(quartet):
    pdf = pypdfium2.PdfDocument(pdf_of(["Typed"]))
    pdf.import_pages(pypdfium2.PdfDocument(saved(table(), "PDF")))
    buffer = io.BytesIO()
    pdf.save(buffer)
    typed, scanned = quartet.documents.load(buffer.getvalue()).pages
    assert (typed.text, typed.boxes) == ("Typed", ())
    assert (scanned.label, scanned.text, len(scanned.boxes)) == ("page 2", TABLE, 6)


@pytest.mark.parametrize("name", ["cat.jpg", "rocket.jpg"])
def test_a_photograph_is_not_a_picture_of_text(quartet, name):
    document = quartet.documents.load(EXAMPLES / name)
    assert (document.mostly_text, document.text) == (False, "")
    assert "No text was found" in document.notice


def test_nor_is_a_photograph_with_a_caption(quartet):
    photo = Image.open(EXAMPLES / "coffee.jpg").resize((300, 200))
    photo.paste(printed({(5, 5): "But first, a cup of coffee"}, (300, 40)))
    document = quartet.documents.load(saved(photo))
    assert (document.mostly_text, document.text) == (False, "But first, a cup of coffee")


def test_ocr_opens_no_connection_and_prints_nothing():
    program = """
import sys
from engines.worker.backends.documents.ocr import Ocr
from tests.support.documents import printed

def refuse(event, _):
    assert event not in ("socket.connect", "socket.getaddrinfo"), event

sys.addaudithook(refuse)
for texts in ({}, {(9, 9): "Hello"}):
    assert list(Ocr(1, lambda: 1).read(printed(texts, (99, 50))))
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (result.returncode, result.stdout + result.stderr) == (0, "")
