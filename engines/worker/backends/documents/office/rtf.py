"""RTF files.

anydoc follows bold, italic and struck text through RTF's groups, but not raised, lowered or hidden text. Plain text
has no use for the first two, so their control words are taken over: bold stands for raised, and italic for lowered.
"""

import re

import anydoc

from engines.types.documents import Document
from engines.worker.backends.documents.notation import PRIVATE_CODES, in_font, lowered, raised, symbols_of
from engines.worker.backends.documents.office.blocks import read_blocks
from engines.worker.backends.documents.omissions import noting
from engines.worker.backends.documents.steps import Steps, for_each

TOKEN = re.compile(r"\\([a-z]+)(-?\d{1,9})? ?|\\'([0-9a-fA-F]{2})|\\.|[{}]|[^\\{}]+", re.DOTALL)
FONT = re.compile(r"\\f(\d+)(?:\\[a-z]+-?\d* ?|\s|\{\\\*[^{}]*\})*+([^\\{};]+)[;{]")
SYMBOL_FIELD = re.compile(r'SYMBOL (\d+) \\\\f "([^"]{1,40})"[^{}]{0,40}\}+\s*\{\\fldrslt[^{}]{0,80}(?=\})')
MARGINS = [margin + pages for margin in ("header", "footer") for pages in ("", "l", "r", "f")]
# What replaces each control word. {} is its parameter.
REPLACEMENTS = {
    **dict.fromkeys(["b", "i", *MARGINS], ""),
    "super": r"\b\i0 ",
    "sub": r"\i\b0 ",
    "nosupersub": r"\b0\i0 ",
    "v": r"\strike{} ",
    "deleted": r"\strike{} ",
    "annotation": r"\footnote ",
}


def read_rtf(data: bytes) -> Steps[Document]:
    source = SYMBOL_FIELD.sub(_fill_symbol_field, data.decode("latin-1")).replace("\\*\\annotation", "\\annotation")
    rewriter = _Rewriter(source)
    yield from for_each(TOKEN.finditer(source), rewriter.visit)
    document = yield from read_blocks("".join(rewriter.output).encode("latin-1"), "rtf", restyle=_restyle)
    has_choices = "FORMCHECKBOX" in source or "FORMDROPDOWN" in source
    return noting(document, "The form's ticks and choices were not read. Save it as .docx." if has_choices else "")


class _Rewriter:
    """Replaces control words, and writes the text of symbol fonts as the characters that it shows."""

    def __init__(self, source: str) -> None:
        self.output: list[str] = []
        start = max(0, source.find("\\fonttbl"))
        end = re.compile(r";\s*\}\s*\}|;\s*\}(?!\s*\{\\f)|$").search(source, start)
        self._fonts_end = end.end() if end and start else 0
        declared = FONT.findall(source, start, self._fonts_end)
        self._symbol_fonts = {number: name for number, name in declared if symbols_of(name)}
        # A list's numbers are also saved as they were shown, which is surer than counting them again.
        self._replacements = REPLACEMENTS | ({"listtext": "", "ls": ""} if "\\listtext" in source else {})
        self._fonts = [""]  # the symbol font of each open group
        self._verbatim_until = self._fonts_end
        self._follows_unicode = False  # so this token is the stand-in for older programs

    def visit(self, token: re.Match[str]) -> None:
        self.output.append(token[0] if token.start() < self._verbatim_until else self._rewritten(token))

    def _rewritten(self, token: re.Match[str]) -> str:
        word, parameter, byte = token.groups("")
        font = self._fonts[-1]
        is_stand_in, self._follows_unicode = self._follows_unicode, word == "u"
        if token[0] == "{":
            self._fonts.append(font)
        elif token[0] == "}":
            self._fonts[-1:] = [""] if len(self._fonts) == 1 else []
        elif word in ("f", "plain"):
            self._fonts[-1] = self._symbol_fonts.get(parameter, "")
        elif word == "bin":
            self._verbatim_until = token.end() + int(parameter or 0)
        elif word in self._replacements:
            return self._replacements[word].format(parameter) or "{}"  # an empty group ends the word before it
        elif font and word == "u" and parameter and int(parameter) % 0x10000 >= PRIVATE_CODES:
            return f"\\u{ord(in_font(chr(int(parameter) % 0x10000), font))} "
        elif font and not is_stand_in and (byte or not token[0].startswith("\\")):
            return _escaped(in_font(chr(int(byte, 16)) if byte else re.sub("[\r\n]", "", token[0]), font))
        return token[0]


def _fill_symbol_field(field: re.Match[str]) -> str:
    """Word writes an inserted symbol as a field with an empty result."""
    return field[0] + _escaped(in_font(chr(int(field[1]) % 0x10000), field[2]))


def _escaped(text: str) -> str:
    return "{\\uc0" + "".join(f"\\u{ord(char)} " for char in text) + "}"


def _restyle(text: str, style: anydoc.Style) -> str:
    return raised(text) if style.bold else lowered(text) if style.italic else text
