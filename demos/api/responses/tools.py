"""The kinds of tool that a client runs itself. The model is offered each as a function."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from demos.web import Json
from engines import BadInput

TEXT = {"type": "string"}
TEXTS = {"type": "array", "items": TEXT, "minItems": 1}


def _object(**properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": list(properties)}


@dataclass(frozen=True)
class BuiltIn:
    """A tool that OpenAI's models know by its type alone."""

    description: str
    parameters: Json
    field: str  # of a call's item, which holds the arguments


BUILT_IN = {
    "shell": BuiltIn("Run shell commands, one after another.", _object(commands=TEXTS), "action"),
    "local_shell": BuiltIn(
        "Run a program. `command` is its name and its arguments.",
        _object(type={"enum": ["exec"]}, command=TEXTS, env={"type": "object", "additionalProperties": TEXT}),
        "action",
    ),
    "apply_patch": BuiltIn(
        "Create, update or delete a file. In `diff`, a line @@ opens each change of an update. "
        "Lines to add begin with +, lines to remove with -, and unchanged lines around them with a space.",
        _object(type={"enum": ["create_file", "update_file", "delete_file"]}, path=TEXT, diff=TEXT),
        "operation",
    ),
}
CALL_TYPES = {"function": "function_call", "custom": "custom_tool_call", **{kind: f"{kind}_call" for kind in BUILT_IN}}


@dataclass(frozen=True)
class ClientTool:
    """An entry of `tools`, or of a namespace in it."""

    entry: Json
    namespace: str | None = None

    @property
    def kind(self) -> str:
        return str(self.entry.get("type"))

    def function(self) -> Json:
        """As chat's tools are given. A kind that the server would have to run is left as it is, to be refused."""
        entry = self.entry
        if self.kind in BUILT_IN and _is_local(entry):
            tool = BUILT_IN[self.kind]
            return {
                "type": "function",
                "name": self.kind,
                "description": tool.description,
                "parameters": tool.parameters,
            }
        if self.kind == "custom":
            entry = entry | {"type": "function", "parameters": _object(input=_custom_input(entry.get("format")))}
        elif isinstance(entry.get("function"), dict):  # nested, as in chat
            entry = entry["function"] | {"type": self.kind}
        return entry | {"name": full_name(entry["name"], self.namespace)} if "name" in entry else entry

    def call_fields(self, arguments: str) -> Json:
        """Those of a call's item that depend on its kind."""
        try:
            values = json.loads(arguments)
        except ValueError:  # it has only begun, or it was cut off
            values = {}
        fields: Json = {"type": CALL_TYPES[self.kind]}
        if self.kind in BUILT_IN:
            return fields | {BUILT_IN[self.kind].field: values}
        fields["name"] = self.function()["name"].removeprefix(f"{self.namespace}." if self.namespace else "")
        if self.namespace:
            fields["namespace"] = self.namespace
        return fields | ({"input": values.get("input", "")} if self.kind == "custom" else {"arguments": arguments})


def client_tools(entries: list[Json]) -> Iterator[ClientTool]:
    for entry in entries:
        match entry:
            case {"type": "namespace", "name": str(name), "tools": list(members)} if all(map(_is_object, members)):
                yield from (ClientTool(member, name) for member in members)
            case {"type": "namespace"}:
                raise BadInput("A namespace needs a name, and a list of tools.")
            case _:
                yield ClientTool(entry)


def function_choice(choice: Any) -> Any:
    """`tool_choice`, in terms of the functions."""
    match choice:
        case {"type": "allowed_tools", "tools": list(allowed)}:
            return choice | {"tools": list(map(function_choice, allowed))}
        case {"type": "function" | "custom", "name": name}:
            return {"type": "function", "name": full_name(name, choice.get("namespace"))}
        case {"type": str(kind)} if kind in BUILT_IN:
            return {"type": "function", "name": kind}
    return choice


def function_called(item: Json) -> Json | None:
    """The name and the arguments of an earlier call, if the item is one."""
    match item:
        case {"type": "function_call", "name": name}:
            return {"name": full_name(name, item.get("namespace")), "arguments": item.get("arguments")}
        case {"type": "custom_tool_call", "name": name, "input": text}:
            return {"name": full_name(name, item.get("namespace")), "arguments": {"input": text}}
    for kind, tool in BUILT_IN.items():
        if item.get("type") == CALL_TYPES[kind]:
            return {"name": kind, "arguments": item.get(tool.field)}
    return None


def full_name(name: object, namespace: object) -> object:
    return f"{namespace}.{name}" if namespace else name


def _is_object(value: object) -> bool:
    return isinstance(value, dict)


def _is_local(entry: Json) -> bool:
    match entry.get("environment"):
        case None | {"type": "local"}:
            return True
    return False


def _custom_input(input_format: object) -> Json:
    """A regular expression is enforced. A Lark grammar cannot be, inside a JSON string, so the model is shown it."""
    match input_format:
        case {"syntax": "regex", "definition": str(definition)}:
            return TEXT | {"pattern": f"^(?:{definition})$"}
        case {"syntax": "lark", "definition": str(definition)}:
            return TEXT | {"description": f"It must follow this Lark grammar:\n{definition}"}
    return TEXT
