"""Web pages and EPUB books: the text that a browser shows, in sections named by their headings."""

import re
from dataclasses import dataclass, field

import anydoc
from lxml import etree

from engines.media.text import decode_text
from engines.types.documents import Document
from engines.types.errors import TooLarge
from engines.worker.backends.documents.notation import (
    in_font,
    lowered,
    one_line,
    picture,
    raised,
    table_row,
    tick,
    under_merged,
)
from engines.worker.backends.documents.office.blocks import list_marker
from engines.worker.backends.documents.omissions import NEW_PAGE, Omission, new_page, paginate, unmarked
from engines.worker.backends.documents.package import MAX_TAGS, TOO_INTRICATE, Element, Package, beside
from engines.worker.backends.documents.steps import Steps, for_each

PROLOGUE = r"\s*+(?:(?:<\?xml[^>]*>|<!--.*?-->)\s*+)*+"
WHOLE_PAGE = re.compile(PROLOGUE + r"<(?:!doctype\s+html|html|head|body|meta|title)[\s>]", re.IGNORECASE | re.DOTALL)
FRAGMENT = re.compile(PROLOGUE + r"<(?:div|p|h[1-6]|table|ul|ol|section|article)[\s>]", re.IGNORECASE | re.DOTALL)

HEADINGS = {f"h{level}" for level in range(1, 7)}
BLOCKS = {"address", "article", "aside", "blockquote", "body", "caption", "center", "dd", "details", "div", "dl", "dt"}
BLOCKS |= {"fieldset", "figcaption", "figure", "footer", "form", "header", "hr", "legend", "main", "nav", "ol", "p"}
BLOCKS |= {"pre", "section", "summary", "title", "tr", "ul"}
UNSHOWN = {"script", "style", "template", "datalist", "annotation", "annotation-xml", "rp", "rt"}
EMBEDDED = {"iframe", "frame", "object", "embed", "canvas", "video", "audio"}
LIST_STYLES = {"a": "lower_alpha", "A": "upper_alpha", "i": "lower_roman", "I": "upper_roman"}
# Tags as the CSS that they stand for.
TAG_STYLES = {"sup": "vertical-align:super", "sub": "vertical-align:sub"}
TAG_STYLES |= dict.fromkeys(("s", "del", "strike"), "line-through")
MATHML = {"mfrac": "({})/({})", "msup": "{}^({})", "msub": "{}_({})", "msubsup": "{}_({})^({})", "mroot": "({})^(1/{})"}
MAX_COLUMNS = 1000
MAX_CELLS = 1_000_000  # in one table, with those that others span
INDENT = "\ufdee"  # a mark for a space in preformatted text


def is_html(text: str) -> bool:
    """Markdown may begin with a tag too, but it seldom ends with one as well."""
    return bool(WHOLE_PAGE.match(text) or (FRAGMENT.match(text) and text.rstrip().endswith(">")))


def read_html(source: str) -> Steps[Document]:
    return paginate((yield from _lines(source, {})))


def read_epub(package: Package) -> Steps[Document]:
    index = package.xml("META-INF/container.xml").findall(".//{*}rootfile")[0].get("full-path")
    book = package.xml(index)
    parts = {item.get("id"): beside(index, item.get("href", "")) for item in book.iter("{*}item")}
    chapters = list(dict.fromkeys(parts.get(entry.get("idref"), "") for entry in book.iter("{*}itemref")))
    if "META-INF/encryption.xml" in package.names:  # which may also list only fonts
        locked = package.xml("META-INF/encryption.xml").iter("{*}CipherReference")
        if {beside("", entry.get("URI", "")) for entry in locked} & set(chapters):
            raise anydoc.EncryptedError
    sheets = (package.read(name).decode(errors="replace") for name in package.names if name.endswith(".css"))
    classes = _class_styles(" ".join(sheets))
    lines = [one_line(entry.text or "") for entry in book.iterfind("{*}metadata/*") if _names_book(entry)]
    for number, chapter in enumerate(chapters, 1):
        lines.append(new_page(f"section {number}"))
        if chapter in package.names:
            # A chapter's <title> repeats the book's or its own heading.
            lines += yield from _lines(decode_text(package.read(chapter)), classes, unshown=UNSHOWN | {"title"})
        else:
            lines.append(Omission.DAMAGED)
    return paginate(lines)


def _names_book(entry: Element) -> bool:
    return bool(entry.tag.endswith(("}title", "}creator")))


def _lines(source: str, classes: dict[str, str], unshown: set[str] = UNSHOWN) -> Steps[list[str]]:
    if source.count("<") > MAX_TAGS:
        raise TooLarge(TOO_INTRICATE)
    # XHTML may close these in their opening tags, where HTML would take the rest of the page for their content.
    source = re.sub(r"<(?:title|script|style|textarea|iframe)\b[^<>]*/>", "", source)
    parser = etree.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True, no_network=True)
    # The parser would drop what follows the end of the page, which a browser shows.
    root = etree.fromstring(re.sub(r"(?i)</(?:body|html)\s*>", "", source).encode(errors="replace") or b" ", parser)
    if root is None:
        return []
    own_classes = _class_styles(" ".join(sheet.text or "" for sheet in root.iter("style")))
    writer = _PageWriter(classes | own_classes, unshown)
    yield from for_each(etree.iterwalk(root, ("start", "end")), lambda event: writer.visit(*event))
    lines = [one_line(line).replace(INDENT, " ") for line in writer.text.split("\n")]
    gave_up = any(error.level == etree.ErrorLevels.FATAL for error in parser.error_log)
    return [*lines, Omission.DAMAGED] if gave_up else lines


def _class_styles(css: str) -> dict[str, str]:
    """The declarations of each selector that is one class alone. Rules for other media are passed over."""
    styles: dict[str, str] = {}
    depth = 0
    selectors = ""
    for text, brace in re.findall(r"([^{}]*+)([{}]|$)", re.sub(r"(?s)/\*.*?(?:\*/|$)", "", css)):
        if brace == "{" and depth == 0:
            selectors = text
        elif brace == "}" and depth == 1:
            for selector in selectors.split(","):
                if named := re.fullmatch(r"(?:span)?\.([\w-]+)", selector.strip()):
                    styles[named[1]] = text
        depth = max(0, depth + (brace == "{") - (brace == "}"))
    return styles


@dataclass
class _Cell:
    text: str
    columns: int
    rows: int


@dataclass
class _Open:
    """An element whose end has not been reached."""

    pieces: list[str]  # its own text, and that of each child so far
    is_preformatted: bool
    number: int = 0  # of the last item, in an ordered list


@dataclass
class _PageWriter:
    """Makes the text of each element from that of its children."""

    classes: dict[str, str]
    unshown: set[str]
    _open: list[_Open] = field(default_factory=lambda: [_Open([], False)])
    _tables: list[list[list[_Cell]]] = field(default_factory=list)  # the rows of each open table

    @property
    def text(self) -> str:
        return "".join(self._open[0].pieces)

    def visit(self, event: str, element: Element) -> None:
        if event == "start":
            is_preformatted = element.tag in ("pre", "textarea") or self._open[-1].is_preformatted
            self._open.append(_Open([], is_preformatted, _number(element, "start", 1) - 1))
            self._write(element.text)
            if element.tag == "table":
                self._tables.append([[]])
            elif element.tag == "tr" and self._tables:
                self._tables[-1].append([])
        else:
            pieces = self._open.pop().pieces
            self._open[-1].pieces.append(self._finish(element, pieces))
            self._write(element.tail)

    def _write(self, text: str | None) -> None:
        if text:
            into = self._open[-1]
            into.pieces.append(re.sub("[ \t]", INDENT, text) if into.is_preformatted else re.sub(r"\s+", " ", text))

    def _finish(self, element: Element, pieces: list[str]) -> str:
        tag = element.tag
        if tag in self.unshown:
            return ""
        text = self._as_shown(element, self._content(element, pieces))
        if tag in ("td", "th") and self._tables:
            spans = (max(1, _number(element, name, 1)) for name in ("colspan", "rowspan"))
            self._tables[-1][-1].append(_Cell(text, *spans))
            return ""
        if tag in HEADINGS and unmarked(text).strip():
            return f"\n{new_page(text)}\n{one_line(text)}\n"
        return f"\n{text}\n" if tag in BLOCKS or tag in ("li", "table") else text

    def _content(self, element: Element, pieces: list[str]) -> str:
        text = "".join(pieces)
        match tag := element.tag.rpartition(":")[2]:
            case "br":
                return "\n"
            case "img":
                return picture(element.get("alt", ""))
            case "table":
                return f"{text}\n{_table(self._tables.pop())}" if element.tag == tag else text
            case "li" if text.strip():
                return f"{self._marker(element)} {text.strip()}"
            case "input" | "select":
                return f" {_field_value(element)} "
            case "button" | "label" | "text":
                return f" {text} "
            case "msqrt":
                return f"√({text})"
        operands = [piece for piece in pieces if piece.strip()]
        if tag in MATHML and len(operands) == MATHML[tag].count("{}"):
            return MATHML[tag].format(*operands)
        return Omission.OBJECT if tag in EMBEDDED else text

    def _as_shown(self, element: Element, text: str) -> str:
        styles = [TAG_STYLES.get(element.tag, ""), *map(self.classes.get, element.get("class", "").split())]
        style = ";".join(filter(None, [*styles, element.get("style")])).lower().replace(" ", "")
        if not text.strip():
            return text
        if re.findall(r"(?<![\w-])display:(\w+)", style)[-1:] == ["none"] or element.get("hidden") is not None:
            return text if element.tag in ("html", "body") else Omission.HIDDEN  # a script would show the page
        if "line-through" in style:
            return Omission.STRUCK
        font = re.search(r"(?<![\w-])font-family:([^;,]+)", style)
        text = in_font(text, font[1] if font else element.get("face", "")) if not len(element) else text
        return raised(text) if "vertical-align:super" in style else lowered(text) if "align:sub" in style else text

    def _marker(self, item: Element) -> str:
        listing = item.getparent()
        if listing.tag != "ol":
            return "-"
        state = self._open[-1]
        state.number = _number(item, "value", state.number + 1)
        return list_marker(LIST_STYLES.get(listing.get("type"), "decimal"), state.number)


def _number(element: Element, name: str, default: int) -> int:
    value = element.get(name, "").strip()
    return int(value) if re.fullmatch("-?[0-9]{1,9}", value) else default


def _field_value(control: Element) -> str:
    kind = control.get("type", "").lower()
    if kind in ("checkbox", "radio"):
        return tick(control.get("checked") is not None)
    if control.tag == "select":
        chosen = control.findall(".//option[@selected]") or control.findall(".//option")[:1]
        return ", ".join(option.text or "" for option in chosen)
    return "" if kind in ("hidden", "password") else str(control.get("value", ""))


def _table(rows: list[list[_Cell]]) -> str:
    """Pages and e-mails also use tables for layout. Those have one column, or hold headings or other tables."""
    texts = [cell.text for row in rows for cell in row]
    holds_more = any(NEW_PAGE in text or (" | " in text and "\n" in text) for text in texts)
    if holds_more or all(len(row) < 2 for row in rows):
        return "\n".join(texts)
    lines = []
    above: dict[int, _Cell] = {}  # by column: what reaches down from earlier rows
    cells = 0
    for row in filter(None, rows):
        placed = {column: cell for column, cell in above.items() if cell.rows > 0}
        column = 0
        for cell in row:
            while column in placed:
                column += 1
            for offset in range(max(1, min(cell.columns, MAX_COLUMNS - column))):
                placed[column + offset] = _Cell("" if offset else cell.text, 1, cell.rows)
        if (cells := cells + max(placed) + 1) > MAX_CELLS:
            raise TooLarge(TOO_INTRICATE)
        lines.append(table_row(placed[at].text if at in placed else "" for at in range(max(placed) + 1)))
        above = {at: _Cell(under_merged(cell.text), 1, cell.rows - 1) for at, cell in placed.items()}
    return "\n".join(lines).replace(INDENT, " ")
