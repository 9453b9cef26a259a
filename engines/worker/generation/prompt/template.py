"""A model's own chat template, rendered in a sandbox."""

import json
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, NoReturn

from jinja2 import TemplateError, nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment

from engines.types.errors import BadInput, Unavailable

TemplateMessage = dict[str, Any]  # in OpenAI's shape, with its content as one text

# For base models, which have no template.
PLAIN = (
    "{% for m in messages %}{{ m.role | capitalize }}: {{ m.content }}\n{% endfor %}"
    "{% if add_generation_prompt %}Assistant:{% endif %}"
)
PLAIN_STOP = "\nUser:"
HELLO: TemplateMessage = {"role": "user", "content": "Hello"}
_PROBE = "\x00probe"  # it does not survive being printed inside a list


class _Generation(Extension):
    """`{% generation %}` marks text for training masks. Here it only has to parse."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> list[nodes.Node]:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


class ChatTemplate:
    """Turns messages into the text of a prompt. What a template can do is found by trying it."""

    def __init__(self, source: str, bos: str = "", eos: str = "") -> None:
        self.source = source
        self.stops = () if source else (PLAIN_STOP,)
        environment = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=[loopcontrols, _Generation]
        )
        environment.filters["tojson"] = lambda value, **options: json.dumps(value, **{"ensure_ascii": False, **options})
        self._globals = {"bos_token": bos, "eos_token": eos, "raise_exception": _refuse, "strftime_now": _now}
        try:
            self._template = environment.from_string(source or PLAIN, self._globals)
        except TemplateError as error:
            raise Unavailable(f"The chat template does not parse: {error}. Set `chat_template`.") from None
        # Templates of vision models often want a list of parts, even for plain text.
        self._wants_parts = False
        if _PROBE not in self.probe([{"role": "user", "content": _PROBE}]):
            self._wants_parts = True
        self.takes_system = _PROBE in self.probe([{"role": "system", "content": _PROBE}, HELLO])

    @property
    def is_own(self) -> bool:
        return bool(self.source)

    def check_arguments(self, arguments: Mapping[str, Any]) -> None:
        reserved = sorted(arguments.keys() & {"messages", "tools", "add_generation_prompt", *self._globals})
        if reserved:
            raise BadInput(f"{reserved[0]} cannot be given as an argument of the chat template.")

    def render(self, messages: Sequence[TemplateMessage], variables: Mapping[str, Any]) -> str:
        if self._wants_parts:
            messages = [each | {"content": [{"type": "text", "text": each["content"]}]} for each in messages]
        try:
            return self._template.render({"messages": messages, "add_generation_prompt": True, **variables})
        except Exception as error:  # a template is a program, and can fail in any way that one can
            raise BadInput(f"The model's chat template refused this conversation: {error}") from None

    def probe(self, messages: Sequence[TemplateMessage], **variables: Any) -> str:
        """The prompt, or nothing if the template refuses."""
        try:
            return self.render(messages, variables)
        except BadInput:
            return ""


def _refuse(message: str) -> NoReturn:
    raise TemplateError(message)


def _now(pattern: str) -> str:
    return datetime.now().astimezone().strftime(pattern)
