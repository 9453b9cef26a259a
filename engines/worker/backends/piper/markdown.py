"""The words of a clause of Markdown, in any language.

A clause may begin or end inside emphasis, so it is not a document that a parser could read.
"""

import html
import re
import unicodedata

from engines.types.voice import Clause

UNSPOKEN = {"code": "Code omitted.", "formula": "Formula omitted.", "silent": ""}
CELL_MARKS = {**dict.fromkeys("✅✓✔☑", "yes"), **dict.fromkeys("❌✗✘✖", "no")}
TEX_SIGNS = {"times": "×", "cdot": "×", "div": "÷", "pm": "±", "approx": "≈", "le": "≤", "leq": "≤", "ge": "≥"}
TEX_SIGNS |= {"geq": "≥", "ne": "≠", "neq": "≠", "pi": "π", "%": "%"}

_LINE_MARKS = re.compile(r"[\s>]*(?:#{1,6}\s+|[-*+•]\s+(?:\[[ xX]\]\s+)?)?(?:[*_]*(?P<number>\d{1,3})[.)][*_]*\s)?")
_RULE_OR_REFERENCE = re.compile(r"[-=*_|:\s]*|\s*\[[^\]^]+\]:\s+\S+.*", re.DOTALL)
_FORMULA = re.compile(r"\$\$(.+?)\$\$|\\[(\[](.+?)\\[)\]]|(?<![\w$])\$(?!\s)([^$]+)(?<![\s(/–-])\$(?![\w$])")
_TARGET = r"\((?:[^()]|\([^()]*\))*\)"
_ADDRESS = re.compile(r"<?\b(?:https?://(?:www\.)?|www\.)(?P<host>[\w.-]*\w)(?P<path>[^\s>]*[^\s>.,;:!?)*_])?>?")
_TAG = re.compile(r"</?(?:a|b|br|code|details|div|em|i|img|kbd|li|ol|p|span|strong|sub|summary|sup|u|ul)\b[^<>]*>")
_EMOJI = re.compile("[\U0001f000-\U0001faff\u2300-\u23ff\u2500-\u27bf\u2b00-\u2bff\ufe0f\u20e3]")
_UNREADABLE = re.compile(r"(?=[A-Za-z+/=]*\d)[A-Za-z\d+/=]{32,}")  # a hash, a key or base64
_ENDING = re.compile(r"""[.!?…,;:。！？，；、।؟،]["'”’»)]*$""")


def plain_words(clause: Clause) -> str:
    """Empty if there is nothing to say."""
    if clause.kind != "prose":
        return UNSPOKEN[clause.kind]
    text = clause.text
    if _RULE_OR_REFERENCE.fullmatch(text):
        return ""
    if clause.opens_line and (marks := _LINE_MARKS.match(text)):
        text = (f"{marks['number']}, " if marks["number"] else "") + text[marks.end() :]
    text = " ".join(_inline(_cells(text)).split()).strip(", ")
    if not any(character.isalnum() for character in text):
        return ""
    if _ENDING.search(text):
        return text
    # The voice takes its tune from the last mark. A clause that ends in a space is cut from a longer sentence.
    return text + ("," if clause.text.endswith((" ", ",")) else ".")


def _cells(text: str) -> str:
    """A table's row is read as a list."""
    cells = [cell.strip() for cell in re.split(r"(?<!\\)\|", text)]
    return ", ".join(CELL_MARKS.get(cell.rstrip("\ufe0f"), cell) for cell in cells if cell) if cells[1:] else text


def _inline(text: str) -> str:
    text = _FORMULA.sub(_formula, text)
    text = re.sub(rf"!\[([^\]]*)\]{_TARGET}", lambda picture: f"Picture: {picture[1]}".rstrip(": "), text)
    text = re.sub(rf"\[([^\]]*)\]{_TARGET}", r"\1", text)
    text = _ADDRESS.sub(
        lambda link: f"a link to {link['host']}" if link["path"] not in (None, "/") else link["host"], text
    )
    text = html.unescape(_TAG.sub(" ", text))
    text = re.sub(r"\[\^\w+\]|(?<=[\s.,])\[\d{1,2}\](?=[\s.,]|$)", "", text)  # footnotes and citations
    text = re.sub(r"(?<=[\w)]) \* (?=[\w(])|(?<=\d)\*(?=\d)", " × ", text)
    text = re.sub(r"[*`]|~~|\\(?=\W)", "", text)
    text = re.sub(r"[_\[\]{}]", " ", text)  # Piper would take what stands in [[ ]] for phonemes
    text = _UNREADABLE.sub("a long code", _EMOJI.sub(" ", text))
    text = "".join(character for character in text if character.isspace() or unicodedata.category(character)[0] != "C")
    return re.sub(r"(?<!\s)\s+(?=[.,!?](?:\s|$))", "", text)


def _formula(found: re.Match[str]) -> str:
    """Arithmetic is read. Anything that needs more of TeX is only announced."""
    tex = re.sub(r"\\frac\{(\w+)\}\{(\w+)\}", r"\1/\2", found[found.lastindex or 0])
    tex = re.sub(r"\\(?:text|boxed|mathbf)\{([^{}]*)\}", r"\1", tex)
    tex = re.sub(r"\\([a-z]+|%)", lambda command: f" {TEX_SIGNS.get(command[1], command[0])} ", tex)
    return "a formula" if "\\" in tex else re.sub(r"\{(\w+)\}", r"\1", tex).replace("-", " − ")
