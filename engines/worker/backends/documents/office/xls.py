"""Excel's old binary format.

Its records tell what anydoc does not: where a table begins, what is hidden, and what is raised or struck out.
"""

import io
import struct
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import anydoc
import olefile
import xlrd

from engines.types.documents import Document
from engines.worker.backends.documents.notation import in_font, lowered, raised, symbols_of
from engines.worker.backends.documents.office.sheets import Sheet, read_sheets
from engines.worker.backends.documents.omissions import Omission
from engines.worker.backends.documents.steps import READING, Allowance, Steps, for_each

# Kinds of record, as [MS-XLS] numbers them.
BEGINNING = 0x809
END_OF_SHEET = 0x0A
FILE_PASSWORD = 0x2F
BOUND_SHEET = 0x85
OBJECT = 0x5D  # a picture, a chart or a comment
FILLED_CELLS = {0x06, 0xBD, 0xD6, 0xFD, 0x203, 0x204, 0x205, 0x27E}
HIDDEN_BITS = {0x208: (12, 0x20), 0x7D: (8, 0x01)}  # of a row and of columns: the byte, and the bit in it
ESCAPEMENTS = {1: raised, 2: lowered}


def read_xls(data: bytes, allowance: Allowance) -> Steps[Document]:
    """Hidden rows and columns are shown, by clearing their bits."""
    file = io.BytesIO(data)
    with olefile.OleFileIO(file, write_mode=True) as container:
        stream = "Workbook" if container.exists("Workbook") else "Book"
        records = bytearray(container.openstream(stream).read())
        if any(kind == FILE_PASSWORD for kind, _ in _records(records, 0)):
            raise anydoc.EncryptedError
        sheets = []
        for kind, start in _records(records, 0):
            if kind == BOUND_SHEET:
                sheets.append((yield from _survey_sheet(records, start, is_unicode=stream == "Workbook")))
        container.write_stream(stream, bytes(records))
    yield from _spell_out_fonts(bytes(records), sheets)
    return (yield from read_sheets(file.getvalue(), "xlsx", sheets, allowance))


def _spell_out_fonts(records: bytes, sheets: list[Sheet]) -> Steps[None]:
    """Rewrite the cells whose font changes their meaning."""
    try:
        book = xlrd.open_workbook(file_contents=records, formatting_info=True, on_demand=True, logfile=io.StringIO())
    except xlrd.XLRDError as error:
        raise ValueError from error
    fonts = book.font_list
    telling = {at for at, font in enumerate(fonts) if font.struck_out or font.escapement or symbols_of(font.name)}
    for sheet in sheets if telling else ():
        if Omission.HIDDEN in sheet.marks or sheet.name not in book.sheet_names():
            continue
        cells = book.sheet_by_name(sheet.name)
        filled = [
            (row, at) for row in range(cells.nrows) for at, value in enumerate(cells.row_values(row)) if value != ""
        ]
        first_column = min((column for _, column in filled), default=0)
        for row, column in filled:
            own_font = book.xf_list[cells.cell_xf_index(row, column)].font_index
            runs = [(0, own_font), *cells.rich_text_runlist_map.get((row, column), ())]
            value = cells.cell_value(row, column)
            if not any(font in telling for _, font in runs) or not (
                isinstance(value, str) or fonts[own_font].struck_out
            ):
                continue
            spans = pairwise([*runs, (None, None)])
            text = "".join(_as_shown(str(value)[start:end], fonts[font]) for (start, font), (end, _) in spans)
            sheet.rewritten[row - filled[0][0], column - first_column] = text
        yield READING


def _as_shown(text: str, font: Any) -> str:
    if font.struck_out and text.strip():
        return Omission.STRUCK
    text = in_font(text, font.name)
    return ESCAPEMENTS[font.escapement](text) if font.escapement else text


def _records(stream: bytearray, offset: int) -> Iterator[tuple[int, int]]:
    """The kind of each record of one sheet, and where its data starts. A chart nests as a sheet of its own."""
    depth = 0
    while offset + 4 <= len(stream):
        kind, size = struct.unpack_from("<HH", stream, offset)
        depth += (kind == BEGINNING) - (kind == END_OF_SHEET)
        if depth < 1:
            return
        if depth == 1:
            yield kind, offset + 4
        offset += 4 + size


def _survey_sheet(stream: bytearray, entry: int, *, is_unicode: bool) -> Steps[Sheet]:
    offset, state, _, length, flags = struct.unpack_from("<IBBBB", stream, entry)
    width = 2 if is_unicode and flags & 1 else 1
    start = entry + 7 + is_unicode
    sheet = Sheet(stream[start : start + length * width].decode("utf-16-le" if width == 2 else "latin-1", "replace"))
    if state & 3:
        sheet.marks.add(Omission.HIDDEN)
        return sheet
    filled_rows = set()

    def visit(record: tuple[int, int]) -> None:
        kind, start = record
        if kind in FILLED_CELLS:
            filled_rows.add(struct.unpack_from("<H", stream, start)[0])
        elif kind == OBJECT:
            sheet.marks.add(Omission.OBJECT)
        elif kind in HIDDEN_BITS:
            byte, bit = HIDDEN_BITS[kind]
            if stream[start + byte] & bit:
                stream[start + byte] ^= bit
                sheet.marks.add(Omission.HIDDEN_CELLS)

    yield from for_each(_records(stream, offset), visit)
    sheet.first_row = min(filled_rows, default=0)
    return sheet
