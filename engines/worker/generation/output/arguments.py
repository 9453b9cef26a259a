"""A call's arguments as JSON text, from either way of writing them. The grammar has ensured their form."""

import json
import re
from typing import Protocol

from engines.types.tools import Tool
from engines.worker.generation.formats.tools import ParameterTags, expand
from engines.worker.generation.output.grammar import bare_values, is_optional_text, parameters_of


class ArgumentReader(Protocol):
    rest: str | None  # once the arguments are whole: what was written after them

    def push(self, text: str) -> str:
        """More of their JSON text."""


class JsonArguments:
    """Passes on one JSON object, and finds its end."""

    def __init__(self) -> None:
        self.rest: str | None = None
        self._depth = 0
        self._in_string = False
        self._escaped = False

    def push(self, text: str) -> str:
        if not self._depth:
            text = text.lstrip()
        for index, character in enumerate(text):
            self._read(character)
            if not self._depth:
                self.rest = text[index + 1 :]
                return text[: index + 1]
        return text

    def _read(self, character: str) -> None:
        if self._escaped:
            self._escaped = False
        elif character == '"':
            self._in_string = not self._in_string
        elif self._in_string:
            self._escaped = character == "\\"
        elif character == "{":
            self._depth += 1
        elif character == "}":
            self._depth -= 1


class TaggedArguments:
    """Makes one JSON object of arguments that each stand between tags, a member at a time."""

    def __init__(self, tool: Tool, tags: ParameterTags, tail: str) -> None:
        self.rest: str | None = None
        self._schemas = parameters_of(tool)
        names = "|".join(map(re.escape, self._schemas))
        self._opening = re.compile(expand(tags.opening, f"(?P<name>{names})"))
        self._closing = tags.closing
        self._tail = re.compile(expand(tail))
        self._held = ""
        self._is_empty = True

    def push(self, text: str) -> str:
        self._held += text
        written = ""
        while member := self._take_member():
            written += ("{" if self._is_empty else ", ") + member
            self._is_empty = False
        tail = self._tail.match(self._held)
        if tail:
            self.rest = self._held[tail.end() :]
            written += "{}" if self._is_empty else "}"
        return written

    def _take_member(self) -> str:
        opening = self._opening.match(self._held)
        if not opening:
            return ""
        name = opening["name"]
        end = opening.end() - 1
        # A JSON string may itself hold the closing tag.
        while (end := self._held.find(self._closing, end + 1)) >= 0:
            value = self._as_json(name, self._held[opening.end() : end])
            if value:
                self._held = self._held[end + len(self._closing) :]
                return f"{json.dumps(name, ensure_ascii=False)}: {value}"
        return ""

    def _as_json(self, name: str, written: str) -> str:
        """Empty if the value is not whole."""
        schema = self._schemas[name]
        if is_optional_text(schema) and written in ("null", "None"):
            return "null"
        if bare_values(schema) is not None:
            return json.dumps(written, ensure_ascii=False)
        try:
            json.loads(written)
        except ValueError:
            return ""
        return written.strip()
