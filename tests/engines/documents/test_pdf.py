"""PDF files read as they look, however they were drawn."""

import io
from contextlib import closing

import numpy as np
import pypdfium2
import pytest
from PIL import Image

from engines import BadInput, Limits, Page, Quartet, Settings
from tests.support.documents import drawn_pdf, pages_of, pdf_of, pdf_stream, printed

LEFT = ["The ferry to the island leaves the", "north pier at seven every morning and", "takes forty minutes to cross."]
RIGHT = [
    "Bicycles are carried free of charge on",
    "the lower deck but must be tied to the",
    "rail before the ramp is up.",
]
COLUMNS = [(x, 700 - 12 * y, line) for x, lines in ((50, LEFT), (320, RIGHT)) for y, line in enumerate(lines)]
STATEMENT = [("Day", "Paid out", "Paid in"), ("Monday", "12.40", ""), ("Friday", "", "85.00")]
CELLS = [(50 + 90 * x, 700 - 14 * y, cell) for y, row in enumerate(STATEMENT) for x, cell in enumerate(row) if cell]
TABLE = ["Day | Paid out | Paid in", "Monday | 12.40 |", "Friday | | 85.00"]


def placed(texts):
    return " ".join(f"BT /F1 10 Tf {x} {y} Td ({text}) Tj ET" for x, y, text in texts)


def mapped(content, meanings):
    """A page whose font gives each code the meaning that is named, in hexadecimal UTF-16."""
    entries = " ".join(f"1 beginbfchar <{code:02X}> <{meaning}> endbfchar" for code, meaning in meanings.items())
    table = pdf_stream(f"begincmap 1 begincodespacerange <00> <FF> endcodespacerange {entries} endcmap")
    return drawn_pdf([content], font="/ToUnicode 6 0 R", extra=[table])


LAYOUTS = {
    "columns": (COLUMNS, LEFT + RIGHT),
    "columns drawn across": (sorted(COLUMNS, key=lambda text: -text[1]), LEFT + RIGHT),
    "a running head over columns": ([*COLUMNS, (50, 780, "Ferries"), (500, 780, "12")], ["Ferries 12", *LEFT, *RIGHT]),
    "values printed over a template": (
        [(50, 700, "Deposit: __________"), (50, 686, "Rent: __________"), (100, 687, "750"), (100, 701, "1500")],
        ["Deposit: 1500", "Rent: 750"],
    ),
    "blank cells": (CELLS, TABLE),
    "a table drawn down its columns": (sorted(CELLS), TABLE),
    "figures to the right of their heading": (
        [(x + 55 * text[0].isdigit(), y, text) for x, y, text in CELLS],
        TABLE,
    ),
    "cells of several lines": (
        [
            *[(50, 700, "Item"), (90, 700, "Maker"), (130, 700, "Price")],
            *[(50, 684, "Green"), (50, 672, "Tea"), (90, 684, "Hill"), (90, 672, "Farm"), (130, 678, "2.60")],
        ],
        ["Item | Maker | Price", "Green Tea | Hill Farm | 2.60"],
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("turn", ["", "0 1 -1 0 800 0 cm"], ids=["upright", "sideways"])
def test_reading_order(documents, layout, turn):
    texts, lines = LAYOUTS[layout]
    document = documents.load(drawn_pdf([f"{turn} {placed(texts)}"]))
    assert (document.text.splitlines(), document.notice) == (lines, "")


@pytest.mark.parametrize(
    ("operators", "shown"),
    [
        ("(10) Tj /F1 7 Tf 4 Ts (6) Tj /F1 10 Tf 0 Ts ( of CO) Tj /F1 7 Tf -2 Ts (2) Tj", "10⁶ of CO₂"),
        ("/F1 7 Tf 4 Ts (1) Tj /F1 10 Tf 0 Ts (250 days) Tj", "¹250 days"),
        (r"[(caf) -111 (\302) 444 (e in Z) -111 (\310) 444 (urich)] TJ", "café in Zürich"),
    ],
)
def test_raised_digits_and_loose_accents(documents, operators, shown):
    assert documents.load(drawn_pdf([f"BT /F1 10 Tf 50 700 Td {operators} ET"], font="")).text == shown


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("A well-\nknown inn", "A well-known inn"),
        ("They re-\nsign, as all re-sign", "They re-sign, as all re-sign"),
        ("A har-\nbour is a harbour", "A harbour is a harbour"),
        ("For 2030-\n2031", "For 2030-\n2031"),
    ],
)
def test_a_real_hyphen_at_the_end_of_a_line_stays(documents, text, shown):
    assert documents.load(pdf_of([text])).text == shown


OWN = {code: f"{code:04X}" for code in range(32, 127)}
SENTENCE = "The spare key is in the green cabinet"


@pytest.mark.parametrize(
    ("text", "meanings", "shown"),
    [
        (r"The \256nal report on the harbour", OWN | {0o256: "FB01"}, "The final report on the harbour"),
        (r"The \256nal report on the harbour", OWN | {0o256: "0000"}, "The final report on the harbour"),
        (SENTENCE, {code: f"{code - 29:04X}" for code in OWN}, SENTENCE),
        (SENTENCE, {code: f"{code + 0xF000:04X}" for code in OWN}, SENTENCE),
        (SENTENCE, {code: f"{code + 0x100 * (code > 32):04X}" for code in OWN}, SENTENCE),
        ("ABC", {65: "0645", 66: "06440627", 67: "0633"}, "سلام"),
        ("AB 250 CA", OWN | {65: "05D0", 66: "05D1", 67: "05D2"}, "אג 250 בא"),
    ],
    ids=["ligature", "unnamed ligature", "glyph numbers", "private use", "other letters", "Arabic", "Hebrew"],
)
def test_fonts_that_name_their_characters_badly(documents, text, meanings, shown):
    assert documents.load(mapped(placed([(50, 700, text)]), meanings)).text == shown


def annotation(kind, x, y, entries, width=60):
    return f"<< /Type /Annot /Subtype /{kind} /F 4 /Rect [{x} {y - 3} {x + width} {y + 11}] {entries} >>"


def test_a_form_keeps_its_labels_and_ticks(documents):
    labels = [(50, 700, "Children:"), (50, 680, "Dogs:"), (50, 660, "Shift:"), (70, 640, "Tent"), (70, 620, "Cabin")]
    box = "/FT /Btn /AP << /N << /Yes 5 0 R >> >>"
    fields = [
        annotation("Widget", 110, 700, "/FT /Tx /T (a)"),
        annotation("Widget", 110, 680, "/FT /Tx /T (b) /V (3)"),
        annotation("Widget", 110, 660, "/FT /Ch /Ff 131072 /T (c) /V (2) /Opt [[(1) (Early)] [(2) (Late)]]"),
        annotation("Widget", 50, 640, f"{box} /T (d) /V /Off /AS /Off", 12),
        annotation("Widget", 50, 620, f"{box} /T (e) /V /Yes /AS /Yes", 12),
    ]
    links = " ".join(f"{number} 0 R" for number in range(6, 6 + len(fields)))
    entries = {"catalog": f"/AcroForm << /Fields [{links}] >>", "page_entries": f"/Annots [{links}]"}
    form = drawn_pdf([placed(labels)], extra=fields, **entries)
    assert documents.load(form).text.splitlines() == ["Children:", "Dogs: 3", "Shift: Late", "☐ Tent", "☒ Cabin"]


def test_notes_are_read_and_struck_text_is_not(documents):
    texts = [(50, 700, "Days:"), (90, 700, "30"), (50, 680, "Pets:"), (90, 680, "no"), (110, 680, "yes")]
    notes = [
        annotation("FreeText", 110, 700, "/Contents (60)"),
        annotation("StrikeOut", 89, 680, "", 14),
        annotation("Text", 300, 700, "/Contents (Agreed) /T (Tenant)"),
    ]
    lines = "0.5 w 90 703 m 101 703 l S 110 678 m 126 678 l S"  # through the 30, and under the yes
    document = documents.load(drawn_pdf([f"{placed(texts)} {lines}"], page_entries=f"/Annots [{' '.join(notes)}]"))
    assert document.text.splitlines() == ["Days: 60", "Pets: yes", "[Comment by Tenant: Agreed]"]
    assert document.notice == "Struck-out text was left out: page 1."


def test_a_placeholder_page_does_not_hide_what_the_file_holds(documents):
    data = pdf_stream("<xdp><datasets><data><claim><amount>4817</amount></claim></data></datasets></xdp>")
    xfa = pdf_of(["Please wait"], catalog="/NeedsRendering true /AcroForm << /Fields [] /XFA 6 0 R >>", extra=[data])
    form = documents.load(xfa)
    assert (pages_of(form)[-1], "XFA" in form.notice) == (("form data", "amount: 4817"), True)
    portfolio = pypdfium2.PdfDocument(pdf_of(["Cover"]))
    portfolio.new_attachment("claim.pdf").set_data(pdf_of(["Pay 4817"]))
    assert pages_of(documents.load(written(portfolio))) == [("page 1", "Cover"), ("claim.pdf, page 1", "Pay 4817")]


def written(pdf):
    pdf.save(buffer := io.BytesIO())
    return buffer.getvalue()


def with_pictures(data, words):
    """Each page gets a picture of one of the texts, between the heights 400 and 600."""
    pdf = pypdfium2.PdfDocument(data)
    for page, text in zip(pdf, words, strict=True):
        picture = pypdfium2.PdfImage.new(pdf)
        picture.set_bitmap(pypdfium2.PdfBitmap.from_pil(printed({(20, 60): text}, (800, 400), 32)))
        picture.set_matrix(pypdfium2.PdfMatrix().scale(400, 200).translate(40, 400))
        page.insert_obj(picture)
        page.gen_content()
    return written(pdf)


def test_a_picture_of_text_is_read_beside_the_pages_own_text(documents):
    """The own text is Cyrillic, which OCR would spoil, and a line of it lies on the picture."""
    footer = [(50, 300 - 12 * line, "1234567890 " * 8) for line in range(3)]
    page = mapped(placed([(50, 700, "AB"), (50, 450, "BAB ABBA"), *footer]), OWN | {65: "0416", 66: "0424"})
    document = documents.load(with_pictures(page, ["The rent is 940 euros"]))
    assert document.text.splitlines()[:3] == ["ЖФ", "The rent is 940 euros", "ФЖФ ЖФФЖ"]
    assert ([box.text for box in document.pages[0].boxes], document.notice) == (["The rent is 940 euros"], "")


def test_a_repeated_picture_is_read_once_and_those_past_the_limit_are_named():
    data = with_pictures(pdf_of(["A", "Second", "Third"]), ["Letterhead", "Letterhead", "Plan"])
    with closing(Quartet(Settings(chat=(), vision=None, speech=None, limits=Limits(ocr_pages=1)))) as quartet:
        document = quartet.documents.load(data)
    assert [page.text for page in document.pages] == ["A\nLetterhead", "Second", "Third"]
    assert document.notice == "Pictures past the limit (ocr_pages) were not read: page 3."


@pytest.mark.parametrize(
    ("turn", "entries"),
    [("", ""), ("0 1 -1 0 800 0 cm", "/MediaBox [0 0 842 595]"), ("", "/Rotate 90 /CropBox [30 400 500 800]")],
    ids=["upright", "sideways", "turned and cropped"],
)
def test_a_rendered_page_has_a_box_on_each_word_in_reading_order(documents, turn, entries):
    pdf = drawn_pdf(["", f"{turn} {placed(sorted(CELLS))}"], page_entries=entries)
    page = documents.render_page(pdf, 2).result(Page)
    assert " ".join(box.text for box in page.boxes) == "Day Paid out Paid in Monday 12.40 Friday 85.00"
    ink = np.asarray(Image.open(io.BytesIO(page.image)).convert("L")) < 128
    height, width = ink.shape
    for box in page.boxes:
        inside = ink[
            int(box.top * height) : int(box.bottom * height) + 1, int(box.left * width) : int(box.right * width) + 1
        ]
        assert inside.mean() > 0.05
        inside[:] = False
    assert not ink.any()
    with pytest.raises(BadInput, match="no page 3"):
        documents.render_page(pdf, 3).result(Page)


TICKS = {"a tick": "52 705 m 54 701 l 59 709 l S", "a cross": "50 700 m 59 709 l S 50 709 m 59 700 l S"}


@pytest.mark.parametrize("stroke", TICKS.values(), ids=TICKS)
def test_a_tick_that_is_drawn_with_lines_is_read(documents, stroke):
    labels = placed([(65, 701, "Pets"), (65, 681, "Smoking")])
    squares = "50 700 9 9 re S 50 680 9 9 re S"
    assert documents.load(drawn_pdf([f"{squares} {stroke} {labels}"])).text == "☒ Pets\n☐ Smoking"
    assert documents.load(drawn_pdf([f"{squares} {labels}"])).text == "Pets\nSmoking"
    printed_boxes = placed([(50, 701, "@ Pets"), (50, 681, "@ Smoking")])
    assert documents.load(mapped(f"{printed_boxes} {stroke}", {ord("@"): "2610"})).text == "☒ Pets\n☐ Smoking"
