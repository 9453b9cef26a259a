"""OpenDocument text, slides and spreadsheets, as LibreOffice writes them."""

import anydoc
from lxml import etree

from engines.types.documents import Document
from engines.worker.backends.documents.notation import comment, in_font, lowered, raised, tick
from engines.worker.backends.documents.office.blocks import read_blocks
from engines.worker.backends.documents.office.sheets import Sheet, read_sheets
from engines.worker.backends.documents.omissions import Omission, new_page
from engines.worker.backends.documents.package import Element, Package, add, attribute, beside, local_name
from engines.worker.backends.documents.steps import Allowance, Steps, for_each

TEXT = "{urn:oasis:names:tc:opendocument:xmlns:text:1.0}"
DRAW = "{urn:oasis:names:tc:opendocument:xmlns:drawing:1.0}"
PRESENTATION = "{urn:oasis:names:tc:opendocument:xmlns:presentation:1.0}"
MANIFEST = "META-INF/manifest.xml"
MAX_STYLE_DEPTH = 20


def read_opendocument(package: Package, kind: anydoc.Format, allowance: Allowance) -> Steps[Document]:
    if MANIFEST in package.names and package.xml(MANIFEST).find(".//{*}encryption-data") is not None:
        raise anydoc.EncryptedError
    roots = [package.xml(name) for name in ("styles.xml", "content.xml") if name in package.names]
    body = package.xml("content.xml").findall("{*}body/*")[0]
    if kind == "odt":
        _gather_text(body, roots)
    yield from _spell_out(package, body, _TextStyles(roots))
    if kind == "ods":
        sheets = [_survey_sheet(table) for table in body.findall("{*}table")]
        return (yield from read_sheets(package.save(), kind, sheets, allowance))
    if kind == "odp":
        _mark_slides(body.findall("{*}page"), allowance)
    return (yield from read_blocks(package.save(), kind, slides=kind == "odp"))


class _TextStyles:
    """The text properties of paragraphs and spans."""

    def __init__(self, roots: list[Element]) -> None:
        self._styles = {attribute(style, "name"): style for root in roots for style in root.iter("{*}style")}

    def get(self, element: Element, name: str) -> str:
        style = self._styles.get(attribute(element, "style-name"))
        for _ in range(MAX_STYLE_DEPTH):
            if style is None:
                break
            if value := attribute(style.find("{*}text-properties"), name):
                return value
            style = self._styles.get(attribute(style, "parent-style-name"))
        return ""


def _gather_text(body: Element, roots: list[Element]) -> None:
    """Bring what anydoc would pass over into paragraphs of the body."""
    for shape in body.findall(DRAW + "*"):  # anchored to a page
        shape.addprevious(paragraph := etree.Element(TEXT + "p"))
        paragraph.append(shape)
    for block in body.iter(*(TEXT + name for name in ("table-index", "user-index", "numbered-paragraph"))):
        block.tag = TEXT + "section"
    for kind in ("header", "footer"):
        etree.SubElement(body, TEXT + "p").text = new_page(kind)
        margins = [each for root in roots for each in root.findall(".//{*}master-page/*") if kind in local_name(each)]
        for margin in {"".join(margin.itertext()): margin for margin in margins}.values():
            body.extend(margin)


def _spell_out(package: Package, body: Element, styles: _TextStyles) -> Steps[None]:
    controls = {attribute(control, "id"): control for control in body.iterfind(".//{*}forms//*")}
    yield from for_each(list(body.iter(TEXT + "p", TEXT + "h", TEXT + "span")), lambda each: _restyle(each, styles))
    for element in list(body.iter(TEXT + "section", "{*}annotation", DRAW + "control", DRAW + "frame")):
        match local_name(element):
            case "section" if attribute(element, "display") == "none":
                _replace(element, Omission.HIDDEN)
            case "annotation":
                text = " ".join("".join(paragraph.itertext()) for paragraph in element.iter(TEXT + "p"))
                _replace(element, comment(text, element.findtext("{*}creator")))
            case "control" if (control := controls.get(attribute(element, "control"))) is not None:
                _replace(element, _control_text(control))
            case "frame" if any(not _is_formula(package, each) for each in element.findall(DRAW + "object")):
                _replace(element, Omission.OBJECT)


def _restyle(element: Element, styles: _TextStyles) -> None:
    if styles.get(element, "display") == "none":
        _replace(element, Omission.HIDDEN)
        return
    font = styles.get(element, "font-name").rstrip("1")  # a font that is declared twice gets a number
    position = (styles.get(element, "text-position") or "0").split()[0].rstrip("%")
    rise = {"super": 1.0, "sub": -1.0}.get(position) or float(position)
    script = raised if rise > 0 else lowered if rise < 0 else str
    element.text = script(in_font(element.text or "", font))
    for child in element:
        child.tail = script(in_font(child.tail or "", font))


def _control_text(control: Element) -> str:
    if local_name(control) in ("checkbox", "radio"):
        is_ticked = attribute(control, "current-state") == "checked" or attribute(control, "current-selected") == "true"
        return f"{tick(is_ticked)} {attribute(control, 'label')}"
    chosen = [attribute(option, "label") for option in control if attribute(option, "current-selected") == "true"]
    return ", ".join(chosen) or attribute(control, "current-value") or attribute(control, "label")


def _is_formula(package: Package, embedded: Element) -> bool:
    part = beside("content.xml", attribute(embedded, "href") + "/content.xml")
    return embedded.find("{*}math") is not None or (part in package.names and local_name(package.xml(part)) == "math")


def _replace(element: Element, text: str) -> None:
    """Put text where the element was, in whatever form its parent takes."""
    parent = element.getparent()
    element.clear(keep_tail=True)
    if parent is not None and local_name(parent) in ("page", "g"):
        _make_text_box(element, text)
    else:
        element.tag = TEXT + ("span" if parent is not None and local_name(parent) in ("p", "h", "span", "a") else "p")
        element.text = text


def _make_text_box(frame: Element, text: str) -> Element:
    frame.tag = DRAW + "frame"
    etree.SubElement(add(frame, "text-box"), TEXT + "p").text = text
    return frame


def _survey_sheet(table: Element) -> Sheet:
    sheet = Sheet(attribute(table, "name"))
    if table.find("{*}shapes/*") is not None:
        sheet.marks.add(Omission.OBJECT)
    if any(attribute(line, "visibility") for line in table.iter("{*}table-row", "{*}table-column")):
        sheet.marks.add(Omission.HIDDEN_CELLS)
    return sheet


def _mark_slides(slides: list[Element], allowance: Allowance) -> None:
    allowance.take("document_pages", len(slides), "The file has {} slides")
    for number, slide in enumerate(slides, 1):
        mark = _make_text_box(add(slide, "frame"), new_page(f"slide {number}"))
        mark.set(PRESENTATION + "class", "title")  # anydoc puts a slide's titles before all else
        slide.insert(0, mark)
