"""A GBNF grammar in llguidance's Lark syntax, with the same language.

llguidance cuts a text into terminals greedily and never goes back, where GBNF knows only characters. Its own converter
ignores that, so under it `word ::= [a-z]+` followed by "s" can never end. Here either the whole grammar is one
terminal, which is quickest, or each character is one.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter

from engines.worker.generation.output.gbnf_syntax import (
    LAST_CHARACTER,
    Character,
    Choice,
    Expression,
    Reference,
    Repetition,
    Series,
    TokenMatch,
    not_gbnf,
    parse_gbnf,
    walk,
)

Rules = Mapping[str, Expression]
Encode = Callable[[str], Sequence[int]]

MAX_OPTIONS = 50  # that the parser follows side by side
# Otherwise llguidance spells out all the text that a grammar forces, which can be without end.
_OPTIONS = '%llguidance {"no_forcing": true}'
_TOKEN_IDS = re.compile(r"<\[([0-9,-]+)\]>")
_ENCODABLE = ((0, 0xD7FF), (0xE000, LAST_CHARACTER))  # UTF-8 has no surrogates


def gbnf_as_lark(text: str, encode: Encode) -> str:
    """`encode` finds the tokens that the grammar names by their text."""
    rules = {name: _without_tail_recursion(name, body) for name, body in _used(parse_gbnf(text)).items()}
    try:
        return _Writer(rules, encode).grammar()
    except RecursionError:
        raise not_gbnf("it is nested too deeply") from None


def _references(expression: Expression) -> list[str]:
    return [each.name for each in walk(expression) if isinstance(each, Reference)]


def _used(rules: Rules) -> Rules:
    """The root, and the rules that it leads to."""
    used = {}
    waiting = ["root"]
    while waiting:
        name = waiting.pop()
        if name not in rules:
            raise not_gbnf(f"it has no rule named {name[:60]}")
        if name not in used:
            used[name] = rules[name]
            waiting += _references(rules[name])
    return used


def _is_regular(rules: Rules) -> bool:
    if any(isinstance(each, TokenMatch) for body in rules.values() for each in walk(body)):
        return False
    try:
        TopologicalSorter({name: _references(body) for name, body in rules.items()}).prepare()
    except CycleError:
        return False
    return True


def _without_tail_recursion(name: str, body: Expression) -> Expression:
    """`a ::= x a | y` is `x* y`. Left as it is, each character would cost an Earley parser more than the last."""
    again, end = _split_tail(body, Reference(name))
    if again is None:
        return body
    # A rule with no way out is how people ask for an answer that never ends. A model never writes this way out.
    return Series((Repetition(again, 0, None), end or Character(())))


def _split_tail(expression: Expression, tail: Reference) -> tuple[Expression | None, Expression | None]:
    """The expression as `again tail | end`. None stands for no such case."""
    match expression:
        case Reference() if expression == tail:
            return Series(()), None
        case Repetition(item, 0, 1):
            return _split_tail(Choice((item, Series(()))), tail)
        case Series((*lead, last)):
            again, end = _split_tail(last, tail)
            return again and Series((*lead, again)), end and Series((*lead, end))
        case Choice(items):
            agains, ends = zip(*(_split_tail(item, tail) for item in items), strict=True)
            return _any_of(agains), _any_of(ends)
    return None, expression


def _any_of(options: Sequence[Expression | None]) -> Expression | None:
    present = tuple(filter(None, options))
    return Choice(present) if present else None


def _factored(options: Sequence[Expression]) -> list[Expression]:
    """Options that begin with the same character become one, so that a long list of words is a tree."""
    rests: defaultdict[Character, list[Expression]] = defaultdict(list)
    others = []
    for option in options:
        items = _flattened(option)
        if items and isinstance(items[0], Character):
            rests[items[0]].append(Series(tuple(items[1:])))
        else:
            others.append(option)
    return [*others, *(Series((first, Choice(tuple(rest)))) for first, rest in rests.items())]


def _flattened(expression: Expression) -> list[Expression]:
    if isinstance(expression, Series):
        return [inner for item in expression.items for inner in _flattened(item)]
    return [expression]


class _Writer:
    """Writes rules in Lark's syntax. Each bracket gets a rule of its own, since llguidance nests only a few."""

    def __init__(self, rules: Rules, encode: Encode) -> None:
        self._rules = rules
        self._encode = encode
        self._is_regular = _is_regular(rules)
        self._prefix = "T" if self._is_regular else "r"  # a name in capitals is a terminal's
        self._names = {name: f"{self._prefix}{number}" for number, name in enumerate(rules)}
        self._brackets: list[str] = []

    def grammar(self) -> str:
        named = [f"{self._names[name]}: {self._write(body)}" for name, body in self._rules.items()]
        return "\n".join([_OPTIONS, f"start: {self._names['root']}", *named, *self._brackets])

    def _write(self, expression: Expression) -> str:
        match expression:
            case Character():
                return _character_class(expression)
            case Reference(name):
                return self._names[name]
            case TokenMatch():
                return self._token(expression)
            case Series(items):
                return " ".join(map(self._write, items)) or '""'
            case Choice((item,)):
                return self._write(item)
            case Choice(items):
                options = items if self._is_regular or len(items) <= MAX_OPTIONS else _factored(items)
                return self._bracket(" | ".join(map(self._write, options)))
            case Repetition(item, least, most):
                return '""' if most == 0 else f"{self._bracket(self._write(item))}{{{least},{most or ''}}}"

    def _bracket(self, body: str) -> str:
        name = f"{self._prefix}_{len(self._brackets)}"
        self._brackets.append(f"{name}: {body}")
        return name

    def _token(self, token: TokenMatch) -> str:
        if listed := _TOKEN_IDS.fullmatch(token.text):
            ids = listed[1]
        elif len(encoded := self._encode(token.text)) == 1:
            ids = str(encoded[0])
        else:
            raise not_gbnf(f"{token.text[:60]} is not one token of this model")
        return f"<[^{ids}]>" if token.negated else f"<[{ids}]>"


@lru_cache(1024)
def _character_class(character: Character) -> str:
    clipped = ((max(first, low), min(last, high)) for first, last in character.ranges for low, high in _ENCODABLE)
    ranges = "".join(rf"\x{{{first:x}}}-\x{{{last:x}}}" for first, last in clipped if first <= last)
    if not ranges:
        return "/(?s:.)/" if character.negated else r"/\x{10ffff}/"  # which Unicode keeps out of all text
    return f"/[^{ranges}]/" if character.negated else f"/[{ranges}]/"
