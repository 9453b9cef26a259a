"""A ZIP archive of XML parts, as Office, OpenDocument and EPUB files are."""

import io
import mimetypes
import posixpath
import zipfile
from typing import Any, NamedTuple
from urllib.parse import unquote

from lxml import etree

from engines.types.errors import TooLarge
from engines.types.limits import MEGABYTE
from engines.worker.backends.documents.steps import Allowance

Element = Any  # lxml's, which has no types

ZIP = b"PK\x03\x04"
MAX_TAGS = 4_000_000  # in one part. anydoc takes half as many elements, and each costs about 400 bytes.
TOO_INTRICATE = "The file has too many cells or paragraphs to read. Split it, or save it as CSV or text."


class Link(NamedTuple):
    """An Office relationship from one part to another."""

    kind: str  # such as "header"
    part: str


class Package:
    """The parts that `xml` gives may be changed, and `save` writes the archive again with those changes."""

    def __init__(self, data: bytes, allowance: Allowance) -> None:
        self._archive = zipfile.ZipFile(io.BytesIO(data))
        self._parsed: dict[str, Element] = {}
        members = self._archive.infolist()
        self.names = {member.filename for member in members}
        # Parsed XML takes ten times its size in memory. Pictures are not parsed, and hardly shrink in an archive.
        growth = max(0, sum(member.file_size for member in members) - len(data))
        allowance.take("document_mb", growth / MEGABYTE, "The file unpacks to over {} MB")

    def read(self, name: str) -> bytes:
        return self._archive.read(name)

    def xml(self, name: str) -> Element:
        if name not in self._parsed:
            self._parsed[name] = parse_xml(self.read(name))
        return self._parsed[name]

    def links(self, name: str) -> dict[str, Link]:
        """A part's relationships by their ids, without those that lead to no part."""
        folder, file = posixpath.split(name)
        listing = posixpath.join(folder, "_rels", f"{file}.rels")
        links = {
            entry.get("Id"): Link(entry.get("Type", "").rpartition("/")[2], beside(name, entry.get("Target", "")))
            for entry in (self.xml(listing) if listing in self.names else ())
        }
        return {key: link for key, link in links.items() if link.part in self.names}

    def linked(self, name: str, *kinds: str) -> list[str]:
        return [link.part for link in self.links(name).values() if link.kind in kinds]

    def main_part(self) -> str:
        return self.linked("", "officeDocument")[0]

    def save(self) -> bytes:
        """The last use of a package. Pictures and recordings are left empty, since nothing reads them."""
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for name in sorted(self.names):
                if name in self._parsed:
                    archive.writestr(name, etree.tostring(self._parsed.pop(name), encoding="utf-8"))
                else:
                    is_media = (mimetypes.guess_type(name)[0] or "").startswith(("image", "audio", "video"))
                    archive.writestr(name, b"" if is_media else self.read(name))
        return buffer.getvalue()


def parse_xml(data: bytes) -> Element:
    if data.count(b"<") > MAX_TAGS:
        raise TooLarge(TOO_INTRICATE)
    parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True)
    return etree.fromstring(data, parser)


def beside(part: str, reference: str) -> str:
    """The name of the part that `part` refers to."""
    return posixpath.normpath(posixpath.join("/", posixpath.dirname(part), unquote(reference))).lstrip("/")


def local_name(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def attribute(element: Element | None, name: str) -> str:
    """An attribute in any namespace, since Strict Open XML has namespaces of its own. A missing one is empty."""
    entries = () if element is None else element.items()
    return next((str(value) for key, value in entries if key.rpartition("}")[2] == name), "")


def link_id(element: Element) -> str:
    """The `r:id` of an element, which may have a plain `id` too."""
    return next((str(value) for key, value in element.items() if key.endswith("}id")), "")


def text_of(element: Element) -> str:
    """The text runs in a stretch of Open XML, with a space between paragraphs."""
    pieces = element.iter("{*}t", "{*}p", "{*}br", "{*}tab")
    return "".join((piece.text or "") if local_name(piece) == "t" else " " for piece in pieces).strip()


def add(parent: Element, path: str, text: str | None = None, **attributes: str) -> Element:
    """Append nested elements, such as "p/r/t", in the parent's namespace. The innermost gets the rest."""
    namespace = parent.tag.removesuffix(local_name(parent))
    for name in path.split("/"):
        parent = etree.SubElement(parent, namespace + name)
    parent.text = text
    parent.attrib.update(attributes)
    return parent


def become(element: Element, name: str, text: str | None = None) -> Element:
    """Empty an element in its place, and give it another name in its namespace."""
    element.clear(keep_tail=True)
    element.tag = element.tag.removesuffix(local_name(element)) + name
    element.text = text
    return element
