"""A page's characters as runs of print, judged by where they stand and not by the order in which they were drawn.

PDFium's coordinates are points from the bottom left. Text may run in any direction, so each direction has a view of
the page in which its text is upright, and in which y grows downwards.
"""

import ctypes
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, repeat

import numpy as np
import pypdfium2 as pdfium
from numpy.typing import NDArray
from pypdfium2 import raw

from engines.worker.backends.documents.layout import TextRun
from engines.worker.backends.documents.notation import RIGHT_TO_LEFT, TICKED, in_font, lowered, raised, symbols_of
from engines.worker.backends.documents.omissions import Omission

Box = tuple[
    float, float, float, float
]  # left, bottom, right and top on the page; left, top, right and bottom in a view

# In ems.
ASCENT = 0.8
CELL_GAP = 0.85  # a wider gap ends a run
SPACE = 0.15  # a wider gap is a space
LEADER = re.compile(r"_{4,}|(?:\. ?){6,}")  # a line to write on, or dots that lead to a page number
UNMAPPED = re.compile("[\x00\x01\x03-\x08\x0e-\x1f\x7f-\x9f\ue000-\uf8ff\ufdd0-\ufdef\ufffd]")
BROKEN_WORD = re.compile("[\x02\ufffe]")  # PDFium's marks for a hyphen at the end of a line
PRESENTATION_FORMS = re.compile("[\ufb00-\ufdcf\ufdf0-\ufdff\ufe70-\ufefc]+")  # ligatures, and Arabic's joined letters
# PDFium misplaces these spaces when it turns right-to-left text round.
BEFORE_VOWEL_MARK = re.compile(" (?=[\u064b-\u0652\u05b0-\u05bd])")
LATIN_THEN_RIGHT_TO_LEFT = re.compile("(?<=[A-Za-z])(?=[\u05d0-\u05ea\u0621-\u064a])")
ACCENTS = dict(
    zip("`´ˆ˜¯˘˙¨˚˝ˇ¸˛", "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327\u0328", strict=True)
)
ACCENT = re.compile(f"[{''.join(ACCENTS)}]")
EMPTY_BOX = re.compile("[☐□❏❑]")
SAMPLES = 15  # characters that are asked for the page's main direction

# These are called for each character. With plain addresses, and the GIL held, a call takes half as long.
_GET_UNICODE = ctypes.cast(raw.FPDFText_GetUnicode, ctypes.PYFUNCTYPE(ctypes.c_uint, ctypes.c_void_p, ctypes.c_int))
_GET_BOX = ctypes.cast(
    raw.FPDFText_GetLooseCharBox, ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p)
)


def in_view(box: Sequence[float], angle: int) -> Box:
    """A box of the page, as it is seen when text at `angle` degrees anticlockwise is upright."""
    if not angle:
        return box[0], -box[3], box[2], -box[1]
    cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
    corners = [(x, y) for x in box[::2] for y in box[1::2]]
    across = [x * cos + y * sin for x, y in corners]
    down = [x * sin - y * cos for x, y in corners]
    return min(across), min(down), max(across), max(down)


def _characters(text_page: pdfium.PdfTextPage) -> tuple[str, NDArray[np.float64]]:
    """A page's characters, and the box of each: [characters, 4]."""
    count = max(0, text_page.count_chars())
    address = ctypes.cast(text_page.raw, ctypes.c_void_p).value
    codes = np.fromiter(map(_GET_UNICODE, repeat(address), range(count)), "<u4", count).clip(max=0x10FFFF)
    boxes = np.zeros((count, 4), np.float32)  # PDFium writes left, top, right and bottom
    start = boxes.ctypes.data
    sum(map(_GET_BOX, repeat(address), range(count), range(start, start + boxes.nbytes, 16)))
    text = BROKEN_WORD.sub("-", codes.tobytes().decode("utf-32-le", "surrogatepass"))
    return text, np.nan_to_num(boxes[:, [0, 3, 2, 1]].astype(float))


def words_in_view(text_page: pdfium.PdfTextPage, angle: int) -> Iterator[TextRun]:
    """Each word by itself, just as it is drawn."""
    text, boxes = _characters(text_page)
    for word in re.finditer(r"[^\s-]+-?|-", text):  # the halves of a broken word lie on two lines
        own = boxes[word.start() : word.end()]
        yield TextRun(word[0], *in_view([*own[:, :2].min(axis=0).tolist(), *own[:, 2:].max(axis=0).tolist()], angle))


@dataclass
class _Piece:
    """Characters in one size on one baseline, and then the pieces that are joined to them."""

    angle: int
    size: float
    baseline: float
    left: float
    right: float
    follows_space: bool
    parts: list[tuple[Callable[[str], str], str]] = field(default_factory=list)  # how each is written, and its text

    def join(self, other: "_Piece") -> bool:
        """Take in the piece that was drawn next, if it goes on with this one."""
        size = max(self.size, other.size)
        gap = max(other.left - self.right, self.left - other.right) / size
        rise = (self.baseline - other.baseline) / size
        if other.angle != self.angle or not -1 < gap < CELL_GAP or abs(rise) > 0.7:
            return False
        is_spaced = gap > SPACE or (other.follows_space and gap > -SPACE)
        write: Callable[[str], str] = str
        if other.size < 0.9 * self.size and rise > 0.2 and gap < 0.4:
            write = raised
        elif other.size < 0.9 * self.size and -0.5 < rise < -0.08 and not is_spaced:
            write = lowered
        elif self.size < 0.9 * other.size and rise < -0.2 and len(self._plain()) < 4:  # a footnote's number
            self.parts = [(raised, self._plain())]
            self.size, self.baseline = other.size, other.baseline
        elif rise > 0.25 and not is_spaced and len(other._plain()) < 4:
            write = raised
        elif abs(rise) > 0.3:
            return False
        elif other.size > self.size:
            self.size, self.baseline = other.size, other.baseline
        self.parts += [(str, " ")] * is_spaced + [(write, other._plain())]
        self.left, self.right = min(self.left, other.left), max(self.right, other.right)
        return True

    def as_run(self, order: int) -> TextRun:
        groups = groupby(self.parts, lambda part: part[0])
        text = "".join(write("".join(text for _, text in parts)) for write, parts in groups)
        if not text.isascii():
            text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
            text = PRESENTATION_FORMS.sub(lambda forms: unicodedata.normalize("NFKC", forms[0]), text)
            text = unicodedata.normalize("NFC", BEFORE_VOWEL_MARK.sub("", LATIN_THEN_RIGHT_TO_LEFT.sub(" ", text)))
        top = self.baseline - ASCENT * self.size
        return TextRun(text, self.left, top, self.right, top + self.size, order)

    def _plain(self) -> str:
        return "".join(text for _, text in self.parts)


class Glyphs:
    """The characters of one page."""

    def __init__(self, text_page: pdfium.PdfTextPage) -> None:
        self._handle = text_page.raw
        text, self._boxes = _characters(text_page)
        if "____" in text or "...." in text or ". . ." in text:
            text = LEADER.sub(lambda leader: " " * len(leader[0]), text)
        self._chars = list(text)
        self._struck: set[int] = set()
        for unmapped in UNMAPPED.finditer(text):
            self._chars[unmapped.start()] = self._symbol(unmapped.start(), unmapped[0])
        self._shown = np.flatnonzero(~np.fromiter(map(str.isspace, self._chars), bool, len(text)))
        for accent in ACCENT.finditer(text):
            self._put_on_letter(accent.start())
        if RIGHT_TO_LEFT.search(text):
            self._order_ligatures(text)
        sampled = self._shown[:: len(self._shown) // SAMPLES + 1].tolist()
        angles = Counter(angle for index in sampled if (angle := self._angle_and_size(index)[0]) % 90 == 0)
        self.angle: int | None = angles.most_common(1)[0][0] if angles else None  # of most of the text

    @property
    def has_struck_text(self) -> bool:
        return bool(self._struck)

    def tick(self, is_ticked: Callable[[Sequence[float]], bool]) -> None:
        """Fill each printed box over which a tick is drawn."""
        for box in EMPTY_BOX.finditer("".join(char[:1] or " " for char in self._chars)):
            if is_ticked(self._boxes[box.start()].tolist()):
                self._chars[box.start()] = TICKED

    def strike(self, area: Box) -> None:
        """Leave out the characters in an area."""
        self._strike(self._shown[self._within(area)])

    def strike_along(self, rules: Sequence[Box]) -> None:
        """Leave out the characters that a level line runs through, if it begins and ends with them."""
        left, bottom, right, top = self._boxes[self._shown].T
        middle, height = (left + right) / 2, top - bottom
        low, high = bottom + 0.3 * height, bottom + 0.6 * height
        for start, lower_edge, end, upper_edge in rules:
            level = (lower_edge + upper_edge) / 2
            crossed = np.flatnonzero((low < level) & (level < high) & (start < middle) & (middle < end))
            if any(self._chars[index].isalnum() for index in self._shown[crossed].tolist()):
                overhang = max(left[crossed].min() - start, end - right[crossed].max())
                covered = (right[crossed] - left[crossed]).sum() / (end - start)
                if overhang < height[crossed].max() / 2 and 0.6 < covered < 1.3:
                    self._strike(self._shown[crossed])

    def runs(self) -> dict[int, list[TextRun]]:
        """By their angle, each in its own view."""
        joined: list[_Piece] = []
        for piece in self._pieces():
            if not joined or not joined[-1].join(piece):
                joined.append(piece)
        views: dict[int, dict[tuple[str, int, int], TextRun]] = {}
        for order, piece in enumerate(joined, 1):
            run = piece.as_run(order)
            if run.text.strip():  # Bold is sometimes made by printing a text twice.
                views.setdefault(piece.angle, {}).setdefault((run.text, round(run.left / 3), round(run.top / 3)), run)
        return {angle: list(runs.values()) for angle, runs in views.items()}

    def _pieces(self) -> Iterator[_Piece]:
        """Most characters follow the one before on its line. That is found for all at once, as there are many."""
        self._shown = np.setdiff1d(self._shown, list(self._struck)) if self._struck else self._shown
        if not len(self._shown):
            return
        boxes = self._boxes[self._shown]
        along, across = ((1, 3), (0, 2)) if self.angle in (90, 270) else ((0, 2), (1, 3))
        height = boxes[1:, across[1]] - boxes[1:, across[0]]
        shift = np.abs(np.diff(boxes[:, across], axis=0)).max(axis=1)
        gap = np.maximum(boxes[1:, along[0]] - boxes[:-1, along[1]], boxes[:-1, along[0]] - boxes[1:, along[1]])
        starts = np.flatnonzero(np.r_[True, (shift > 0.1 * height) | (gap > 0.5 * height)])
        extents = np.c_[np.minimum.reduceat(boxes[:, :2], starts), np.maximum.reduceat(boxes[:, 2:], starts)]
        ends = self._shown[np.r_[starts[1:], len(boxes)] - 1]
        x, y = ctypes.c_double(), ctypes.c_double()
        for first, last, extent in zip(self._shown[starts].tolist(), ends.tolist(), extents.tolist(), strict=True):
            angle, size = self._angle_and_size(first)
            raw.FPDFText_GetCharOrigin(self._handle, first, x, y)
            left, top, right, bottom = in_view(extent, angle)
            if not 0.3 * (bottom - top) < size < 3 * (bottom - top):  # a font that is scaled in its own way
                size = max(bottom - top, 1)
            baseline = in_view((x.value, y.value) * 2, angle)[1]
            text = " ".join("".join(self._chars[first : last + 1]).split())
            yield _Piece(angle, size, baseline, left, right, self._chars[first - 1] == " ", [(str, text)])

    def _angle_and_size(self, index: int) -> tuple[int, float]:
        matrix = raw.FS_MATRIX()
        raw.FPDFText_GetMatrix(self._handle, index, matrix)
        size = raw.FPDFText_GetFontSize(self._handle, index)
        degrees = math.degrees(math.atan2(matrix.b, matrix.a)) + 180 * (size < 0) - 90 * self._is_vertical(index)
        # A scan's text layer is a little askew.
        return 15 * round(degrees / 15) % 360, abs(size) * math.hypot(matrix.c, matrix.d)

    def _is_vertical(self, index: int) -> bool:
        """Chinese and Japanese may be written downwards, in upright characters."""
        if self._chars[index] < "\u3000":
            return False
        for other in (index + 1, index - 1):
            if 0 <= other < len(self._chars) and self._chars[other] >= "\u3000":
                across, up = np.abs(self._boxes[other, :2] - self._boxes[index, :2])
                return bool(up > 2 * across)
        return False

    def _symbol(self, index: int, char: str) -> str:
        name = ctypes.create_string_buffer(128)
        raw.FPDFText_GetFontInfo(self._handle, index, name, len(name), None)
        font = name.value.decode(errors="replace").rpartition("+")[2]  # a subset's name has a prefix
        shown = in_font(char, font) if symbols_of(font) else char
        return Omission.SYMBOL if UNMAPPED.match(shown) else shown

    def _put_on_letter(self, accent: int) -> None:
        """TeX draws an accent as a character of its own, over the letter."""
        at = int(np.searchsorted(self._shown, accent))
        middle = self._boxes[accent, ::2].mean()
        for letter in self._shown[max(0, at - 1) : at + 2][::-1].tolist():
            left, bottom, right, top = self._boxes[letter]
            is_under = left < middle < right and abs(self._boxes[accent, 1] - bottom) < top - bottom
            if is_under and self._chars[letter][:1].isalpha() and self._chars[letter] not in ACCENTS:
                self._chars[letter] = self._chars[letter].replace("ı", "i") + ACCENTS[self._chars[accent]]
                for between in range(min(letter, accent), max(letter, accent) + 1):
                    self._chars[between] = self._chars[between] if between == letter else ""
                self._shown = np.delete(self._shown, at)
                return

    def _order_ligatures(self, text: str) -> None:
        """PDFium turns right-to-left text round, and with it the letters of each glyph that stands for several."""
        for _, group in groupby(range(len(text)), lambda index: self._boxes[index].tobytes()):
            first, *rest = group
            if rest and all(map(RIGHT_TO_LEFT.match, text[first : rest[-1] + 1])):
                self._chars[first : rest[-1] + 1] = self._chars[first : rest[-1] + 1][::-1]

    def _within(self, area: Box) -> NDArray[np.bool_]:
        middles = (self._boxes[self._shown, :2] + self._boxes[self._shown, 2:]) / 2
        return np.asarray(((middles > area[:2]) & (middles < area[2:])).all(axis=1))

    def _strike(self, indices: NDArray[np.int_]) -> None:
        self._struck.update(indices.tolist())
        for index in indices.tolist():
            self._chars[index] = ""
