"""Word files, in sections named by their headings. Tracked changes count as accepted."""

from lxml import etree

from engines.types.documents import Document
from engines.types.errors import BadInput, TooLarge
from engines.worker.backends.documents.notation import SCRIPTS, comment, in_font, is_private, tick
from engines.worker.backends.documents.office.blocks import SKIPPED_ITEM, read_blocks
from engines.worker.backends.documents.office.charts import align_charts
from engines.worker.backends.documents.omissions import Omission, new_page, noting
from engines.worker.backends.documents.package import (
    Element,
    Package,
    add,
    attribute,
    become,
    link_id,
    local_name,
    text_of,
)
from engines.worker.backends.documents.steps import ReadInner, Steps, for_each

Format = dict[str, str]  # properties by name, such as {"vertAlign": "superscript"}

OFF = ("0", "false", "off")
MAX_STYLE_DEPTH = 20
LEVELS = {str(level): level for level in range(9)}  # of a list


def read_word(package: Package, read_inner: ReadInner) -> Steps[Document]:
    main = package.main_part()
    [body] = package.xml(main).findall("{*}body")
    styles = _Styles([package.xml(part) for part in package.linked(main, "styles")])
    notes = package.linked(main, "footnotes", "endnotes")
    for part in [main, *notes, *package.linked(main, "header", "footer", "comments")]:
        yield from _spell_out(package.xml(part), styles)
    yield from _continue_lists(body, styles, [package.xml(part) for part in package.linked(main, "numbering")])
    align_charts(package, main)
    _place_comments(package, [main, *notes])
    _append_margins(package, body)
    notices = yield from _place_inner_files(package, body, read_inner)
    document = yield from read_blocks(package.save(), "docx")
    return noting(document, *notices)


class _Styles:
    """The format of a run or a paragraph: its own properties, over those of the styles that it has."""

    def __init__(self, parts: list[Element]) -> None:
        self._styles = {attribute(style, "styleId"): style for part in parts for style in part.iter("{*}style")}
        self._formats: dict[str, Format] = {}

    def of_run(self, run: Element) -> Format:
        own = _properties(run)
        paragraph = next(run.iterancestors("{*}p"), None)
        return self._of_style(_style_name(paragraph)) | self._of_style(own.get("rStyle", "")) | own

    def of_paragraph(self, paragraph: Element) -> Format:
        return self._of_style(_style_name(paragraph)) | _numbering(paragraph)

    def _of_style(self, name: str, depth: int = 0) -> Format:
        if name not in self._styles or depth > MAX_STYLE_DEPTH:
            return {}
        if name not in self._formats:
            style = self._styles[name]
            inherited = self._of_style(attribute(style.find("{*}basedOn"), "val"), depth + 1)
            self._formats[name] = inherited | _properties(style) | _numbering(style)
        return self._formats[name]


def _style_name(paragraph: Element | None) -> str:
    """A paragraph's properties are its first child."""
    return "" if paragraph is None else attribute(next(paragraph[0].iterchildren("{*}pStyle"), None), "val")


def _numbering(owner: Element) -> Format:
    return {local_name(entry): attribute(entry, "val") for entry in owner.iterfind("{*}pPr/{*}numPr/*")}


def _properties(owner: Element) -> Format:
    entries = {local_name(entry): entry for group in owner.iterchildren("{*}rPr") for entry in group}
    found = {name: attribute(entry, "val") for name, entry in entries.items()}
    if font := attribute(entries.get("rFonts"), "ascii"):
        found["font"] = font
    return found


def _spell_out(root: Element, styles: _Styles) -> Steps[None]:
    """Write into the text of each run what its format and its fields show."""
    # Content controls may wrap whole rows, which anydoc would skip.
    etree.strip_elements(root, "{*}sdtPr", "{*}sdtEndPr", "{*}moveFrom", with_tail=False)
    etree.strip_tags(root, "{*}sdt", "{*}sdtContent", "{*}customXml")
    yield from for_each(root.findall(".//{*}del"), _accept_deletion)
    yield from for_each(root.findall(".//{*}ffData"), _spell_out_field)
    run_tag = root.tag.removesuffix(local_name(root)) + "r"  # not an equation's or a drawing's
    yield from for_each(list(root.iter(run_tag)), lambda run: _spell_out_run(run, styles.of_run(run)))


def _accept_deletion(deletion: Element) -> None:
    """A deleted paragraph must not take a number in its list."""
    parent = deletion.getparent()
    if local_name(parent) == "rPr" and local_name(properties := parent.getparent()) == "pPr":
        if not text_of(paragraph := properties.getparent()):
            become(paragraph, "p")
    else:
        deletion.clear()


def _spell_out_field(field: Element) -> None:
    """A form's tick or choice is a setting of its field, and is in no text."""
    if (box := field.find("{*}checkBox")) is not None:
        states = box.findall("{*}checked") or box.findall("{*}default")
        text = tick(any(attribute(state, "val") not in OFF for state in states))
    elif (choices := field.find("{*}ddList")) is not None:
        entries = {str(index): attribute(entry, "val") for index, entry in enumerate(choices.findall("{*}listEntry"))}
        chosen = attribute(choices.find("{*}result"), "val") or attribute(choices.find("{*}default"), "val")
        text = entries.get(chosen or "0", "")
    else:
        return
    field.getparent().addprevious(add(field, "t", text))


def _spell_out_run(run: Element, style: Format) -> None:
    for piece in run:
        match local_name(piece):
            case "t":
                text = in_font(piece.text or "", style.get("font", ""))
            case "sym":
                text = in_font(chr(int(attribute(piece, "char") or "20", 16)), attribute(piece, "font"))
                text = Omission.SYMBOL if is_private(text) else text
            case "noBreakHyphen":
                text = "-"
            case "ruby":  # a word with its pronunciation above it
                text = "".join(map(text_of, piece.findall("{*}rubyBase")))
            case _:
                continue
        become(piece, "t", _as_shown(text, style))


def _as_shown(text: str, style: Format) -> str:
    if style.get("vanish", "0") not in OFF:
        return Omission.HIDDEN if text.strip() else ""
    if text.strip() and any(style.get(name, "0") not in OFF for name in ("strike", "dstrike")):
        return Omission.STRUCK
    script = SCRIPTS.get(style.get("vertAlign", ""))
    return script(text) if script else text


def _continue_lists(body: Element, styles: _Styles, numbering: list[Element]) -> Steps[None]:
    """Number clauses as Word does. Lists of one definition count on from each other, unless one says otherwise.

    anydoc counts each list by itself, and does not take a level from a style. So each paragraph is told both.
    A level that is skipped takes a number too, so that 1.2 follows 1.1.1 even where there is no 1.1.
    """
    lists = {attribute(entry, "numId"): entry for part in numbering for entry in part.iterfind("{*}num")}
    running: dict[str, str] = {}  # by definition: the list that holds its count
    depths: dict[str, int] = {}  # by list: the levels that its last item has a number on

    def assign(paragraph: Element) -> None:
        style = styles.of_paragraph(paragraph)
        if (entry := lists.get(style.get("numId", ""))) is None:
            return
        definition = attribute(entry.find("{*}abstractNumId"), "val")
        if definition not in running or entry.find("{*}lvlOverride") is not None:
            running[definition] = style["numId"]
        list_id = running[definition]
        level = LEVELS.get(style.get("ilvl", ""), 0)
        for skipped in range(depths.get(list_id, 0), level):
            paragraph.addprevious(item := add(body, "p"))
            _put_in_list(add(item, "pPr"), list_id, skipped)
            add(item, "r/t", SKIPPED_ITEM)
        depths[list_id] = level + 1
        _put_in_list(paragraph.find("{*}pPr"), list_id, level if "ilvl" in style else None)

    yield from for_each(body.findall(".//{*}p[{*}pPr]"), assign)


def _put_in_list(properties: Element, list_id: str, level: int | None) -> None:
    etree.strip_elements(properties, "{*}numPr")
    explicit = add(properties, "numPr")
    key = properties.tag.replace("}pPr", "}val")
    add(explicit, "numId").set(key, list_id)
    if level is not None:
        add(explicit, "ilvl").set(key, str(level))


def _place_comments(package: Package, parts: list[str]) -> None:
    """Each goes where it was made. One that has lost its place goes to the end."""
    comments = {
        attribute(entry, "id"): comment(text_of(entry), attribute(entry, "author"))
        for part in package.linked(package.main_part(), "comments")
        for entry in package.xml(part)
    }
    for part in parts:
        for reference in package.xml(part).findall(".//{*}commentReference"):
            become(reference, "t", comments.pop(attribute(reference, "id"), ""))
    for text in [new_page("comments"), *comments.values()]:
        add(package.xml(package.main_part()).find("{*}body"), "p/r/t", text.strip())


def _append_margins(package: Package, body: Element) -> None:
    """A header or footer that several sections repeat is given once."""
    for kind in ("header", "footer"):
        add(body, "p/r/t", new_page(kind))
        margins = map(package.xml, package.linked(package.main_part(), kind))
        for margin in {text_of(margin): margin for margin in margins}.values():
            body.extend(margin)


def _place_inner_files(package: Package, body: Element, read_inner: ReadInner) -> Steps[list[str]]:
    """Programs that write reports put in whole web pages or other documents. The result is their notices."""
    links = package.links(package.main_part())
    notices = []
    for chunk in body.findall(".//{*}altChunk"):
        try:
            inner = yield from read_inner(package.read(links[link_id(chunk)].part))
        except TooLarge:
            raise
        except (BadInput, KeyError):
            add(become(chunk, "p"), "r/t", Omission.OBJECT)
            continue
        notices.append(inner.notice)
        run = add(become(chunk, "p"), "r")
        for line in inner.text.splitlines():
            add(run, "t", "".join(filter(str.isprintable, line.expandtabs(1))))
            add(run, "br")
    return notices
