import re
from html import unescape

import pytest

from demos.conversations.markdown import answer_html


def shown(text):
    return unescape(re.sub("<[^>]*>", "", answer_html(text))).strip()


@pytest.mark.parametrize(
    "text",
    [
        "2*3*4",
        "(a+b)*(c+d)*-1",
        "x**2 + y**2 = π*r*r",
        "2000.",
        "42.",
        "1984. That was the year.",
        "-",
        "Call __init__ or _private_",
        r"\\server\share\_dir\*.txt and C:\.cache\*",
        r'{"__init__": "a\\b \"c\""}',
        "Write &amp; for &",
        "[1]: https://example.com/source",
    ],
)
def test_what_only_looks_like_markdown_is_shown_as_written(text):
    assert shown(text) == text


@pytest.mark.parametrize(
    ("text", "html"),
    [
        ("**Bold**, *leaning* and (**both**)", "<strong>Bold</strong>, <em>leaning</em> and (<strong>both</strong>)"),
        ("**2*3*4**", "<strong>2*3*4</strong>"),
        ("这是**重要**的", "这是<strong>重要</strong>的"),
        ("Steps:\n- one\n- two", "<li>one</li>\n<li>two</li>"),
        ("1.\n   Indented", '<li value="1">Indented</li>'),
        ("3. c\n7. g", '<li value="3">c</li>\n<li value="7">g</li>'),
        ("1. a\n2000. b", '<li value="2000" style="margin-inline-start: 2ch">'),
        (r"\(a_1\)", '<span class="math">a_1</span>'),
    ],
)
def test_markdown_is_still_read(text, html):
    assert html in answer_html(text)
