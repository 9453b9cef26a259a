"""Reading GBNF, llama.cpp's notation for grammars."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from engines.types.errors import BadInput

MAX_DEPTH = 100  # of brackets and repetitions
MAX_REPEATS = 2000  # as in llama.cpp, a larger maximum is none at all
LAST_CHARACTER = 0x10FFFF

_SPACE = re.compile(r"(?:[ \t]|#[^\r\n]*)*")
_SPACE_AND_LINES = re.compile(r"(?:[ \t\r\n]|#[^\r\n]*)*")
_NAME = re.compile(r"[\w-]+", re.ASCII)
_CHARACTER = re.compile(r'\\x[0-9a-fA-F]{2}|\\u[0-9a-fA-F]{4}|\\U[0-9a-fA-F]{8}|\\[-tnr\\"\[\]]|[^\\]')
_TOKEN = re.compile(r"(!?)(<[^>]*>)")
_REPETITION = re.compile(r"[*+?]|\{\s*([0-9]{1,20})\s*(,)?\s*([0-9]{1,20})?\s*\}")
_LINE_END = re.compile(r"[\r\n]|\Z")
_ESCAPES = {"t": "\t", "n": "\n", "r": "\r"}
_BOUNDS = {"*": (0, None), "+": (1, None), "?": (0, 1)}


@dataclass(frozen=True)
class Character:
    """Any one character within the ranges, or outside them."""

    ranges: tuple[tuple[int, int], ...]  # of code points, with both ends
    negated: bool = False


@dataclass(frozen=True)
class TokenMatch:
    """One token of the model's, or any other."""

    text: str  # such as <think>, or ids such as <[5,7-9]>
    negated: bool


@dataclass(frozen=True)
class Reference:
    name: str


@dataclass(frozen=True)
class Series:
    items: "tuple[Expression, ...]"


@dataclass(frozen=True)
class Choice:
    items: "tuple[Expression, ...]"


@dataclass(frozen=True)
class Repetition:
    item: "Expression"
    least: int
    most: int | None


Expression = Character | TokenMatch | Reference | Series | Choice | Repetition


def parse_gbnf(text: str) -> dict[str, Expression]:
    """The rules by name. Of two with one name, the later counts."""
    return dict(_Parser(text).rules())


def walk(expression: Expression) -> Iterator[Expression]:
    """An expression, and all that it is made of."""
    waiting = [expression]
    while waiting:
        each = waiting.pop()
        yield each
        if isinstance(each, Series | Choice):
            waiting += each.items
        elif isinstance(each, Repetition):
            waiting.append(each.item)


def not_gbnf(cause: str) -> BadInput:
    return BadInput(f"The grammar is not valid GBNF: {cause}.")


class _Parser:
    """Recursive descent. A line break ends a rule, except after `::=` or `|` and inside brackets."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._at = 0

    def rules(self) -> Iterator[tuple[str, Expression]]:
        self._match(_SPACE_AND_LINES)
        while self._at < len(self._text):
            name = self._require(_NAME, "the name of a rule")[0]
            self._match(_SPACE)
            if not self._take("::="):
                raise self._expected("::=")
            yield name, self._choice(0)
            self._require(_LINE_END, "the end of the rule")
            self._match(_SPACE_AND_LINES)

    def _choice(self, depth: int) -> Choice:
        options = [self._series(depth)]
        while self._take("|"):
            options.append(self._series(depth))
        return Choice(tuple(options))

    def _series(self, depth: int) -> Series:
        space = _SPACE_AND_LINES if depth else _SPACE
        items = []
        self._match(_SPACE_AND_LINES)
        while item := self._item(depth):
            self._match(space)
            item_depth = depth
            while repetition := self._match(_REPETITION):
                item_depth = self._deeper(item_depth)
                item = Repetition(item, *self._bounds(repetition))
                self._match(space)
            items.append(item)
        return Series(tuple(items))

    def _item(self, depth: int) -> Expression | None:
        if self._take('"'):
            return self._literal()
        if self._take("["):
            return self._character_class()
        if self._take("."):
            return Character(((0, LAST_CHARACTER),))
        if self._take("("):
            group = self._choice(self._deeper(depth))
            if not self._take(")"):
                raise self._expected(")")
            return group
        if token := self._match(_TOKEN):
            return TokenMatch(token[2], negated=bool(token[1]))
        name = self._match(_NAME)
        return Reference(name[0]) if name else None

    def _literal(self) -> Series:
        points = []
        while not self._take('"'):
            points.append(self._code_point())
        return Series(tuple(Character(((point, point),)) for point in points))

    def _character_class(self) -> Expression:
        negated = self._take("^")
        ranges = []
        while not self._take("]"):
            first = self._code_point()
            is_range = not self._text.startswith("-]", self._at) and self._take("-")
            ranges.append((first, self._code_point() if is_range else first))
        return Character(tuple(ranges), negated) if ranges else Series(())

    def _code_point(self) -> int:
        written = self._require(_CHARACTER, "a character, or the end of the quotation or class")[0]
        if len(written) > 2:
            return int(written[2:], 16)
        return ord(_ESCAPES.get(written[1], written[1]) if len(written) == 2 else written)

    def _bounds(self, repetition: re.Match[str]) -> tuple[int, int | None]:
        if repetition[0] in _BOUNDS:
            return _BOUNDS[repetition[0]]
        least = int(repetition[1])
        most = int(repetition[3] or MAX_REPEATS + 1) if repetition[2] else least
        if least > min(most, MAX_REPEATS):
            raise self._expected(f"a least number of repeats that is no more than the most, or than {MAX_REPEATS:,},")
        return least, most if most <= MAX_REPEATS else None

    def _deeper(self, depth: int) -> int:
        if depth == MAX_DEPTH:
            raise not_gbnf(f"it is nested more than {MAX_DEPTH} deep")
        return depth + 1

    def _take(self, text: str) -> bool:
        found = self._text.startswith(text, self._at)
        if found:
            self._at += len(text)
        return found

    def _match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        match = pattern.match(self._text, self._at)
        if match:
            self._at = match.end()
        return match

    def _require(self, pattern: re.Pattern[str], what: str) -> re.Match[str]:
        match = self._match(pattern)
        if not match:
            raise self._expected(what)
        return match

    def _expected(self, what: str) -> BadInput:
        line = self._text.count("\n", 0, self._at) + 1
        rest = self._text[self._at : self._at + 20]
        return not_gbnf(f"expected {what} on line {line}, " + (f"before {rest!r}" if rest else "at its end"))
