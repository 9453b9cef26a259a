"""Messages as Markdown in which HTML and images stay text."""

import re
from html import escape

# An invisible word joiner keeps Markdown from seeing a tag or an image, inside code or out, with no parsing here.
# assets/js/page.js takes it out of whatever is copied.
JOINER = "\u2060"
_OPENER = re.compile(r"<(?=[^\s<=])|!(?=\[)|&(?=#?\w+;)")
_REASONING = re.compile(r"\s*<think>(.*?)(?:</think>|\Z)|(.*?)</think>", re.DOTALL)


def inert(text: str) -> str:
    return _OPENER.sub(lambda match: match[0] + JOINER, text)


def as_typed(shown: str) -> str:
    return shown.replace(JOINER, "")


def split_reasoning(answer: str) -> tuple[str, str]:
    """(reasoning, the rest). Some templates open the block themselves, so only its end may appear."""
    match = _REASONING.match(answer)
    return ((match[1] or match[2] or "").strip(), answer[match.end() :].lstrip()) if match else ("", answer)


def answer_markdown(answer: str) -> str:
    reasoning, rest = split_reasoning(answer)
    if not reasoning:
        return inert(rest)
    lines = escape(reasoning).replace("\n", "<br>")
    return f'<details class="reasoning"><summary>Reasoning</summary>{lines}</details>\n\n{inert(rest)}'
