"""An answer's Markdown as HTML.

Models write sums, paths and names without escaping them. So wherever Markdown would take a character that the model
probably meant to show, the character stays: the model's own HTML and images, backslashes, underscores and entities.
"""

import re
from html import escape

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, list_block
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

_FORMATTER = HtmlFormatter(nowrap=True)
# By opening mark: the closing one, and the formula's class. A single $ is left out, since it is usually a price.
_MATH_MARKS = {"$$": ("$$", "math display"), "\\[": ("\\]", "math display"), "\\(": ("\\)", "math")}
MAX_FORMULA_CHARS = 2000  # bounds the search for a closing mark, and the browser's work

# A digit, or a letter of a script that has spaces. Chinese and Japanese put emphasis in the middle of a run of letters.
_OPERAND = r"[^\W\u0e00-\U0010ffff]"
_LITERAL = re.compile(
    rf"""
    \\[\\*~`]?                                                  # C:\*.txt
    | _+                                                        # __init__
    | (?: (?<={_OPERAND}) | (?<=[)\]]) ) \*+ (?={_OPERAND}|[(]|-\d)   # 2*3*4, x**2
    """,
    re.VERBOSE,
)
# A line that only looks like the start of a list: a year, or a marker with nothing after it.
_NOT_A_LIST = re.compile(r"\d{3,}[.)]|(\d+[.)]|[-+*])\s*$")
MARKER_DIGITS = 2  # that fit in a list's margin


def answer_html(text: str) -> str:
    return str(_MARKDOWN.render(text))


def _highlighted(code: str, language: str, _attributes: str) -> str:
    """The empty string leaves the code plain."""
    try:
        lexer = get_lexer_by_name(language, stripnl=False)
    except ClassNotFound:
        return ""
    return str(highlight(code, lexer, _FORMATTER))


def _math(state: StateInline, silent: bool) -> bool:
    """An inline rule that keeps LaTeX whole, for the page to typeset."""
    start = state.pos + 2
    opening = state.src[state.pos : start]
    if opening not in _MATH_MARKS:
        return False
    closing, classes = _MATH_MARKS[opening]
    end = state.src.find(closing, start, min(start + MAX_FORMULA_CHARS, state.posMax))
    if end <= start:
        return False
    if not silent:
        state.push("html_inline", "", 0).content = f'<span class="{classes}">{escape(state.src[start:end])}</span>'
    state.pos = end + len(closing)
    return True


def _literal(state: StateInline, silent: bool) -> bool:
    """An inline rule that takes marks as text, before the rule for emphasis sees them."""
    match = _LITERAL.match(state.src, state.pos, state.posMax)
    if not match:
        return False
    if not silent:
        state.pending += match[0]
    state.pos = match.end()
    return True


def _list(state: StateBlock, line: int, end_line: int, silent: bool) -> bool:
    start = state.bMarks[line] + state.tShift[line]
    continues_a_list = state.sCount[line] < state.blkIndent
    has_indented_text = line + 1 < end_line and state.sCount[line + 1] > state.sCount[line]
    if _NOT_A_LIST.match(state.src, start, state.eMarks[line]) and not (continues_a_list or has_indented_text):
        return False
    return list_block(state, line, end_line, silent)


def _keep_numbers(state: StateCore) -> None:
    """A browser would count a list's items for itself, and cut off a number that is wider than the margin."""
    for token in state.tokens:
        if token.type == "list_item_open" and token.info:
            token.attrSet("value", token.info)
            if len(token.info) > MARKER_DIGITS:
                token.attrSet("style", f"margin-inline-start: {len(token.info) - MARKER_DIGITS}ch")


_MARKDOWN = MarkdownIt("js-default", {"html": False, "breaks": True, "highlight": _highlighted})
_MARKDOWN.disable(["image", "entity", "reference"])
_MARKDOWN.inline.ruler.at("escape", _literal)
_MARKDOWN.inline.ruler.before("escape", "math", _math)
_MARKDOWN.block.ruler.at("list", _list, {"alt": ["paragraph", "blockquote"]})
_MARKDOWN.core.ruler.push("numbers", _keep_numbers)
