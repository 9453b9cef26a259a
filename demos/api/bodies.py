"""OpenAI's request bodies, and the parameters that they share."""

import re
import sys
from functools import partial
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError
from starlette.requests import Request

from demos.web import Json
from demos.web.adaptation import read_adaptation
from demos.web.outgoing import EVENTS, will_answer_with
from demos.web.visitors import add_salts
from demos.web.work import work_on
from engines import BadInput, Limits, Sampling, Tokens, TooLarge
from engines.internal import MEGABYTE, SAMPLING_RANGES, parse_json

# These cannot change the answer, or are only hints.
IGNORED = {
    *("user", "metadata", "store", "service_tier", "safety_identifier", "prediction", "parallel_tool_calls"),
    *("cache_prompt", "prompt_cache_retention", "prompt_cache_options", "cache_control", "inference_geo", "speed"),
    "max_tool_calls",  # counts only hosted tools
    *("verbosity", "context_management"),  # requests to say or to read less, which clients make unasked
}
# Where a route does not declare one of these, it accepts only a value that asks for nothing.
HARMLESS: dict[str, tuple[object, ...]] = {
    "n": (1,),
    "best_of": (1,),
    "echo": (False,),
    "suffix": ("",),
    "tools": ([],),
    "functions": ([],),
    "tool_choice": ("none", "auto"),
    "modalities": (["text"],),
}
ALIASES = {"max_completion_tokens": "max_tokens", "repetition_penalty": "repeat_penalty"}
# What llama-server and vLLM mean by -1.
UNLIMITED = {"max_tokens": sys.maxsize, "top_k": 0, "repeat_last_n": int(SAMPLING_RANGES["repeat_last_n"].highest)}

PROMPT_FIELDS = ("prompt", "input", "source", "target", "tokens")  # their lengths have limits of their own
MAX_NODES = 100_000  # lists, objects and keys; enough for `message_parts` tool calls
MAX_ENTRIES = 5000  # of any other list or object; each has a lower limit, which is checked later
FILE_FIELD = re.compile(rb'"(?:url|image_url|data|file_data)"\s*:\s*"')
ESCAPED_CHAR_BYTES = 12  # a surrogate pair
VALUE_BYTES = 12  # a token id, with its comma and some spacing


class Body(BaseModel):
    """A request's JSON. Parameters that a subclass does not declare are judged by `extras`."""

    model_config = ConfigDict(extra="allow", strict=True)
    model: str | None = None
    cache_salt: str | None = None  # vLLM's name
    prompt_cache_key: str | None = None  # OpenAI's

    def extras(self, known: set[str]) -> Json:
        """The undeclared parameters among `known`. Any other that would change the answer is refused by name."""
        undeclared = self.model_extra or {}
        given = {ALIASES.get(name, name): value for name, value in undeclared.items() if value is not None}
        for name, value in given.items():
            if name in known or name in IGNORED or value in HARMLESS.get(name, ()):
                continue
            exception = f", except as {HARMLESS[name][0]!r}" if name in HARMLESS else ""
            raise BadInput(f"The parameter {name[:60]} is not supported{exception}.")
        return {name: value for name, value in given.items() if name in known}


def _describe_samplers(schema: Json) -> None:
    """For /openapi.json. They are not fields, since Sampling checks them."""
    schema["properties"] |= {name: {"type": ["number", "null"]} for name in (*SAMPLING_RANGES, *ALIASES)}


class GenerationBody(Body):
    """What every route that generates text takes."""

    model_config = ConfigDict(json_schema_extra=_describe_samplers)
    stream: bool | None = None
    stream_options: Json | None = None
    stop: str | list[str] | None = None
    logit_bias: dict[str, float] | None = None
    response_format: Json | None = None
    grammar: str | None = None
    repeatable: bool | None = None
    steering: list[Json] | None = None
    lora: list[Json] | None = None
    ablate: list[str] | None = None

    def sampling(self, **overrides: Any) -> Sampling:
        """`overrides` are the fields that a route spells in a way of its own. None leaves a field as it is."""
        try:
            bias = {int(token): value for token, value in (self.logit_bias or {}).items()}
        except ValueError:
            raise BadInput("The keys of logit_bias must be token ids.") from None
        stops = [self.stop] if isinstance(self.stop, str) else self.stop or []
        fields: Json = {
            "stop": tuple(filter(None, stops)),
            "logit_bias": bias,
            "grammar": self.grammar,
            "json_schema": schema_of(self.response_format, "response_format"),
            "repeatable": bool(self.repeatable),
            **read_adaptation({"steering": self.steering, "lora": self.lora, "ablate": self.ablate}),
        }
        fields |= self.extras(set(SAMPLING_RANGES))
        fields |= {name: value for name, value in overrides.items() if value is not None}
        fields |= {name: meaning for name, meaning in UNLIMITED.items() if fields.get(name) == -1}
        return Sampling(**fields)


B = TypeVar("B", bound=Body)
M = TypeVar("M", bound=BaseModel)


async def read_body(request: Request, kind: type[B], limits: Limits) -> B:
    data = await _text_checked(request, limits)
    body = await work_on(len(data), lambda: _parse(data, kind, limits))
    add_salts(request, body.cache_salt, body.prompt_cache_key)
    if isinstance(body, GenerationBody) and body.stream:
        will_answer_with(request, EVENTS)
    return body


async def _text_checked(request: Request, limits: Limits) -> bytearray:
    """Only files can make a valid body very large, so any other is refused while it arrives."""
    most = ESCAPED_CHAR_BYTES * (limits.text_chars + 2 * limits.grammar_chars) + VALUE_BYTES * limits.json_values
    data = bytearray()
    checked = 0  # bytes; a check at each doubling keeps their cost linear
    async for piece in request.stream():
        data += piece
        if len(data) > most and (len(data) > 2 * checked or not piece):  # an empty piece is the last
            checked = len(data)
            if await work_on(len(data), partial(_bytes_beside_files, data, limits)) > most:
                size = f"{most / MEGABYTE:,.1f} MB"
                raise TooLarge(f"The request has over {size} beside its files; text_chars and json_values allow less.")
    return data


def _bytes_beside_files(data: bytearray, limits: Limits) -> int:
    in_files = 0
    end = 0
    for _ in range(limits.message_parts):
        if not (field := FILE_FIELD.search(data, end)):
            break
        end = data.find(b'"', field.end())
        end = len(data) if end < 0 else end  # the rest of this file has yet to come
        in_files += end - field.end()
    return len(data) - in_files


def _parse(data: bytearray, kind: type[B], limits: Limits) -> B:
    value = parse_json(data, limits, max_nodes=MAX_NODES)
    if not isinstance(value, dict):
        raise BadInput("The request must be a JSON object.")
    _check_lengths(value, limits)
    return validated(kind, value)


def validated(kind: type[M], fields: Json) -> M:
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        name = str(next(iter(first["loc"]), "the request"))[:60]
        if first["type"] == "extra_forbidden":
            raise BadInput(f"The parameter {name} is not supported.") from None
        raise BadInput(f"Bad value for {name}: {first['msg']}.") from None


def _check_lengths(fields: Json, limits: Limits) -> None:
    """Before validation, which copies each list and describes each bad entry."""
    if len(fields) > MAX_ENTRIES:
        raise BadInput(f"The request has {len(fields):,} parameters.")
    for name, value in fields.items():
        if name == "messages" and isinstance(value, list):
            limits.check("messages", len(value), "The conversation has {} messages")
        elif name not in PROMPT_FIELDS and isinstance(value, list | dict) and len(value) > MAX_ENTRIES:
            raise BadInput(f"{name[:60]} has {len(value):,} entries, which is far more than it takes.")


def schema_of(answer_format: object, name: str) -> Json | None:
    """The JSON schema that a format asks for. Chat nests it one level deeper than Responses and llama-server do."""
    match answer_format:
        case None | {"type": "text"}:
            return None
        case {"type": "json_schema", "json_schema": {"schema": schema}} | {"schema": schema} if schema is not None:
            if schema is True:  # any JSON at all
                return {}
            if not isinstance(schema, dict):
                raise BadInput(f"The schema of {name} must be an object or true, not {str(schema)[:30]}.")
            return schema
        case {"type": "json_object"}:
            return {"type": "object"}
    raise BadInput(f"{name} must be text, json_object, or json_schema with a schema.")


def inputs_of(value: str | list[Any], name: str) -> list[str | Tokens]:
    """A text, a list of token ids, or a list of either."""

    def is_ids(item: object) -> bool:
        return isinstance(item, list) and all(type(token) is int for token in item)

    items = [value] if isinstance(value, str) or is_ids(value) else value
    if not all(isinstance(item, str) or is_ids(item) for item in items):
        raise BadInput(f"{name} must be a text, a list of token ids, or a list of either.")
    return [item if isinstance(item, str) else Tokens(tuple(item)) for item in items]
