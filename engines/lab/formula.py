"""Formulas such as `king - man + woman`. Python's parser reads them; only the nodes below are ever acted on."""

import ast
import operator
import unicodedata
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from engines.types.errors import BadInput
from engines.types.messages import Floats

MAX_CHARS = 20_000
MAX_NODES = 400
LARGEST_NUMBER = 1e30
WEIGHT = "w"
_TYPOGRAPHY = str.maketrans({"“": '"', "”": '"', "„": '"', "−": "-", "×": "*", "\xa0": " "})
_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}
USAGE = {
    "blend": "blend(first, second, weight)",
    "tokens": "tokens(4649, 30)",
    "noise": "noise(rows=4, seed=1)",
    "image": 'image("photo.jpg")',
    "file": 'file("rows.npy") or file("rows.npz", "array name")',
    "project": 'project("features.npy", "matrix.npy", "bias.npy"), where the bias may be left out',
}
SYNTAX = 'Use words, "quoted text", numbers with a decimal point, + - * /, brackets and functions.'

Value = float | Floats


class RowSources(Protocol):
    """Where a formula's rows come from."""

    def text(self, text: str) -> Floats: ...
    def call(self, function: str, arguments: list[object], keywords: dict[str, object]) -> Floats: ...
    def warn(self, message: str) -> None: ...


class Formula:
    """A parsed expression that gives rows."""

    def __init__(self, source: str) -> None:
        if len(source) > MAX_CHARS:
            raise BadInput(f"A formula has {len(source):,} characters; the limit is {MAX_CHARS:,}.")
        # Text in straight quotes is taken as typed, so the typographic reading is only a second try.
        tree = _parse(source) or _parse(source.translate(_TYPOGRAPHY))
        if tree is None:
            hint = "Its brackets do not pair up." if source.count("(") != source.count(")") else SYNTAX
            raise BadInput(f"Cannot read the formula {source[:80]!r}. {hint}")
        nodes = list(ast.walk(tree))
        if len(nodes) > MAX_NODES:
            raise BadInput("The formula has too many terms.")
        self._tree = tree
        self.uses_weight = any(isinstance(node, ast.Name) and node.id == WEIGHT for node in nodes)
        self.pictures = tuple(dict.fromkeys(filter(None, map(_picture_name, nodes))))

    def evaluate(self, sources: RowSources, weight: float) -> Floats:
        with np.errstate(all="ignore"):  # an overflow is reported when the rows are checked
            value = _Evaluation(sources, weight).of(self._tree)
        if isinstance(value, float):
            raise BadInput('The formula is only a number. Put a number in quotes to use it as text: "42".')
        return value


def _parse(source: str) -> ast.expr | None:
    try:
        return ast.parse(source.strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


class _Evaluation:
    def __init__(self, sources: RowSources, weight: float) -> None:
        self._sources = sources
        self._weight = weight

    def of(self, node: ast.expr) -> Value:
        match node:
            case ast.Constant(int(number) | float(number)) if abs(number) < LARGEST_NUMBER:
                return float(number)
            case ast.Name(name) if name == WEIGHT:
                return float(self._weight)
            case ast.Name(text) | ast.Constant(str(text)):
                return self._sources.text(text)
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
                return -self.of(operand) if isinstance(sign, ast.USub) else self.of(operand)
            case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
                return self._apply(type(sign), self.of(left), self.of(right))
            case ast.Call(ast.Name("blend"), [first, second, weight], []):
                return self._blend(self.of(first), self.of(second), self.of(weight))
            case ast.Call(ast.Name("blend")):
                raise BadInput(f"Write {USAGE['blend']}.")
            case ast.Call(ast.Name(function)) if function not in USAGE:
                raise BadInput(f"There is no function {function[:80]}. The functions are: {', '.join(USAGE)}.")
            case ast.Call(ast.Name(function), arguments, keywords):
                named = {keyword.arg or "": _literal(keyword.value) for keyword in keywords}
                return self._sources.call(function, [_literal(argument) for argument in arguments], named)
        raise BadInput(f"Cannot use {_quoted(node)} in a formula. {SYNTAX}")

    def _blend(self, first: Value, second: Value, weight: Value) -> Value:
        if not isinstance(weight, float):
            raise BadInput("Write blend(first, second, weight), where the weight is a number or w.")
        return self._apply(ast.Add, (1 - weight) * first, weight * second)

    def _apply(self, sign: type, left: Value, right: Value) -> Value:
        numbers = isinstance(left, float) + isinstance(right, float)
        if sign in (ast.Add, ast.Sub) and numbers == 1:
            raise BadInput("A number cannot be added to rows. Multiply them instead: 0.5 * word.")
        if (sign is ast.Mult and not numbers) or (sign is ast.Div and not (isinstance(right, float) and right)):
            raise BadInput("Rows can only be multiplied by a number, or divided by one that is not zero.")
        if not isinstance(left, float) and not isinstance(right, float) and len(left) != len(right):
            self._sources.warn(f"Terms of {len(left)} and {len(right)} rows were combined by repeating the shorter's.")
            count = max(len(left), len(right))
            left, right = (rows[np.arange(count) * len(rows) // count] for rows in (left, right))
        result: Value = _OPERATORS[sign](left, right)
        return result


def _picture_name(node: ast.AST) -> str:
    match node:
        case ast.Call(ast.Name("image"), [ast.Constant(str(name))]) | ast.Call(
            ast.Name("image"), [], [ast.keyword(value=ast.Constant(str(name)))]
        ):
            return unicodedata.normalize("NFC", name)
    return ""


def _literal(node: ast.expr) -> object:
    match node:
        case ast.Constant(value) if not isinstance(value, int) or value < LARGEST_NUMBER:
            return value
    raise BadInput(f"A function takes whole numbers and quoted names, not {_quoted(node)}.")


def _quoted(node: ast.expr) -> str:
    try:
        return repr(ast.unparse(node)[:80])
    except (ValueError, RecursionError):  # a number of thousands of digits, or hundreds of nested terms
        return "so long a term"
