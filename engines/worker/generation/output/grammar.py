"""What an answer may be, as a grammar in llguidance's Lark syntax."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from engines.types.errors import BadInput
from engines.types.tools import Tool
from engines.worker.generation.formats.tools import ParameterTags, ToolFormat, expand
from engines.worker.generation.output.schema import Schema, enforceable, resolved

# Left free, a small model can fill its whole answer with white space.
WHITESPACE = r"[ ]?|\n[ ]{0,12}"
# Without the second, a model that spells é as an escape is forced to write a control character.
_JSON_OPTIONS = {"whitespace_pattern": WHITESPACE, "json_allow_general_unicode_escapes": True}
_ANNOTATIONS = {"title", "description", "default", "examples", "nullable", "deprecated"}
_DEFINITIONS = ("$defs", "definitions")
_PLAIN_OBJECT = {"type", "properties", "required", "additionalProperties", "$schema", *_DEFINITIONS, *_ANNOTATIONS}


def json_rule(schema: Schema) -> str:
    own_options = schema.get("x-guidance")
    options = {**_JSON_OPTIONS, **(own_options if isinstance(own_options, Mapping) else {})}
    return "%json " + json.dumps(enforceable(schema) | {"x-guidance": options})


def call_rules(tools: Sequence[Tool], format_: ToolFormat, *, parallel: bool) -> str:
    """The rule `calls`, and those that it is made of."""
    again = ""
    if parallel and format_.separator is not None:
        again = f"({_pattern(format_.separator)} call)*"
    rules = [
        f"calls: {_pattern(format_.opening)} call {again} {_pattern(format_.closing)}",
        "call: " + " | ".join(f"call_{number}" for number in range(len(tools))),
    ]
    for number, tool in enumerate(tools):
        rule = f"arguments_{number}"
        rules.append(f"call_{number}: {_pattern(format_.head, tool.name)} {rule} {_pattern(format_.tail)}")
        rules += _tagged_rules(rule, tool, format_.tags) if format_.tags else [f"{rule}: {json_rule(_closed(tool))}"]
    return "\n".join(rules)


def literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False) if text else ""


def parameters_of(tool: Tool) -> dict[str, Schema]:
    """Each one's schema, by its name."""
    root = tool.parameters
    properties = resolved(root, root).get("properties")
    return {name: resolved(each, root) for name, each in properties.items()} if isinstance(properties, dict) else {}


def bare_values(schema: Schema) -> Sequence[str] | None:
    """For a parameter that is written as bare text, the texts that it allows: none stands for all.

    None if it is written as JSON, as is a string with a pattern or a length, which only JSON's grammar holds to.
    """
    rules = {keyword: value for keyword, value in enforceable(schema).items() if keyword not in _ANNOTATIONS}
    if rules == {"type": "string"} or is_optional_text(schema):
        return ()
    values = rules.get("enum")
    listed = rules.keys() <= {"type", "enum"} and rules.get("type", "string") == "string" and isinstance(values, list)
    return values if listed and values and all(isinstance(value, str) for value in values) else None


def is_optional_text(schema: Schema) -> bool:
    rules = {keyword: value for keyword, value in schema.items() if keyword not in _ANNOTATIONS}
    return rules in ({"type": ["string", "null"]}, {"anyOf": [{"type": "string"}, {"type": "null"}]})


def _closed(tool: Tool) -> dict[str, Any]:
    """A function cannot take an argument that it does not name, though a schema allows that unless it says not."""
    schema = {"type": "object", **tool.parameters}
    return {"additionalProperties": False, **schema} if _is_plain(schema) and "properties" in schema else schema


def _is_plain(schema: Schema) -> bool:
    """Whether its properties, and which of them are required, are all that it says."""
    properties = schema.get("properties", {})
    required = schema.get("required", [])
    if not (isinstance(properties, dict) and isinstance(required, list)):
        return False
    return schema.keys() <= _PLAIN_OBJECT and all(name in list(properties) for name in required)


def plain_object(schema: Schema) -> Schema:
    """Only its properties, and which of them are required. Arguments in tags can be held to no more."""
    kept = {keyword: value for keyword, value in resolved(schema, schema).items() if keyword in _PLAIN_OBJECT}
    properties = kept.get("properties", {})
    required = kept.get("required", [])
    if isinstance(properties, dict) and isinstance(required, list):
        kept["properties"] = properties | {str(name): {} for name in required if str(name) not in properties}
    return kept


def _tagged_rules(rule: str, tool: Tool, tags: ParameterTags) -> list[str]:
    root = resolved(tool.parameters, tool.parameters)
    if not _is_plain(root):
        raise BadInput(f"This model writes arguments one by one, so the tool {tool.name} needs plain `properties`.")
    definitions = {keyword: root[keyword] for keyword in _DEFINITIONS if keyword in root}
    closing = literal(tags.closing)
    parameters = []
    rules = []
    for number, (name, schema) in enumerate(parameters_of(tool).items()):
        value = f"{rule}_{number}"
        texts = bare_values(schema)
        if texts is None:
            rules.append(f"{value}: {value}_json {closing}")
            rules.append(f"{value}_json: {json_rule({**definitions, **schema})}")
        elif texts:
            rules.append(f"{value}: " + " | ".join(literal(text + tags.closing) for text in texts))
        else:
            rules.append(f"{value}[lazy]: /(?s:.*)/ {closing}")
        parameter = f"{_pattern(tags.opening, name)} {value}"
        parameters.append(parameter if name in root.get("required", ()) else f"({parameter})?")
    return [f"{rule}: " + (" ".join(parameters) or '""'), *rules]


def _pattern(pattern: str, name: str = "") -> str:
    """One of a format's patterns, as a terminal."""
    escaped = re.sub(r"\W", lambda match: rf"\x{{{ord(match[0]):x}}}", name)
    return "/" + expand(pattern, escaped).replace("/", r"\/") + "/" if pattern else ""
