"""Spreadsheets: a page for each sheet, whose lines are its rows, so that a line's number is the row's."""

from dataclasses import dataclass, field

import anydoc

from engines.types.documents import Document, Page, sheet_label
from engines.types.errors import BadInput
from engines.worker.backends.documents.notation import SCRIPTS, comment, in_font, one_line, table_row
from engines.worker.backends.documents.office.blocks import Renderer
from engines.worker.backends.documents.omissions import Omission, unmarked, with_notices
from engines.worker.backends.documents.package import Element, Package, add, attribute, become, link_id, text_of
from engines.worker.backends.documents.steps import READING, Allowance, Steps, for_each

ON = ("1", "true")
CORNER = "\ufdef"  # a mark for an empty A1, since anydoc begins a table at its first filled cell


@dataclass
class Sheet:
    """What anydoc does not tell of a sheet."""

    name: str
    first_row: int = 0  # of its table, counted from 0
    marks: set[Omission] = field(default_factory=set)
    remarks: list[str] = field(default_factory=list)  # comments and text boxes
    rewritten: dict[tuple[int, int], str] = field(default_factory=dict)  # cells' texts, by row and column of its table


def read_workbook(package: Package, allowance: Allowance) -> Steps[Document]:
    main = package.main_part()
    if main.endswith(".bin"):
        raise BadInput("The file is a binary Excel workbook (.xlsb). Save it as .xlsx or CSV.")
    links = package.links(main)
    for strings in map(package.xml, package.linked(main, "sharedStrings")):
        yield from for_each(strings.findall(".//{*}r[{*}rPr]"), _spell_out_run)
    struck = {style for styles in map(package.xml, package.linked(main, "styles")) for style in _struck_styles(styles)}
    sheets = []
    for entry in package.xml(main).findall("{*}sheets/{*}sheet"):
        sheet = Sheet(entry.get("name", ""))
        link = links.get(link_id(entry))
        if entry.get("state", "visible") != "visible":
            sheet.marks.add(Omission.HIDDEN)
        elif link is None:
            sheet.marks.add(Omission.DAMAGED)
        else:
            yield from _spell_out_cells(package.xml(link.part), sheet, struck)
            _note_attachments(package, link.part, sheet)
        sheets.append(sheet)
    return (yield from read_sheets(package.save(), "xlsx", sheets, allowance))


def read_sheets(data: bytes, kind: anydoc.Format, sheets: list[Sheet], allowance: Allowance) -> Steps[Document]:
    allowance.take("document_pages", len(sheets), "The file has {} sheets")
    yield READING
    parsed = anydoc.to_document(data, kind)
    renderer = Renderer(parsed)
    # Each table follows a heading with its sheet's name, unless only one sheet is shown.
    name = next((sheet.name for sheet in sheets if not sheet.marks & {Omission.HIDDEN, Omission.DAMAGED}), "")
    tables: dict[str, list[list[str]]] = {}
    for block in parsed.blocks:
        if block.table:
            yield from for_each(renderer.rows(block.table), tables.setdefault(name, []).append)
        elif block.kind == "heading":
            name = "".join(inline.text or "" for inline in block.content or ())
    pages = []
    for sheet in sheets:
        rows = tables.get(sheet.name, [])
        for (row, column), cell in sheet.rewritten.items():
            rows[row][column] = cell
        text = "\n" * sheet.first_row + (yield from _as_lines(rows))
        pages.append(Page(sheet_label(sheet.name), text + "".join(sheet.marks)))
        pages.append(Page(f"notes on sheet {sheet.name}", "\n".join(sheet.remarks)))
    document = with_notices(pages)
    return Document("", tuple(page for page in document.pages if page.text), document.notice)


def _as_lines(rows: list[list[str]]) -> Steps[str]:
    """Columns that are blank from top to bottom are left out."""
    filled: set[int] = set()
    yield from for_each(rows, lambda row: filled.update(at for at, cell in enumerate(row) if cell.strip(CORNER)))
    columns = sorted(filled)
    lines: list[str] = []
    shown = ([row[at].strip(CORNER) if at < len(row) else "" for at in columns] for row in rows)
    yield from for_each(map(table_row, shown), lines.append)
    return "\n".join(lines)


def _spell_out_cells(root: Element, sheet: Sheet, struck_styles: set[str]) -> Steps[None]:
    # A filter hides rows too, and they are data like the rest.
    for hidden in root.findall(".//{*}row[@hidden]") + root.findall("{*}cols/{*}col[@hidden]"):
        if hidden.attrib.pop("hidden") in ON:
            sheet.marks.add(Omission.HIDDEN_CELLS)
    yield from for_each(root.findall(".//{*}r[{*}rPr]"), _spell_out_run)
    yield from for_each(root.findall(".//{*}c/{*}f"), _show_unsolved)
    if struck_styles:
        yield from for_each([cell for cell in root.iter("{*}c") if cell.get("s") in struck_styles], _strike)
    for rows in root.findall("{*}sheetData[{*}row]"):
        rows[0].set("r", rows[0].get("r", "1"))
        corner = add(rows, "row", r="1")
        _set_text(add(corner, "c", r="A1"), CORNER)
        rows.insert(0, corner)  # so that a real A1 overwrites it


def _struck_styles(styles: Element) -> set[str]:
    fonts = {str(index) for index, font in enumerate(styles.findall("{*}fonts/{*}font")) if _is_struck(font)}
    formats = styles.findall("{*}cellXfs/{*}xf")
    return {str(index) for index, entry in enumerate(formats) if entry.get("fontId") in fonts}


def _is_struck(font: Element) -> bool:
    return any(strike.get("val", "1") in ON for strike in font.findall("{*}strike"))


def _strike(cell: Element) -> None:
    if "".join(cell.itertext()):
        _set_text(cell, Omission.STRUCK)


def _show_unsolved(formula: Element) -> None:
    """Programs that write workbooks leave the sums to Excel. A formula that gives an empty text is solved."""
    cell = formula.getparent()
    result = cell.findtext("{*}v")
    if result is None or (not result and cell.get("t") != "str"):
        _set_text(cell, f"={formula.text or '…'}{Omission.FORMULA}")


def _set_text(cell: Element, text: str) -> None:
    place = cell.get("r")
    become(cell, "c").attrib.update({"t": "inlineStr", "r": place} if place else {"t": "inlineStr"})
    add(cell, "is/t", text)


def _spell_out_run(run: Element) -> None:
    font = run.find("{*}rPr")
    script = SCRIPTS.get(attribute(font.find("{*}vertAlign"), "val"), str)
    for piece in run.findall("{*}t"):
        text = script(in_font(piece.text or "", attribute(font.find("{*}rFont"), "val")))
        piece.text = Omission.STRUCK if _is_struck(font) and unmarked(text).strip() else text


def _note_attachments(package: Package, part: str, sheet: Sheet) -> None:
    for comments in map(package.xml, package.linked(part, "comments")):
        sheet.remarks += [entry.get("ref", "") + comment(text_of(entry)) for entry in comments.iter("{*}comment")]
    for drawing in map(package.xml, package.linked(part, "drawing")):
        sheet.remarks += filter(None, (one_line(text_of(box)) for box in drawing.iter("{*}txBody")))
        for tag, mark in (("pic", Omission.PICTURE), ("graphicFrame", Omission.OBJECT)):
            if drawing.find(f".//{{*}}{tag}") is not None:
                sheet.marks.add(mark)
