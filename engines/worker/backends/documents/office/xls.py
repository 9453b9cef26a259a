"""Excel's old binary format. Its records tell what anydoc does not: where a table begins, and what is hidden."""

import io
import struct
from collections.abc import Iterator

import anydoc
import olefile

from engines.types.documents import Document
from engines.worker.backends.documents.office.sheets import Sheet, read_sheets
from engines.worker.backends.documents.omissions import Omission
from engines.worker.backends.documents.steps import Allowance, Steps, for_each

# Kinds of record, as [MS-XLS] numbers them.
BEGINNING = 0x809
END_OF_SHEET = 0x0A
FILE_PASSWORD = 0x2F
BOUND_SHEET = 0x85
OBJECT = 0x5D  # a picture, a chart or a comment
FILLED_CELLS = {0x06, 0xBD, 0xD6, 0xFD, 0x203, 0x204, 0x205, 0x27E}
HIDDEN_BITS = {0x208: (12, 0x20), 0x7D: (8, 0x01)}  # of a row and of columns: the byte, and the bit in it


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
    return (yield from read_sheets(file.getvalue(), "xlsx", sheets, allowance))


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
