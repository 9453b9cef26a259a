"""Pictures of text, read by the real models."""

import io
import json
import shutil
import subprocess
import sys
import unicodedata
from contextlib import closing

import onnxruntime
import pypdfium2
import pytest
from PIL import Image, ImageDraw, ImageFont

from engines import Quartet, Settings, Unavailable
from engines.worker.backends.documents.ocr import RECOGNISER, bundled
from engines.worker.backends.documents.recogniser import PrintRecogniser
from tests.support import EXAMPLES
from tests.support.documents import pdf_of, printed, saved

ROWS = [("Green tea", "2.60"), ("Rye bread", "3.20"), ("Amount to pay", "5.80")]
TABLE = "\n".join(" ".join(row) for row in ROWS)


def table():
    return printed(
        {(x, 40 + 40 * y): cell for y, row in enumerate(ROWS) for x, cell in zip((30, 520), row, strict=True)}
    )


@pytest.mark.parametrize("angle", [0, 5, 90, 180, 270])
def test_rows_stay_together_however_the_page_lay(documents, angle):
    scan = table().rotate(angle, Image.Resampling.BICUBIC, expand=True, fillcolor="white")
    document = documents.load(saved(scan))
    assert (document.text, document.mostly_text, document.notice) == (TABLE, True, "")
    [page] = document.pages
    first, second = page.boxes[:2]
    assert (first.text, second.text) == ROWS[0]
    assert 0 < first.left < first.right < 0.3 < 0.7 < second.left < second.right < 1
    preview = Image.open(io.BytesIO(page.image))
    assert preview.width > preview.height


def test_columns_of_prose_are_read_one_after_the_other(documents):
    left = ["The ship left port at dawn", "and sailed north for a week", "until the ice closed around it."]
    right = ["The crew set out on foot", "and reached the coast in May", "with all of their dogs alive."]
    texts = {(x, 70 + 30 * y): line for x, column in ((20, left), (340, right)) for y, line in enumerate(column)}
    scan = printed({(200, 20): "A winter in the far north", **texts}, font_size=20)
    assert documents.load(saved(scan)).text.splitlines() == ["A winter in the far north", *left, *right]


def test_every_line_of_a_long_screenshot_is_read_once(documents):
    lines = {(10, top): f"Code {10_000 + top}" for top in range(20, 4200, 110)}
    assert documents.load(saved(printed(lines, (240, 4200)))).text.splitlines() == list(lines.values())


def test_each_page_of_a_tiff_is_read(documents):
    first, second = (printed({(9, 9): word}, (200, 60)) for word in ("Apple", "Cherry"))
    document = documents.load(saved(first, "TIFF", save_all=True, append_images=[second]))
    assert [(page.label, page.text) for page in document.pages] == [("page 1", "Apple"), ("page 2", "Cherry")]


def test_a_tiff_that_is_cut_short_gives_what_it_has_and_says_so(documents):
    page = printed({(9, 9): "Apple"}, (200, 60))
    data = saved(page, "TIFF", save_all=True, append_images=[page])
    document = documents.load(data[: len(data) // 2])
    assert (document.text, document.notice) == ("Apple", "The file is damaged after page 1.")


def test_only_the_scanned_pages_of_a_pdf_go_to_ocr(documents):
    pdf = pypdfium2.PdfDocument(pdf_of(["Typed"]))
    pdf.import_pages(pypdfium2.PdfDocument(saved(table(), "PDF")))
    buffer = io.BytesIO()
    pdf.save(buffer)
    typed, scanned = documents.load(buffer.getvalue()).pages
    assert (typed.text, typed.boxes) == ("Typed", ())
    assert (scanned.label, scanned.text, len(scanned.boxes)) == ("page 2", TABLE, 6)


@pytest.mark.parametrize("name", ["cat.jpg", "rocket.jpg"])
def test_a_photograph_is_not_a_picture_of_text(documents, name):
    document = documents.load(EXAMPLES / name)
    assert (document.mostly_text, document.text) == (False, "")
    assert "No text was found" in document.notice


def test_a_row_of_things_is_not_print_in_another_script(documents):
    photo = Image.new("RGB", (400, 300), "dimgrey")
    for left in range(20, 380, 75):
        ImageDraw.Draw(photo).ellipse((left, 110, left + 60, 170), "silver")
    assert documents.load(saved(photo)).notice == "No text was found in the picture."


def test_a_photograph_with_a_caption_is_not_a_picture_of_text(documents):
    photo = Image.open(EXAMPLES / "coffee.jpg").resize((300, 200))
    photo.paste(printed({(5, 5): "But first, a cup of coffee"}, (300, 40)))
    document = documents.load(saved(photo))
    assert (document.mostly_text, document.text) == (False, "But first, a cup of coffee")


@pytest.mark.parametrize(("ground", "is_print"), [("coffee.jpg", False), ("rocket.jpg", False), (None, True)])
def test_two_long_lines_are_a_credit_only_on_a_photograph(documents, ground, is_print):
    picture = Image.open(EXAMPLES / ground).resize((1100, 640)) if ground else Image.new("RGB", (1100, 640), "white")
    line = "Photograph by the museum's own staff, lent by its trustees, with all rights reserved"
    picture.paste(printed({(5, 5): line, (5, 40): line}, (1100, 80)), (0, 560))
    document = documents.load(saved(picture))
    assert len(document.text) > 150
    assert (document.mostly_text, document.is_picture) == (is_print, True)


def test_a_scanned_table_keeps_its_blank_cells(documents):
    rows = [("Day", "Paid out", "Paid in"), ("Monday", "12.40", ""), ("Friday", "", "85.00")]
    scan = printed({(30 + 200 * x, 40 + 45 * y): cell for y, row in enumerate(rows) for x, cell in enumerate(row)})
    assert documents.load(saved(scan)).text == "Day | Paid out | Paid in\nMonday | 12.40 |\nFriday | | 85.00"


def test_a_wide_gap_in_a_line_is_a_space():
    line = printed({(4, 4): "02.03.20", (175, 4): "15:59"}, (250, 36))
    assert PrintRecogniser(bundled(RECOGNISER)).read(line).text == "02.03.20 15:59"


@pytest.mark.parametrize(
    "lines",
    [
        ["Вода 420 руб.", "Свет 1310 руб.", "Всего к оплате 1730 руб."],
        ["КАССА НОМЕР 4", "САХАР 62.00", "МОЛОКО 80.00"],
        ["Το μουσείο ανοίγει στις εννέα", "Η είσοδος κοστίζει 12 ευρώ"],
        ["Thư viện mở cửa lúc tám giờ sáng", "Phí gửi xe là năm nghìn đồng"],
    ],
    ids=["Russian", "Russian capitals", "Greek", "Vietnamese"],
)
def test_a_script_that_the_recogniser_lacks_gives_a_notice_and_no_garbage(documents, lines):
    document = documents.load(in_any_script(lines))
    assert document.text == ""
    assert "`ocr` setting" in document.notice


def test_other_latin_alphabets_and_units_are_read(documents):
    lines = ["Opłata za książkę wynosi 5 zł", "Take 50 μg on Monday"]
    document = documents.load(in_any_script(lines))
    assert (unicodedata.normalize("NFKC", document.text).splitlines(), document.notice) == (lines, "")


def in_any_script(lines):
    font = ImageFont.truetype("DejaVuSans.ttf", 34)
    image = Image.new("RGB", (700, 200), "white")
    for number, line in enumerate(lines):
        ImageDraw.Draw(image).text((30, 15 + 60 * number), line, "black", font)
    return saved(image)


def test_the_setting_names_another_recogniser(tmp_path):
    """The bundled model, laid out as PaddlePaddle's repositories are, with an alphabet that has Hebrew for a to c."""
    shutil.copy(bundled(RECOGNISER), tmp_path / "inference.onnx")
    letters = onnxruntime.InferenceSession(bundled(RECOGNISER)).get_modelmeta().custom_metadata_map["character"]
    alphabet = letters.translate(str.maketrans("abc", "אבג")).splitlines()
    config = tmp_path / "inference.yml"
    config.write_text(json.dumps({"PostProcess": {"character_dict": alphabet}}, ensure_ascii=False))
    with closing(Quartet(Settings(chat=(), vision=None, speech=None, ocr=str(tmp_path)))) as quartet:
        assert quartet.documents.load(saved(printed({(9, 9): "abc 250 cab"}, (200, 50)))).text == "באג 250 גבא"
    config.write_text("PostProcess: {character_dict: [a, b]}")
    with pytest.raises(Unavailable, match=r"needs its own inference\.yml"):
        PrintRecogniser(tmp_path / "inference.onnx", config)


def test_no_reader_opens_a_connection_starts_a_program_or_prints():
    program = """
import sys
import docx
import rapidocr  # whose libraries ask the system about itself as they load
from engines import Limits
from engines.worker.backends.documents.formats import FileReader
from engines.worker.backends.documents.ocr import Ocr
from tests.support.documents import office_file, pdf_of, printed, saved

def refuse(event, _):
    assert event not in ("socket.connect", "socket.getaddrinfo", "subprocess.Popen", "os.system", "os.exec"), event

sys.addaudithook(refuse)
word = docx.Document()
word.add_paragraph("Hello")
page = b"<html><link rel=stylesheet href=a.css><img src=a.png><iframe src=b.html></iframe>Hello"
ocr = Ocr(1, lambda: 1)
for data in (saved(printed({(9, 9): "Hello"}, (99, 50))), office_file(word), page, pdf_of(["Hel\\x01lo"])):
    assert list(FileReader(ocr, Limits()).read(data))
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (result.returncode, result.stdout + result.stderr) == (0, "")
