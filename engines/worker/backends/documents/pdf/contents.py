"""What a page has beside its text: pictures, lines, form fields and notes."""

import ctypes
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import pypdfium2 as pdfium
from pypdfium2 import raw

from engines.worker.backends.documents.notation import comment, one_line, tick
from engines.worker.backends.documents.package import local_name, parse_xml
from engines.worker.backends.documents.pdf.glyphs import Box

Handle = Any  # one of PDFium's pointers

MAX_DEPTH = 10  # of forms within forms
MAX_RULE_WIDTH = 3  # points
TICK_SIZES = (3, 24)  # points: the least and the most, of a form's box or of the tick in it
MAX_TICKS = 1000  # on a page
UNSEEN = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW
PASSWORD = 1 << 13  # among a text field's flags
WITHOUT_REMARKS = (raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_POPUP, raw.FPDF_ANNOT_WIDGET)


@dataclass
class Graphics:
    """The objects of a page that are not text."""

    pictures: list[tuple[Box, Handle]] = field(default_factory=list)
    rules: list[Box] = field(default_factory=list)  # thin level lines
    squares: list[Box] = field(default_factory=list)  # small outlines, which may be a form's boxes
    strokes: list[Box] = field(default_factory=list)  # other small shapes, which may be ticks
    paths: int = 0
    has_invisible_text: bool = False  # as a scanner puts over the picture of the page


def graphics_of(page: pdfium.PdfPage) -> Graphics:
    graphics = Graphics()
    objects = (raw.FPDFPage_GetObject(page, index) for index in range(raw.FPDFPage_CountObjects(page)))
    _gather(objects, pdfium.PdfMatrix(), graphics, 0)
    return graphics


def _gather(objects: Iterator[Handle], matrix: pdfium.PdfMatrix, graphics: Graphics, depth: int) -> None:
    for each in objects:
        match raw.FPDFPageObj_GetType(each):
            case raw.FPDF_PAGEOBJ_TEXT:
                graphics.has_invisible_text |= (
                    raw.FPDFTextObj_GetTextRenderMode(each) == raw.FPDF_TEXTRENDERMODE_INVISIBLE
                )
            case raw.FPDF_PAGEOBJ_IMAGE:
                graphics.pictures.append((_bounds(each, matrix), each))
            case raw.FPDF_PAGEOBJ_PATH:
                graphics.paths += 1
                left, bottom, right, top = box = _bounds(each, matrix)
                if top - bottom < MAX_RULE_WIDTH < right - left:
                    graphics.rules.append(box)
                elif _has_tick_size(box) and len(graphics.squares) + len(graphics.strokes) < MAX_TICKS:
                    _sort_small_path(each, box, graphics)
            case raw.FPDF_PAGEOBJ_FORM if depth < MAX_DEPTH:
                own = raw.FS_MATRIX()
                raw.FPDFPageObj_GetMatrix(each, own)
                inner = (raw.FPDFFormObj_GetObject(each, index) for index in range(raw.FPDFFormObj_CountObjects(each)))
                _gather(inner, pdfium.PdfMatrix.from_raw(own).multiply(matrix), graphics, depth + 1)


def _has_tick_size(box: Box) -> bool:
    least, most = TICK_SIZES
    return least < box[2] - box[0] < most and least < box[3] - box[1] < most


def _sort_small_path(path: Handle, box: Box, graphics: Graphics) -> None:
    """A rectangle with no outline is neither a box nor a tick, but a box's background or a key in a chart."""
    x, y = ctypes.c_float(), ctypes.c_float()
    points = []
    for index in range(raw.FPDFPath_CountSegments(path)):
        raw.FPDFPathSegment_GetPoint(raw.FPDFPath_GetPathSegment(path, index), x, y)
        points.append((x.value, y.value))
    fill, is_outlined = ctypes.c_int(), ctypes.c_int()
    raw.FPDFPath_GetDrawMode(path, fill, is_outlined)
    if any(x1 != x2 and y1 != y2 for (x1, y1), (x2, y2) in pairwise(points)):
        graphics.strokes.append(box)
    elif is_outlined.value and len(set(points)) == 4:
        graphics.squares.append(box)


def is_ticked(box: Sequence[float], strokes: Sequence[Box]) -> bool:
    """Whether the middle of a stroke lies in the box."""
    middles = (((left + right) / 2, (bottom + top) / 2) for left, bottom, right, top in strokes)
    return any(box[0] < x < box[2] and box[1] < y < box[3] for x, y in middles)


def drawn_boxes(squares: Sequence[Box], strokes: Sequence[Box]) -> list[tuple[Box, str]]:
    """A form's boxes that are no fields, as entries. Where none is ticked, they may as well be part of a drawing."""
    states = {square: is_ticked(square, strokes) for square in squares}
    return [(square, tick(state)) for square, state in states.items()] if any(states.values()) else []


def _bounds(page_object: Handle, matrix: pdfium.PdfMatrix) -> Box:
    edges = [ctypes.c_float() for _ in range(4)]
    raw.FPDFPageObj_GetBounds(page_object, *edges)
    box: Box = matrix.on_rect(*(edge.value for edge in edges))
    return box


def fingerprint(picture: Handle) -> int:
    """The same for a logo or a background on every page that shows it."""
    data = ctypes.create_string_buffer(raw.FPDFImageObj_GetImageDataRaw(picture, None, 0))
    raw.FPDFImageObj_GetImageDataRaw(picture, data, len(data))
    return hash(data.raw)


@dataclass
class Annotations:
    """What people have added to a page."""

    entries: list[tuple[Box, str]] = field(default_factory=list)  # the values of fields, and text that was typed on
    comments: list[str] = field(default_factory=list)
    struck: list[Box] = field(default_factory=list)
    strokes: list[Box] = field(default_factory=list)  # small marks of a pen, which may be ticks
    has_stamps: bool = False  # or signatures, whose text is only in their appearance


def take_annotations(page: pdfium.PdfPage, form: Handle | None) -> Annotations:
    """All but stamps are then hidden, so that flattening the page adds only those to its text."""
    found = Annotations()
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        try:
            if not raw.FPDFAnnot_GetFlags(annotation) & UNSEEN:
                _take(annotation, form, found)
        finally:
            raw.FPDFPage_CloseAnnot(annotation)
    return found


def _take(annotation: Handle, form: Handle | None, found: Annotations) -> None:
    kind = raw.FPDFAnnot_GetSubtype(annotation)
    if kind == raw.FPDF_ANNOT_LINK:
        return
    rectangle = raw.FS_RECTF()
    raw.FPDFAnnot_GetRect(annotation, rectangle)
    box = (rectangle.left, rectangle.bottom, rectangle.right, rectangle.top)
    text = _string(raw.FPDFAnnot_GetStringValue, annotation, b"Contents")
    value = _field_value(annotation, form) if kind == raw.FPDF_ANNOT_WIDGET else None
    if value is not None:
        found.entries.append((box, value))
    elif kind == raw.FPDF_ANNOT_FREETEXT and text:
        found.entries.append((box, text))
    elif kind in (raw.FPDF_ANNOT_STAMP, raw.FPDF_ANNOT_WIDGET, raw.FPDF_ANNOT_FREETEXT):
        found.has_stamps = True
        return
    elif text and kind not in WITHOUT_REMARKS:
        found.comments.append(comment(text, _string(raw.FPDFAnnot_GetStringValue, annotation, b"T")).strip())
    if kind == raw.FPDF_ANNOT_INK and _has_tick_size(box):
        found.strokes.append(box)
    if kind == raw.FPDF_ANNOT_STRIKEOUT:
        found.struck += list(_marked_areas(annotation)) or [box]
    raw.FPDFAnnot_SetFlags(annotation, raw.FPDF_ANNOT_FLAG_HIDDEN)


def _field_value(widget: Handle, form: Handle | None) -> str | None:
    """None where only the field's appearance can tell."""
    kind = raw.FPDFAnnot_GetFormFieldType(form, widget) if form else None
    if kind in (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON):
        return tick(raw.FPDFAnnot_IsChecked(form, widget))
    if kind == raw.FPDF_FORMFIELD_PUSHBUTTON:
        return ""
    if kind in (raw.FPDF_FORMFIELD_COMBOBOX, raw.FPDF_FORMFIELD_LISTBOX):
        options = range(raw.FPDFAnnot_GetOptionCount(form, widget))
        chosen = [index for index in options if raw.FPDFAnnot_IsOptionSelected(form, widget, index)]
        labels = ", ".join(_string(raw.FPDFAnnot_GetOptionLabel, form, widget, index) for index in chosen)
        return labels or _string(raw.FPDFAnnot_GetFormFieldValue, form, widget)
    if kind == raw.FPDF_FORMFIELD_TEXTFIELD:
        is_secret = raw.FPDFAnnot_GetFormFieldFlags(form, widget) & PASSWORD
        return "" if is_secret else _string(raw.FPDFAnnot_GetFormFieldValue, form, widget) or None
    return None


def _marked_areas(annotation: Handle) -> Iterator[Box]:
    for index in range(raw.FPDFAnnot_CountAttachmentPoints(annotation)):
        quad = raw.FS_QUADPOINTSF()
        raw.FPDFAnnot_GetAttachmentPoints(annotation, index, quad)
        across, up = (quad.x1, quad.x2, quad.x3, quad.x4), (quad.y1, quad.y2, quad.y3, quad.y4)
        yield min(across), min(up), max(across), max(up)


def form_data(pdf: pdfium.PdfDocument) -> Iterator[str]:
    """The entries of an XFA form, each with the name of its field."""
    for index in range(raw.FPDF_GetXFAPacketCount(pdf)):
        size = ctypes.c_ulong()
        raw.FPDF_GetXFAPacketContent(pdf, index, None, 0, size)
        packet = ctypes.create_string_buffer(size.value)
        raw.FPDF_GetXFAPacketContent(pdf, index, packet, size.value, size)
        try:
            root = parse_xml(packet.raw)
        except SyntaxError:  # a packet may be only the opening or the closing tag of the whole
            continue
        for entry in (each for data in root.iter("{*}datasets") for each in data.iterfind("{*}data//*")):
            if value := one_line(entry.text or ""):
                yield f"{local_name(entry)}: {value}"


def _string(getter: Callable[..., int], *arguments: object) -> str:
    """PDFium gives a string's size when it is asked without a buffer."""
    buffer = (raw.FPDF_WCHAR * (getter(*arguments, None, 0) // 2))()
    getter(*arguments, buffer, ctypes.sizeof(buffer))
    return bytes(buffer).decode("utf-16-le", "replace").rstrip("\0")
