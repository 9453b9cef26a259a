"""Users' text stays text on the page, and in each kind of download."""

import base64
import csv
import io
import re
from xml.etree import ElementTree

import pytest

from demos.lab.setup import LabSetup
from demos.lab.views.plots import Cell, bar_chart, heat_map, line_chart, overlay
from demos.lab.views.report import report

TEXTS = ['"><b>&amp;', "=1+1", " @SUM(A1)", "-2", "\t+3", "a,\n\0\x1b\ufffeé"]


def plots(text):
    cell = Cell(0.5, text, text, {"pin": text})
    table = [("token", "value"), (text, -1.5)]
    return [
        heat_map("map", text, "Layer", [text], {text: [cell]}, table),
        overlay("picture", text, ["data:,"], [cell], table),
        bar_chart("bars", text, [[(text, 0.5)]], table),
        line_chart("lines", text, ("x", "y"), {text: [(0.0, -1.5)]}, (1, 1)),
    ]


@pytest.mark.parametrize("text", TEXTS)
def test_a_text_is_neither_markup_nor_a_formula(text):
    for plot in plots(text):
        html = plot.html(source=text)
        svg, table = map(base64.b64decode, re.findall(r"base64,([^\"]*)", html))
        assert "<b>" not in html + report(LabSetup(text, ablate=text), html, python=text)
        assert not [each for each in ElementTree.fromstring(svg).iter() if each.tag.endswith("}b")]
        _, row = csv.reader(io.StringIO(table.decode("utf-8-sig"), newline=""))
        assert row[0] == row[-1] == ("'" + text if text.strip()[0] in "=@+-" else text)
        assert row[-2] == "-1.5"
