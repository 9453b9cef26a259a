"""anydoc's blocks and inlines as lines of text."""

from collections.abc import Callable, Iterator, Sequence

import anydoc

from engines.types.documents import Document
from engines.worker.backends.documents.notation import one_line, picture, table_row, tick, under_merged
from engines.worker.backends.documents.omissions import Omission, new_page, paginate
from engines.worker.backends.documents.steps import READING, Steps, for_each

ROMAN = {"m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40}
ROMAN |= {"x": 10, "ix": 9, "v": 5, "iv": 4, "i": 1}
MAX_SPELLED = 3999  # a list's number, past which it is written in digits
SKIPPED_ITEM = "\ufdee"  # the text of a list's item that takes a number, and is not shown

Restyle = Callable[[str, anydoc.Style], str]


def read_blocks(
    data: bytes, kind: anydoc.Format, *, slides: bool = False, restyle: Restyle | None = None
) -> Steps[Document]:
    """A heading begins a page, except on slides, whose pages are marked already."""
    yield READING
    parsed = anydoc.to_document(data, kind)
    renderer = Renderer(parsed, slides=slides, restyle=restyle)
    lines: list[str] = []
    yield from for_each(renderer.lines(parsed.blocks), lines.append)
    yield from for_each(renderer.unplaced_notes(), lines.append)
    return paginate(lines)


class Renderer:
    """Writes the blocks of one document. A note is written where it is first referred to."""

    def __init__(self, parsed: anydoc.Document, *, slides: bool = False, restyle: Restyle | None = None) -> None:
        self._notes = {note.id: note for note in parsed.notes}
        self._slides = slides
        self._restyle = restyle

    def lines(self, blocks: Sequence[anydoc.Block], *, nested: bool = False) -> Iterator[str]:
        for block in blocks:
            if block.table:
                yield from self._table(block.table)
            elif block.list:
                yield from self._list(block.list)
            elif block.blocks:
                yield "Speaker's notes:" if self._slides else ""
                yield from self.lines(block.blocks, nested=nested)
            elif block.kind == "math":
                yield f"${block.text}$"
            else:
                text = block.text or self._inlines(block.content or ())
                if block.kind == "heading" and not nested and not self._slides:
                    yield new_page(text)
                yield text

    def unplaced_notes(self) -> Iterator[str]:
        yield new_page("notes")
        while self._notes:
            yield self._note(next(iter(self._notes)))

    def rows(self, table: anydoc.Table) -> Iterator[list[str]]:
        """The text of each cell. One that spans columns stands in the first of them."""
        spanning: dict[tuple[int | None, int | None], str] = {}  # by row and column
        for row, slots in enumerate(table.grid):
            cells = []
            for column, slot in enumerate(slots):
                if cell := slot.cell:
                    cells.append(" ".join(self.lines(cell.blocks, nested=True)))
                    if cell.row_span > 1:
                        spanning[row, column] = under_merged(cells[-1])
                else:
                    cells.append(spanning.get((slot.origin_row, column), "") if slot.origin_col == column else "")
            yield cells

    def _table(self, table: anydoc.Table) -> Iterator[str]:
        if any(len(slots) > 1 for slots in table.grid):
            yield from map(table_row, self.rows(table))
            return
        for cell in (slot.cell for slots in table.grid for slot in slots):  # a frame around paragraphs
            yield from self.lines(cell.blocks if cell else (), nested=True)

    def _list(self, listing: anydoc.List) -> Iterator[str]:
        for number, item in enumerate(listing.items, listing.start):
            lines = self.lines(item.blocks, nested=True)
            if item.blocks and not item.blocks[0].list:
                first = next(lines, "")
                yield (
                    ""
                    if first == SKIPPED_ITEM
                    else f"{item.marker_label or list_marker(listing.marker, number)} {first}"
                )
            yield from (f"  {line}" for line in lines)

    def _inlines(self, inlines: Sequence[anydoc.Inline]) -> str:
        return "".join(map(self._inline, inlines))

    def _inline(self, inline: anydoc.Inline) -> str:
        text = inline.text or ""
        match inline.kind:
            case "text" if inline.style and inline.style.strike and text.strip():
                return Omission.STRUCK
            case "text" if inline.style and self._restyle:
                return self._restyle(text, inline.style)
            case "link":
                return self._inlines(inline.content or ())
            case "image":
                return picture(inline.alt or "")
            case "note_ref":
                return self._note(inline.note_id or "")
            case "line_break":
                return "\n"
            case "math":
                return f"${text}$"
            case "checkbox":
                return tick(bool(inline.checked))
            case _:
                return text

    def _note(self, key: str) -> str:
        note = self._notes.pop(key, None)
        text = one_line(" ".join(self.lines(note.blocks, nested=True))) if note else ""
        return f" [Note: {text}]" if text else ""


def list_marker(style: str, number: int) -> str:
    """`style` is one of anydoc's names, such as "bullet" or "lower_roman"."""
    if style == "bullet":
        return "-"
    if style == "decimal" or not 0 < number <= MAX_SPELLED:
        return f"{number}."
    if style.endswith("alpha"):
        repeats, letter = divmod(number - 1, 26)
        spelled = chr(ord("a") + letter) * (repeats + 1)
    else:
        spelled = ""
        for numeral, value in ROMAN.items():
            count, number = divmod(number, value)
            spelled += numeral * count
    return f"{spelled.upper() if style.startswith('upper') else spelled}."
