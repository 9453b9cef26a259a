"""Functions that a model may ask its caller to run. Quartet never runs one itself."""

import json
import re
import secrets
import string
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from engines.types.errors import BadInput

_NAME = re.compile(r"[A-Za-z0-9_.:/-]{1,128}")


def new_call_id() -> str:
    return "call_" + "".join(secrets.choice(string.ascii_letters + string.digits) for _ in range(24))


def plain_json(value: object, what: str) -> Any:
    """A copy of `value` in plain dicts and lists, or BadInput if JSON cannot hold it."""
    try:
        return json.loads(json.dumps(value, allow_nan=False, ensure_ascii=False, default=dict).encode())
    except (TypeError, ValueError, RecursionError):
        raise BadInput(f"{what} must be plain JSON: objects, lists, texts and finite numbers.") from None


@dataclass(frozen=True)
class Tool:
    """A function that is offered to the model."""

    name: str
    description: str = ""
    parameters: Mapping[str, Any] = field(default_factory=dict)  # the JSON schema of an object; empty for none

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and _NAME.fullmatch(self.name)):
            shown = repr(self.name)[:40]
            raise BadInput(f"A tool's name must be 1 to 128 letters, digits or any of _ . : / -, not {shown}.")
        if not isinstance(self.description, str):
            raise BadInput(f"The description of the tool {self.name} must be text.")
        if not isinstance(self.parameters, Mapping) or self.parameters.get("type", "object") != "object":
            raise BadInput(f"The parameters of the tool {self.name} must be the JSON schema of an object.")
        schema = plain_json(self.parameters, f"The parameters of the tool {self.name}")
        object.__setattr__(self, "parameters", schema or {"type": "object", "properties": {}})


@dataclass(frozen=True)
class ToolCall:
    """The model's request to run a tool. The message that holds the result names its `id`."""

    name: str
    arguments: str = "{}"  # a JSON object, as text; unfinished only where the answer was cut off
    id: str = field(default_factory=new_call_id)

    def __post_init__(self) -> None:
        if not all(isinstance(value, str) for value in (self.name, self.arguments, self.id)):
            raise BadInput("A tool call's name, arguments and id must be texts. The arguments are JSON, as text.")
