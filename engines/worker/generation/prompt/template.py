"""A model's own chat template, rendered in a sandbox."""

import json
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NoReturn

from jinja2 import TemplateError, nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment

from engines.types.errors import BadInput, Unavailable

Turn = tuple[str, str]  # role, text

# For base models, which have no template.
PLAIN = (
    "{% for m in messages %}{{ m.role | capitalize }}: {{ m.content }}\n{% endfor %}"
    "{% if add_generation_prompt %}Assistant:{% endif %}"
)
PLAIN_STOP = "\nUser:"


class _Generation(Extension):
    """`{% generation %}` marks text for training masks. Here it only has to parse."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> list[nodes.Node]:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


class ChatTemplate:
    def __init__(self, source: str, bos: str = "", eos: str = "") -> None:
        self.is_own = bool(source)
        self.stops = () if source else (PLAIN_STOP,)
        environment = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=[loopcontrols, _Generation]
        )
        environment.filters["tojson"] = lambda value, **options: json.dumps(value, **{"ensure_ascii": False, **options})
        names = {"bos_token": bos, "eos_token": eos, "raise_exception": _refuse, "strftime_now": _now}
        try:
            self._template = environment.from_string(source or PLAIN, names)
        except TemplateError as error:
            raise Unavailable(f"The chat template does not parse: {error}. Set `chat_template`.") from None
        self._typed = False
        self._typed = not self._shows([("user", "\x00probe")])
        self.takes_system = self._shows([("system", "\x00probe"), ("user", "Hello")])

    def render(self, turns: Sequence[Turn]) -> str:
        def content(text: str) -> Any:
            """Templates of vision models often want a list of parts, even for plain text."""
            return [{"type": "text", "text": text}] if self._typed else text

        messages = [{"role": role, "content": content(text)} for role, text in turns]
        try:
            return self._template.render(messages=messages, add_generation_prompt=True)
        except (TemplateError, TypeError) as error:
            raise BadInput(f"The model's chat template refused this conversation: {error}") from None

    def _shows(self, turns: Sequence[Turn]) -> bool:
        try:
            return turns[0][1] in self.render(turns)
        except BadInput:
            return False


def _refuse(message: str) -> NoReturn:
    raise TemplateError(message)


def _now(pattern: str) -> str:
    return datetime.now().astimezone().strftime(pattern)
