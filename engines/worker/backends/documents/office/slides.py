"""PowerPoint files: a page for each slide, with its speaker's notes and comments."""

from lxml import etree

from engines.types.documents import Document
from engines.worker.backends.documents.notation import comment, in_font, is_private, lowered, raised
from engines.worker.backends.documents.office.blocks import read_blocks
from engines.worker.backends.documents.office.charts import align_charts
from engines.worker.backends.documents.omissions import Omission, new_page
from engines.worker.backends.documents.package import Element, Package, add, attribute, link_id, text_of
from engines.worker.backends.documents.steps import READING, Allowance, Steps, for_each

DRAWING = "{http://schemas.openxmlformats.org/drawingml/2006/main}"


def read_slides(package: Package, allowance: Allowance) -> Steps[Document]:
    main = package.main_part()
    links = package.links(main)
    entries = package.xml(main).findall("{*}sldIdLst/{*}sldId")
    allowance.take("document_pages", len(entries), "The file has {} slides")
    if not entries:
        return Document("", ())
    for number, entry in enumerate(entries, 1):
        yield READING
        yield from _spell_out_slide(package, links[link_id(entry)].part, number)
    return (yield from read_blocks(package.save(), "pptx", slides=True))


def _spell_out_slide(package: Package, part: str, number: int) -> Steps[None]:
    slide = package.xml(part)
    [shapes] = slide.findall("{*}cSld/{*}spTree")
    for root in [slide, *map(package.xml, package.linked(part, "notesSlide", "diagramData"))]:
        yield from for_each(root.findall(".//{*}r[{*}rPr]"), _spell_out_run)
    for placeholder in slide.findall(".//{*}ph[@type='ftr']"):  # which anydoc would skip
        placeholder.getparent().remove(placeholder)
    align_charts(package, part)
    for comments in map(package.xml, package.linked(part, "comments")):
        for entry in comments.iter("{*}text", "{*}txBody"):  # the old form, and the new
            _add_text(shapes, comment(text_of(entry) or entry.text or "").strip())
    is_hidden = slide.get("show") in ("0", "false")
    shapes.insert(0, _add_text(shapes, new_page(f"slide {number}" + " (hidden)" * is_hidden)))


def _spell_out_run(run: Element) -> None:
    properties = run.find("{*}rPr")
    font = attribute(properties.find("{*}latin"), "typeface")
    symbol_font = attribute(properties.find("{*}sym"), "typeface") or font
    baseline = float(properties.get("baseline", "0").rstrip("%"))
    for piece in run.findall("{*}t"):
        text = "".join(in_font(char, symbol_font if is_private(char) else font) for char in piece.text or "")
        if properties.get("strike", "noStrike") != "noStrike" and text.strip():
            text = Omission.STRUCK
        elif baseline:
            text = raised(text) if baseline > 0 else lowered(text)
        piece.text = text


def _add_text(shapes: Element, text: str) -> Element:
    """Append a text box."""
    body = add(shapes, "sp/txBody")
    add(etree.SubElement(body, DRAWING + "p"), "r/t", text)
    return body.getparent()
