"""A schema that llguidance cannot enforce whole: the model is held to the rest, and what it wrote is then checked."""

import json
import re
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from llguidance import LLMatcher

from engines.types.errors import BadInput
from engines.worker.generation.output.budget import SPARE_SECONDS
from engines.worker.generation.output.grammar import json_rule
from engines.worker.generation.output.schema import Schema, enforceable, rewritten

# llguidance takes these never, or only in some combinations.
_UNENFORCED = {
    *("not", "if", "then", "else", "dependencies", "dependentRequired", "dependentSchemas"),
    *("contains", "minContains", "maxContains", "unevaluatedItems"),
    *("propertyNames", "patternProperties", "minProperties", "maxProperties", "unevaluatedProperties"),
}
_BOUNDS = {"minimum": "exclusiveMinimum", "maximum": "exclusiveMaximum"}
CHECK_SECONDS = 0.3  # for one answer. A list of 1,000 objects takes 0.02.


def relaxed(schema: Schema, subject: str) -> Schema:
    """A schema that allows all that `schema` does, and more. `subject` names it in an error."""
    with _time_limit(subject, SPARE_SECONDS):
        result: Schema = rewritten(schema, _relax)
    return result


def check(text: str, schema: Schema, subject: str) -> None:
    """Refuse JSON text that does not fit the schema."""
    from jsonschema import Draft202012Validator
    from jsonschema.exceptions import best_match
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    # With a registry of its own, the validator fetches no `$ref`.
    validator = Draft202012Validator(rewritten(enforceable(schema), _checkable), registry=Registry())
    try:
        with _time_limit(subject, CHECK_SECONDS):
            error = best_match(validator.iter_errors(json.loads(text)))
    except (Unresolvable, re.error, ArithmeticError, AttributeError, RecursionError, TypeError, ValueError):
        raise BadInput(f"{subject} is malformed, so what the model wrote cannot be checked.") from None
    if error:
        cause = f"at {error.json_path[:100]}, {error.message[:300]}"
        raise BadInput(f"{subject} has a rule that is checked only afterwards, and the model broke it: {cause}")


def _relax(schema: Schema) -> Schema:
    kept = {keyword: value for keyword, value in schema.items() if not _is_unenforced(keyword, schema)}
    if "oneOf" in kept:
        kept.setdefault("anyOf", kept.pop("oneOf"))
    return kept


def _is_unenforced(keyword: str, schema: Schema) -> bool:
    value = schema[keyword]
    if keyword in (*_BOUNDS, *_BOUNDS.values()):  # such as those of a 64-bit integer
        return isinstance(value, int | float) and not _compiles({"type": schema.get("type"), keyword: value})
    match keyword:
        case "pattern":  # such as a look-ahead
            return _is_python_pattern(value) and not _compiles({"type": "string", "pattern": value})
        case "additionalProperties":
            return "patternProperties" in schema
        case "uniqueItems":
            return schema.get("minItems", 0) not in (0, 1)
    return keyword in _UNENFORCED


def _checkable(schema: Schema) -> Schema:
    """In the validator's draft, and without the rules that were enforced and that it would misjudge."""
    rules: dict[str, Any] = {key: value for key, value in schema.items() if key not in ("$schema", "multipleOf")}
    if not _is_python_pattern(rules.get("pattern")):
        rules.pop("pattern", None)
    if isinstance(rules.get("items"), list):
        rules |= {"prefixItems": rules["items"], "items": rules.get("additionalItems", True)}
    for bound, exclusive in _BOUNDS.items():
        if isinstance(rules.get(exclusive), bool) and rules.pop(exclusive) and bound in rules:
            rules[exclusive] = rules[bound]
    if isinstance(dependencies := rules.get("dependencies"), dict):
        rules["dependentSchemas"] = {
            name: {"required": each} if isinstance(each, list) else each for name, each in dependencies.items()
        }
    return rules


def _compiles(schema: Schema) -> bool:
    return not LLMatcher.validate_grammar(LLMatcher.grammar_from_lark(f"start: {json_rule(schema)}"))


def _is_python_pattern(pattern: Any) -> bool:
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError, TypeError):
        return False
    return True


@contextmanager
def _time_limit(subject: str, seconds: float) -> Iterator[None]:
    """In CPU time. A pattern, or references to references, can take years, and only a signal interrupts `re`."""

    def refuse(*_: object) -> None:
        raise BadInput(f"{subject} takes too much work to check. Simplify it.")

    signal.signal(signal.SIGVTALRM, refuse)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
