"""JSON schemas as people send them, made fit for llguidance."""

import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any

Schema = Mapping[str, Any]

# Any other format is a hint to the reader, such as pydantic's "path", and allows every string.
CHECKED_FORMATS = ("date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid", "uri")
# Keywords by what they hold: a schema or a list of them, and schemas by name.
_COMBINERS = ("allOf", "anyOf", "oneOf")
_HOLD_SCHEMAS = ("items", "prefixItems", "additionalItems", "additionalProperties", *_COMBINERS)
_HOLD_NAMED_SCHEMAS = ("properties", "patternProperties", "$defs", "definitions")


def rewritten(schema: Any, change: Callable[[Schema], Schema]) -> Any:
    """With `change` applied to it, and to each schema within it."""
    if isinstance(schema, list):
        return [rewritten(each, change) for each in schema]
    if not isinstance(schema, Mapping):
        return schema
    changed = dict(change(schema))
    for keyword, value in changed.items():
        if keyword in _HOLD_SCHEMAS:
            changed[keyword] = rewritten(value, change)
        elif keyword in _HOLD_NAMED_SCHEMAS and isinstance(value, Mapping):
            changed[keyword] = {name: rewritten(each, change) for name, each in value.items()}
    return changed


def enforceable(schema: Any) -> Any:
    """Without the keywords that rule nothing out, and without `uniqueItems`, which `without_repeats` sees to."""
    return rewritten(schema, lambda each: {key: value for key, value in each.items() if not _can_be_dropped(key, each)})


def _can_be_dropped(keyword: str, schema: Schema) -> bool:
    value = schema[keyword]
    match keyword:
        case "format":
            return value not in CHECKED_FORMATS
        case "type":
            return value in ("any", None) or (isinstance(value, list) and "any" in value)
        case "propertyNames":
            return value in (True, {}, {"type": "string"})
        case "uniqueItems":  # dropping repeats could leave fewer than a larger minimum
            return not value or schema.get("minItems", 0) in (0, 1)
    return False


def resolved(schema: Any, root: Schema) -> Schema:
    """With what its `$ref` names in the place of that."""
    if not isinstance(schema, Mapping):
        return {}
    reference = schema.get("$ref")
    if not isinstance(reference, str) or not reference.startswith("#"):
        return schema
    target: Any = root
    for step in reference.split("/")[1:]:
        target = target.get(step) if isinstance(target, Mapping) else None
    own = {keyword: value for keyword, value in schema.items() if keyword != "$ref"}
    return {**target, **own} if isinstance(target, Mapping) else schema


def has_sets(schema: Schema | bool) -> bool:
    return '"uniqueItems": true' in json.dumps(schema, default=dict)


def without_repeats(text: str, schema: Schema) -> str:
    """JSON text, with each item once in the lists that are sets. No grammar can count that."""
    try:
        value = json.loads(text)
        before = json.dumps(value, ensure_ascii=False)
        _drop_repeats(value, schema, schema)
    except (ValueError, RecursionError):  # it was cut off
        return text
    after = json.dumps(value, ensure_ascii=False)
    return text if after == before else after


def _drop_repeats(value: Any, schema: Any, root: Schema) -> None:
    for branch in _branches(schema, root):
        if isinstance(value, dict):
            for name, member in value.items():
                _drop_repeats(member, branch.get("properties", {}).get(name, branch.get("additionalProperties")), root)
        elif isinstance(value, list):
            firsts = branch.get("prefixItems", [])
            for index, item in enumerate(value):
                _drop_repeats(item, firsts[index] if index < len(firsts) else branch.get("items"), root)
            if branch.get("uniqueItems"):
                value[:] = {json.dumps(item, sort_keys=True): item for item in value}.values()


def _branches(schema: Any, root: Schema) -> Iterator[Schema]:
    """A schema, and those that it is combined from."""
    waiting = [schema]
    seen = set()
    while waiting:
        each = waiting.pop()
        if isinstance(each, Mapping) and id(each) not in seen:
            seen.add(id(each))
            branch = resolved(each, root)
            waiting += [inner for keyword in _COMBINERS for inner in branch.get(keyword, ())]
            yield branch
