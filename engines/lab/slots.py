"""Prompts with named slots, and the lines that define them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from engines.types.errors import BadInput
from engines.types.messages import Part, Rows

_NAME = r"[^\W\d]\w*"
_MARK = re.compile(rf"(?P<brace>\{{\{{|\}}\}})|(?P<space> ?)\{{(?P<name>{_NAME})\}}")
_DEFINITION = re.compile(rf"\{{?({_NAME})\}}?\s*[=:](.*)")


@dataclass(frozen=True)
class Placeholder:
    """One use of a slot in a prompt."""

    name: str
    spaced: bool  # a space stood before it; tokenizers keep that space in the word that follows


def split_prompt(prompt: str) -> list[str | Placeholder]:
    """`{name}` is a slot, a doubled brace is one brace, and any other brace is itself."""
    parts: list[str | Placeholder] = []
    end = 0
    for mark in _MARK.finditer(prompt):
        parts.append(prompt[end : mark.start()])
        parts.append(mark["brace"][0] if mark["brace"] else Placeholder(mark["name"], bool(mark["space"])))
        end = mark.end()
    return [part for part in [*parts, prompt[end:]] if part]


def fill(template: list[str | Placeholder], rows: Mapping[Placeholder, Rows]) -> tuple[Part, ...]:
    """Placeholders that have no rows are left out."""
    kept = (part for part in template if isinstance(part, str) or part in rows)
    return tuple(part if isinstance(part, str) else rows[part] for part in kept)


def parse_definitions(text: str) -> dict[str, str]:
    """Lines of `name = formula`."""
    formulas: dict[str, str] = {}
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if not line or line.startswith("#"):
            continue
        definition = _DEFINITION.fullmatch(line)
        if not definition:
            raise BadInput(f"Line {number} of the slots should look like: a = 0.7 * France + 0.3 * Japan")
        if definition[1] in formulas:
            raise BadInput(f"The slot {definition[1]} is defined twice.")
        formulas[definition[1]] = definition[2].strip()
    return formulas
