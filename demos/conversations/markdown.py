"""An answer's Markdown as HTML, in which the model's own HTML and images stay text."""

from html import escape

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

_FORMATTER = HtmlFormatter(nowrap=True)
# By opening mark: the closing one, and the formula's class. A single $ is left out, since it is usually a price.
_MATH_MARKS = {"$$": ("$$", "math display"), "\\[": ("\\]", "math display"), "\\(": ("\\)", "math")}
MAX_FORMULA_CHARS = 2000  # bounds the search for a closing mark, and the browser's work


def _highlighted(code: str, language: str, _attributes: str) -> str:
    """The empty string leaves the code plain."""
    try:
        lexer = get_lexer_by_name(language, stripnl=False)
    except ClassNotFound:
        return ""
    return str(highlight(code, lexer, _FORMATTER))


def _math(state: StateInline, silent: bool) -> bool:
    """An inline rule that keeps LaTeX whole, for the page to typeset. Markdown would eat its `\\`, `_` and `*`."""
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


_MARKDOWN = MarkdownIt("js-default", {"html": False, "breaks": True, "highlight": _highlighted}).disable("image")
_MARKDOWN.inline.ruler.before("escape", "math", _math)


def answer_html(text: str) -> str:
    return str(_MARKDOWN.render(text))
