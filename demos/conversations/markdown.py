"""An answer's Markdown as HTML, in which the model's own HTML and images stay text."""

from markdown_it import MarkdownIt
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

_FORMATTER = HtmlFormatter(nowrap=True)


def _highlighted(code: str, language: str, _attributes: str) -> str:
    """The empty string leaves the code plain."""
    try:
        lexer = get_lexer_by_name(language, stripnl=False)
    except ClassNotFound:
        return ""
    return str(highlight(code, lexer, _FORMATTER))


_MARKDOWN = MarkdownIt("js-default", {"html": False, "breaks": True, "highlight": _highlighted}).disable("image")


def answer_html(text: str) -> str:
    return str(_MARKDOWN.render(text))
