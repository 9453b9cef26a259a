"""OpenAI's request bodies, as the engines' values."""

import base64
import binascii
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError
from starlette.requests import Request

from engines import SAMPLING_RANGES, BadInput, Message, MessageRole, Part, Quartet, Sampling, Tokens, parse_json

# These cannot change the answer.
IGNORED = {"user", "metadata", "store", "service_tier", "safety_identifier", "prompt_cache_key", "prediction"}
IGNORED |= {"parallel_tool_calls", "prompt_cache_retention"}
# These are accepted only with a value that asks for nothing.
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
ROLES: dict[str, MessageRole] = {"system": "system", "developer": "system", "user": "user", "assistant": "assistant"}


class Body(BaseModel):
    model_config = ConfigDict(extra="allow", strict=True)
    model: str | None = None

    def extras(self, known: set[str]) -> dict[str, Any]:
        """The undeclared parameters among `known`. Any other that would change the answer is refused by name."""
        given = {ALIASES.get(name, name): v for name, v in (self.model_extra or {}).items() if v is not None}
        for name, value in given.items():
            if name not in known | IGNORED and value not in HARMLESS.get(name, ()):
                raise BadInput(f"The parameter {name[:60]} is not supported" + _except(name))
        return {name: value for name, value in given.items() if name in known}


class GenerationBody(Body):
    stream: bool | None = None
    stream_options: dict[str, Any] | None = None
    stop: str | list[str] | None = None
    logit_bias: dict[str, float] | None = None
    response_format: dict[str, Any] | None = None
    grammar: str | None = None

    def sampling(self, logprobs: int | None) -> Sampling:
        try:
            bias = {int(token): value for token, value in (self.logit_bias or {}).items()}
        except ValueError:
            raise BadInput("The keys of logit_bias must be token ids.") from None
        stop = [self.stop] if isinstance(self.stop, str) else self.stop or []
        return Sampling(
            **self.extras(set(SAMPLING_RANGES)),
            stop=tuple(filter(None, stop)),
            logit_bias=bias,
            logprobs=logprobs,
            grammar=self.grammar,
            json_schema=self._schema(),
        )

    def _schema(self) -> dict[str, Any] | None:
        match self.response_format:
            case None | {"type": "text"}:
                return None
            case {"type": "json_schema", "json_schema": {"schema": dict(schema)}} | {"schema": dict(schema)}:
                return schema
            case {"type": "json_object"}:
                return {"type": "object"}
        raise BadInput("response_format must be text, json_object, or json_schema with json_schema.schema.")


class ChatBody(GenerationBody):
    messages: list[dict[str, Any]]
    logprobs: bool | None = None
    top_logprobs: int | None = None


class CompletionBody(GenerationBody):
    prompt: str | list[Any]
    logprobs: int | None = None


class EmbeddingBody(Body):
    input: str | list[Any]
    encoding_format: Literal["float", "base64"] | None = None


B = TypeVar("B", bound=Body)


async def read_body(quartet: Quartet, request: Request, kind: type[B]) -> B:
    value = parse_json(await request.body(), quartet.settings.limits)
    if not isinstance(value, dict):
        raise BadInput("The request must be a JSON object.")
    try:
        return kind.model_validate(value)
    except ValidationError as error:
        first = error.errors()[0]
        raise BadInput(f"Bad value for {next(iter(first['loc']), 'the request')}: {first['msg']}.") from None


def inputs_of(value: str | list[Any], name: str) -> list[str | Tokens]:
    """A text, a list of token ids, or a list of either."""

    def is_ids(item: object) -> bool:
        return isinstance(item, list) and all(type(token) is int for token in item)

    items = [value] if isinstance(value, str) or is_ids(value) else value
    if not all(isinstance(item, str) or is_ids(item) for item in items):
        raise BadInput(f"{name} must be a text, a list of token ids, or a list of either.")
    return [item if isinstance(item, str) else Tokens(tuple(item)) for item in items]


def messages_of(quartet: Quartet, body: ChatBody) -> list[Message]:
    """Decodes images and arrays, so call it off the event loop."""
    limits = quartet.settings.limits
    limits.check("messages", len(body.messages), "The conversation has {} messages")
    contents = [_content(message) for message in body.messages]
    kinds = [part.get("type") for content in contents for part in content if isinstance(part, dict)]
    limits.check("images", kinds.count("image_url"), "There are {} images")
    return [
        Message(ROLES[message["role"]], tuple(_part(quartet, part, body.model) for part in content))
        for message, content in zip(body.messages, contents, strict=True)
    ]


def _content(message: dict[str, Any]) -> list[Any]:
    role, content = message.get("role"), message.get("content")
    if not isinstance(role, str) or role not in ROLES:
        raise BadInput(f"The role {str(role)[:40]!r} is not supported. Use {', '.join(ROLES)}.")
    for name in ("tool_calls", "function_call", "audio"):
        if message.get(name):
            raise BadInput(f"The message field {name} is not supported.")
    if not isinstance(content, str | list):
        raise BadInput("A message's content must be a text or a list of parts.")
    return [content] if isinstance(content, str) else content


def _part(quartet: Quartet, part: object, model: str | None) -> Part:
    match part:
        case str(text) | {"type": "text", "text": str(text)}:
            return text
        case {"type": "prompt_embeds", "data": str(data)}:
            return quartet.inject.load(_from_base64(data, "prompt_embeds"), model=model)
        case {"type": "image_url", "image_url": {"url": str(url)} as image}:
            header, comma, data = url.partition(",")
            if not (comma and header.startswith("data:") and header.endswith(";base64")):
                raise BadInput("image_url takes only data URLs (data:image/png;base64,...). Nothing is fetched.")
            return quartet.vision.load(_from_base64(data, "image_url"), image.get("detail") or "auto")
    kind = part.get("type") if isinstance(part, dict) else part
    raise BadInput(f"The content part {str(kind)[:40]!r} is incomplete or not one of text, image_url, prompt_embeds.")


def _from_base64(text: str, name: str) -> bytes:
    try:
        return base64.b64decode("".join(text.split()).rstrip("=") + "==", b"-_")
    except (binascii.Error, ValueError):
        raise BadInput(f"The data of {name} is not base64.") from None


def _except(name: str) -> str:
    return f", except as {HARMLESS[name][0]!r}." if name in HARMLESS else "."
