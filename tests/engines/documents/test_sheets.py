"""Spreadsheets and CSV files, cited by sheet and row."""

import datetime

import openpyxl
import pytest
import xlwt
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.comments import Comment
from openpyxl.styles import Font

from engines import Document, Page
from engines.documents.passages import split, with_header
from tests.support.documents import office_file, pages_of


def workbook(rows, title="Sales"):
    book = openpyxl.Workbook()
    book.active.title = title
    for row in rows:
        book.active.append(row)
    return book


def test_cells_are_read_as_excel_shows_them(documents):
    area = CellRichText("40 m", TextBlock(InlineFont(vertAlign="superscript"), "2"))
    book = workbook([["Zip", "Rate", "Note", "Due", "Area"], [501, 0.075, None, datetime.date(2031, 3, 4), area]])
    book.active["A2"].number_format = "00000"
    book.active["B2"].number_format = "0.0%"
    document = documents.load(office_file(book))
    assert pages_of(document) == [
        ('sheet "Sales"', "Zip | Rate | Note | Due | Area\n00501 | 7.5% | | 2031-03-04 | 40 m²")
    ]
    assert document.notice == ""


def test_nothing_in_a_workbook_is_lost_silently(documents):
    book = workbook([["Tea", 2], ["Milk", 3], ["Sum", "=SUM(B1:B2)"], ["Rum", 9]])
    book.active.row_dimensions[2].hidden = True
    book.active["B4"].font = Font(strike=True)
    book.active["A1"].comment = Comment("Green", "")
    book.create_sheet("Empty")
    book.create_sheet("Old").append(["Secret"])
    book["Old"].sheet_state = "hidden"
    document = documents.load(office_file(book))
    assert pages_of(document) == [
        ('sheet "Sales"', "Tea | 2\nMilk | 3\nSum | =SUM(B1:B2)\nRum |"),
        ("notes on sheet Sales", "A1 [Comment: Green]"),
    ]
    assert document.notice == (
        'Struck-out text was left out: sheet "Sales". Hidden text was left out: sheet "Old". '
        'Formulas with no saved result are shown as typed: sheet "Sales". '
        'Hidden rows or columns were read with the rest: sheet "Sales".'
    )


def as_xlsx(rows):
    book = workbook(rows)
    book.active.row_dimensions[9].hidden = True
    return office_file(book)


def as_xls(rows):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Sales")
    for number, row in enumerate(rows):
        for column, value in enumerate(row):
            sheet.write(number, column, value)
    sheet.row(8).hidden = True
    return office_file(book)


def test_an_old_workbook_shows_raised_print_and_leaves_out_struck_print(documents):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Doses")
    struck = "struck_out on"
    sheet.write_rich_text(1, 2, ["10", ("6", xlwt.easyfont("escapement superscript"))])
    sheet.write(1, 3, 9, xlwt.easyxf(f"font: {struck}"))
    sheet.write(1, 4, 12)
    sheet.write(2, 1, "Rum")
    sheet.write_rich_text(2, 2, [("40 ", xlwt.easyfont(struck)), "50 ", ("m", xlwt.easyfont("name Symbol")), "g"])
    document = documents.load(office_file(book))
    assert document.text == "\n| 10⁶ | | 12\nRum | 50 μg | |"
    assert document.notice == 'Struck-out text was left out: sheet "Doses".'


@pytest.mark.parametrize("write", [as_xlsx, as_xls])
def test_a_passage_has_its_header_and_the_number_of_its_first_row(documents, write):
    rows = [[], [], [None, "Orders"], [], [None, "Item", "Row"], *([None, "Bolt", number] for number in range(6, 60))]
    passages = split(documents.load(write(rows)), 60)
    assert passages[0].label == 'sheet "Sales", row 3'
    assert len(passages) > 3
    for passage in passages[1:]:
        header, first, *_ = with_header(passage).splitlines()
        assert (header, first) == ("Item | Row", f"Bolt | {passage.label.split()[-1]}")


@pytest.mark.parametrize("header", [",item,price", "Prices,,\n,,\nid,item,price", "id;;price;tax", "\tprice"])
def test_each_passage_of_a_csv_file_repeats_its_header(header):
    names = header.splitlines()[-1]
    delimiter = max(",;\t", key=names.count)
    rows = [delimiter.join([str(number)] * len(names.split(delimiter))) for number in range(100)]
    passages = split(Document("prices.csv", [Page("", "\n".join([header, *rows]))]), 60)
    assert {with_header(passage).splitlines()[0] for passage in passages[1:]} == {names}
