"""A Responses request, in the terms of a chat request."""

import json
from typing import Annotated, Any, Literal

from pydantic import Field

from demos.api.bodies import schema_of
from demos.api.responses.tools import CALL_TYPES, client_tools, function_called, function_choice
from demos.api.tools import ConversationBody
from demos.web import Json
from engines import AnswerOptions, BadInput, Sampling

NEED_STORAGE = ("previous_response_id", "conversation", "prompt", "background", "store")
OUTPUT_TYPES = [f"{kind}_output" for kind in CALL_TYPES.values()]
STATELESS = "This server stores nothing, so send the whole conversation as input."


class ResponseBody(ConversationBody):
    input: str | Annotated[list[Json], Field(fail_fast=True)]
    instructions: str | None = None
    max_output_tokens: int | None = None
    reasoning: Json | None = None
    text: Json | None = None
    include: list[str] | None = None
    truncation: Literal["auto", "disabled"] | None = None
    metadata: dict[str, str] | None = None
    previous_response_id: Any = None
    conversation: Any = None
    prompt: Any = None
    background: bool | None = None
    store: bool | None = None

    def check_stateless(self) -> None:
        for name in NEED_STORAGE:
            if getattr(self, name):
                raise BadInput(f"The parameter {name} is not supported. {STATELESS}")

    def answer_sampling(self) -> Sampling:
        text = self.text or {}
        wants_logprobs = self.top_logprobs or "message.output_text.logprobs" in (self.include or ())
        return self.sampling(
            max_tokens=self.max_output_tokens,
            logprobs=(self.top_logprobs or 0) if wants_logprobs else None,
            json_schema=schema_of(text.get("format"), "text.format"),
        )

    def answer_options(self) -> AnswerOptions:
        functions = [tool.function() for tool in client_tools(self.tools or [])]
        as_chat = self.model_copy(update={"tools": functions, "tool_choice": function_choice(self.tool_choice)})
        return as_chat.options(reasoning_effort=(self.reasoning or {}).get("effort"))

    def chat_messages(self) -> list[Json]:
        """Responses has an item for each of an answer's reasoning, text and calls, where chat has one message."""
        messages: list[Json] = [{"role": "system", "content": self.instructions}] if self.instructions else []
        items = [{"role": "user", "content": self.input}] if isinstance(self.input, str) else self.input
        for message in map(_message, items):
            if messages and _continues(messages[-1], message):
                calls = [*messages[-1].get("tool_calls", ()), *message.get("tool_calls", ())]
                messages[-1] |= message | {"tool_calls": calls}
            else:
                messages.append(message)
        return messages


def _continues(last: Json, message: Json) -> bool:
    """Whether both are of one answer. A second text, or new reasoning, begins another."""
    if not last["role"] == message["role"] == "assistant" or "reasoning_content" in message:
        return False
    return not ("content" in last and "content" in message)


def _message(item: Json) -> Json:
    match item:
        case {"call_id": call_id} if function := function_called(item):
            return {"role": "assistant", "tool_calls": [{"id": call_id, "function": function}]}
        case {"type": "shell_call_output", "call_id": call_id, "output": output}:
            return {"role": "tool", "tool_call_id": call_id, "content": json.dumps(output, ensure_ascii=False)}
        case {"type": "apply_patch_call_output", "call_id": call_id, "status": status}:
            return {"role": "tool", "tool_call_id": call_id, "content": f"{status} {item.get('output') or ''}".strip()}
        case {"call_id": call_id, "output": output} | {"id": call_id, "output": output} if (
            item.get("type") in OUTPUT_TYPES
        ):
            return {"role": "tool", "tool_call_id": call_id, "content": _content(output)}
        case {"type": "reasoning"}:
            return {"role": "assistant", "reasoning_content": _reasoning(item.get("content") or item.get("summary"))}
        case {"role": role, "content": content} if item.get("type") in (None, "message"):
            return {"role": role, "content": _content(content)}
        case {"type": "item_reference"}:
            raise BadInput(f"The input item item_reference is not supported. {STATELESS}")
    kinds = f"message, reasoning, {', '.join(CALL_TYPES.values())} and their outputs"
    raise BadInput(f"The input item {str(item.get('type', 'message'))[:40]!r} is incomplete, or not one of {kinds}.")


def _reasoning(parts: object) -> str:
    if not isinstance(parts, list):
        return ""
    return "\n\n".join(str(part.get("text", "")) for part in parts if isinstance(part, dict))


def _content(content: object) -> object:
    return list(map(_part, content)) if isinstance(content, list) else content


def _part(part: object) -> object:
    match part:
        case str(text) | {"type": "input_text" | "output_text" | "text", "text": str(text)}:
            return text
        case {"type": "refusal" | "prompt_embeds"}:
            return part
        case {"type": "input_image", "image_url": str(url), **others}:
            return {"type": "image_url", "image_url": {"url": url, "detail": others.get("detail")}}
        case {"type": "input_file", "file_data": str()}:
            return {"type": "file", "file": part}
        case {"file_id": str()} | {"file_url": str()}:
            raise BadInput("file_id and file_url are not supported: nothing is stored or fetched. Send a data URL.")
    kind = part.get("type") if isinstance(part, dict) else part
    kinds = "input_text, output_text, input_image, input_file"
    raise BadInput(f"The content part {str(kind)[:40]!r} is incomplete, or not one of {kinds}.")
