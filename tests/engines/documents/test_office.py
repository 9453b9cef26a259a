"""Slides, OpenDocument and RTF."""

import pptx
import pytest
from pptx.chart.data import CategoryChartData, XyChartData
from pptx.enum.chart import XL_CHART_TYPE

from tests.support.documents import office_file, opendocument, pages_of

BOX = (0, 0, 900_000, 900_000)
TITLE_ONLY = 5  # a layout


def slides(*titles):
    deck = pptx.Presentation()
    for title in titles:
        deck.slides.add_slide(deck.slide_layouts[TITLE_ONLY]).shapes.title.text = title
    return deck


def test_each_slide_is_a_page_with_its_notes(documents):
    deck = slides("Dose", "", "Backup")
    paragraph = deck.slides[0].shapes.add_textbox(*BOX).text_frame.paragraphs[0]
    for text, style in (("10", {}), ("6", {"baseline": "30000"}), (" old", {"strike": "sngStrike"})):
        run = paragraph.add_run()
        run.text = text
        run.font._element.attrib.update(style)
    deck.slides[0].notes_slide.notes_text_frame.text = "Speak slowly"
    deck.slides[2].element.set("show", "0")
    document = documents.load(office_file(deck))
    assert pages_of(document) == [
        ("slide 1", "Dose\n10⁶\nSpeaker's notes:\nSpeak slowly"),
        ("slide 3 (hidden)", "Backup"),
    ]
    assert document.notice == "Struck-out text was left out: slide 1."


def test_a_chart_is_a_table_with_its_blanks_or_is_named(documents):
    deck = slides("Bars", "Dots")
    bars = CategoryChartData()
    bars.categories = ["May", "June", "July"]
    bars.add_series("Rain", [4, None, 6])
    dots = XyChartData()
    dots.add_series("Growth").add_data_point(1, 2)
    deck.slides[0].shapes.add_chart(XL_CHART_TYPE.BAR_CLUSTERED, *BOX, bars)
    deck.slides[1].shapes.add_chart(XL_CHART_TYPE.XY_SCATTER, *BOX, dots)
    document = documents.load(office_file(deck))
    assert pages_of(document) == [("slide 1", "Bars\n| Rain\nMay | 4\nJune |\nJuly | 6"), ("slide 2", "Dots")]
    assert document.notice == "Charts or embedded objects were not read: slide 2."


def test_opendocument_text(documents):
    formats = {
        "up": 'style:text-position="super 58%"',
        "off": 'text:display="none"',
        "out": 'style:text-line-through-style="solid"',
    }
    styles = "".join(
        f'<style:style style:name="{name}" style:family="text"><style:text-properties {value}/></style:style>'
        for name, value in formats.items()
    )
    up, off, out = (f'<text:span text:style-name="{name}">6</text:span>' for name in formats)
    body = (
        '<office:forms><form:form><form:checkbox form:id="a" form:label="Paid" form:current-state="checked"/>'
        f"</form:form></office:forms><text:h>Dose</text:h><text:p>10{up} or 5{off}{out}"
        "<office:annotation><text:p>Sure?</text:p></office:annotation></text:p>"
        '<text:p><draw:control draw:control="a"/></text:p>'
    )
    document = documents.load(opendocument("text", body, styles))
    assert pages_of(document) == [("Dose", "Dose\n10⁶ or 5 [Comment: Sure?]\n☒ Paid")]
    assert document.notice == "Struck-out text was left out: Dose. Hidden text was left out: Dose."


def test_opendocument_slides_and_sheets(documents):
    slide = "<draw:page><draw:frame><draw:text-box><text:p>Hello</text:p></draw:text-box></draw:frame></draw:page>"
    assert pages_of(documents.load(opendocument("presentation", "<draw:page/>" + slide))) == [("slide 2", "Hello")]
    cell = "<table:table-cell><text:p>7</text:p></table:table-cell>"
    rows = f"<table:table-row><table:table-cell/></table:table-row><table:table-row>{cell * 2}</table:table-row>"
    sheet = f'<table:table table:name="Costs">{rows}</table:table>'
    assert pages_of(documents.load(opendocument("spreadsheet", sheet))) == [('sheet "Costs"', "\n7 | 7")]


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        (r"The {\b caf\'e9} is {\i open}", "The café is open"),
        (r"10{\super 6} and H\sub 2\nosupersub O", "10⁶ and H₂O"),
        (r"50 {\f1 m}g, {\f1\u-3917\'b3} 5 \f1 a\f0 a", "50 μg, ≥ 5 αa"),
        (r'50 {\field{\*\fldinst SYMBOL 109 \\f "Symbol" \\s 12}{\fldrslt\f1\fs24}}g', "50 μg"),
        (r"Pay {\v 10}{\strike 20}{\deleted 30}40", "Pay 40"),
        (r"{\header Draft\par}{\listtext 8.\tab}\ls1 Rent", "Draft\n8. Rent"),
        (r"\trowd\cellx1\cellx2\cellx3\intbl Tea\cell\cell 2\cell\row", "Tea | | 2"),
    ],
)
def test_rtf(documents, source, shown):
    fonts = r"{\fonttbl{\f0\fswiss Arial;}{\f1\froman\fcharset2{\*\panose 0505}Symbol;}}"
    assert documents.load(rf"{{\rtf1\ansi\ansicpg1252{fonts}\f0 {source}\par}}".encode()).text == shown
