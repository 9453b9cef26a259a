"""How plain text writes what a page shows by position or by font: raised digits, symbols, ticks and tables."""

import re
from collections.abc import Iterable

from engines.worker.backends.documents.omissions import Omission

RIGHT_TO_LEFT = re.compile(
    "[\u0590-\u065f\u066a-\u06ef\u06fa-\u08ff\ufb1d-\ufdcf\ufdf0-\ufdff\ufe70-\ufefc]"
)  # but digits
TICKED = "☒"
UNTICKED = "☐"

SUPERSCRIPTS = dict(zip("0123456789+-−–=()n, ", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻⁼⁽⁾ⁿ, ", strict=True))
SUBSCRIPTS = dict(zip("0123456789+-−–=(), ", "₀₁₂₃₄₅₆₇₈₉₊₋₋₋₌₍₎, ", strict=True))
ORDINAL_ENDINGS = {"st", "nd", "rd", "th", "e", "er", "re", "ème"}
MAX_SCRIPT_CHARS = 20  # Longer text is raised only to make it small.

# Symbol fonts have their glyphs at the codes of ordinary letters, or at those codes plus this.
PRIVATE_CODES = 0xF000
SYMBOL = {
    **dict(enumerate(" !∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_", 0x20)),
    **dict(enumerate("‾αβχδεφγηιϕκλμνοπθρστυϖωξψζ{|}∼", 0x60)),
    **dict(enumerate("€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓◊⟨®©™∑", 0xA0)),
    0xF1: "⟩",
    0xF2: "∫",
}
WINGDINGS = {
    **dict.fromkeys(b"\x6f\x70\x71\x72\xa8", UNTICKED),
    **dict.fromkeys(b"\x78\xfd\xfe", TICKED),
    **dict.fromkeys(b"\x6c\x6e\x75\x76\x77\x9f\xa7\xd8", "•"),
    **dict(zip(b" JL\xa1\xdf\xe0\xe7\xe8\xfb\xfc", " ☺☹○←→←→✗✓", strict=True)),
}
WINGDINGS_2 = {**dict.fromkeys(b"QRST", TICKED), **dict(zip(b" OP\x2a\xa3", " ✗✓☐☐", strict=True))}
SYMBOL_FONTS: dict[str, dict[int, str]] = {
    "symbol": SYMBOL,
    "symbolmt": SYMBOL,
    "wingdings": WINGDINGS,
    "wingdings-regular": WINGDINGS,
    "wingdings2": WINGDINGS_2,
    "wingdings3": {0x20: " "},
    "webdings": {0x20: " "},
}


def is_right_to_left(text: str) -> bool:
    return not text.isascii() and 2 * len(RIGHT_TO_LEFT.findall(text)) > sum(map(str.isalpha, text))


def tick(is_ticked: bool) -> str:
    return TICKED if is_ticked else UNTICKED


def raised(text: str) -> str:
    return text if text.strip() in ORDINAL_ENDINGS else _script(text, SUPERSCRIPTS, "^")


def lowered(text: str) -> str:
    return _script(text, SUBSCRIPTS, "_")


SCRIPTS = {"superscript": raised, "subscript": lowered}  # by their names in Office files


def _script(text: str, forms: dict[str, str], sign: str) -> str:
    core = text.strip()
    if all(char in forms for char in core):
        return "".join(forms.get(char, char) for char in text)
    is_set_apart = core.startswith("[") or not any(map(str.isalnum, core))
    if is_set_apart or len(core) > MAX_SCRIPT_CHARS:
        return text
    return text.replace(core, sign + core if len(core) == 1 else f"{sign}({core})")


def symbols_of(font: str) -> dict[int, str] | None:
    """What each code shows, if the font is one of symbols."""
    return SYMBOL_FONTS.get(font.lower().replace(" ", "").strip("'\""))


def in_font(text: str, font: str) -> str:
    """The characters that a reader sees: in the font Symbol, an m is a μ."""
    symbols = symbols_of(font)
    if symbols is None:
        return text
    codes = ((char, ord(char) - PRIVATE_CODES * is_private(char)) for char in text)
    return "".join(symbols.get(code, Omission.SYMBOL) if 0x20 <= code <= 0xFF else char for char, code in codes)


def is_private(char: str) -> bool:
    return PRIVATE_CODES <= ord(char) <= PRIVATE_CODES + 0xFF


def comment(text: str, author: str | None = None) -> str:
    source = f" by {author}" if author else ""
    return f" [Comment{source}: {one_line(text)}]"


def picture(description: str) -> str:
    return (f" [Picture: {one_line(description)}] " if description.strip() else "") + Omission.PICTURE


def one_line(text: str) -> str:
    return " ".join(text.split())


def table_row(cells: Iterable[str]) -> str:
    """A blank cell keeps its place, so that each value stays in its column."""
    texts = [one_line(cell).replace("|", "\\|") for cell in cells]
    return one_line(" | ".join(texts)) if any(texts) else ""


def under_merged(text: str) -> str:
    """What stands in the further rows of a cell that spans several. A label is repeated, and a paragraph is not."""
    return text if len(text) <= 100 else ""
