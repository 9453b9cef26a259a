"""A Messages request, in the terms of a chat request."""

from base64 import b64encode
from typing import Any, Literal

from pydantic import BaseModel

from demos.api.bodies import GenerationBody, schema_of
from demos.api.tools import find_tool
from demos.web import Json
from engines import AnswerOptions, BadInput, Sampling, Tool

TOOL_MODES = {"auto": "auto", "any": "required", "none": "none"}
THINKING = {"enabled": True, "disabled": False}  # any other type leaves it to the model
BLOCK_TYPES = "text, image, document, search_result, thinking, tool_use, tool_result"
BLOCK_GAP = "\n\n"


class Thinking(BaseModel):
    type: Literal["enabled", "disabled", "adaptive", "between_tools"]


class ToolChoice(BaseModel):
    type: Literal["auto", "any", "none", "tool"]
    name: str = ""
    disable_parallel_tool_use: bool | None = None


class OutputConfig(BaseModel):
    effort: Any = None
    format: Json | None = None


class MessagesBody(GenerationBody):
    messages: list[Json]
    system: str | list[Json] | None = None
    stop_sequences: list[str] | None = None
    tools: list[Json] | None = None
    tool_choice: ToolChoice | None = None
    thinking: Thinking | None = None
    output_config: OutputConfig = OutputConfig()

    def answer_sampling(self) -> Sampling:
        return self.sampling(
            stop=tuple(filter(None, self.stop_sequences or ())) or None,
            json_schema=schema_of(self.output_config.format, "output_config.format"),
        )

    def answer_options(self) -> AnswerOptions:
        """A last message from the assistant is the start of the answer."""
        tools = [_tool(entry) for entry in self.tools or ()]
        choice = self.tool_choice or ToolChoice(type="auto")
        chosen: Any = TOOL_MODES.get(choice.type) or find_tool(tools, choice.name)
        thinking = THINKING.get(self.thinking.type) if self.thinking else None
        return AnswerOptions(
            tools=tools,
            tool_choice=chosen,
            parallel_tool_calls=not choice.disable_parallel_tool_use,
            thinking=thinking,
            reasoning_effort=self.output_config.effort if thinking else None,
            continue_final_message=bool(self.messages) and self.messages[-1].get("role") == "assistant",
        )

    def chat_messages(self) -> list[Json]:
        system = [{"role": "system", "content": self.system}] if self.system and self.messages else []
        return [each for message in (*system, *self.messages) for each in _chat_messages(message)]


def _tool(entry: Json) -> Tool:
    if (kind := entry.get("type")) not in (None, "custom"):
        advice = "The server runs no tools and knows none by its type. Offer each with its input_schema."
        raise BadInput(f"The tool type {str(kind)[:40]!r} is not supported. {advice}")
    return Tool(entry.get("name", ""), entry.get("description") or "", entry.get("input_schema") or {})


def _chat_messages(message: Json) -> list[Json]:
    """Chat has a message for each tool's result, and fields for reasoning and calls, where Messages has blocks."""
    results: list[Json] = []
    calls: list[Json] = []
    thoughts: list[str] = []
    others: list[object] = []
    for block in _blocks(message.get("content")):
        match block:
            case {"type": "tool_result", "tool_use_id": call_id}:
                opening = ["Error: "] if block.get("is_error") else []
                content = [*opening, *_parts(_blocks(block.get("content") or ""))]
                results.append({"role": "tool", "tool_call_id": call_id, "content": content})
            case {"type": "tool_use", "id": call_id, "name": name, "input": dict(arguments)}:
                calls.append({"id": call_id, "function": {"name": name, "arguments": arguments}})
            case {"type": "thinking", "thinking": str(thought)}:
                thoughts.append(thought)
            case {"type": "redacted_thinking"}:  # only the service that wrote it can read it
                pass
            case _:
                others.append(block)
    if results and not (others or calls):
        return results
    own = {"content": _parts(others), "tool_calls": calls, "reasoning_content": BLOCK_GAP.join(thoughts)}
    return [*results, {"role": message.get("role"), **own}]


def _blocks(content: object) -> list[Any]:
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    if not isinstance(content, list):
        raise BadInput("content must be a text or a list of blocks.")
    return content


def _parts(blocks: list[Any]) -> list[object]:
    """Each block of text is a paragraph of its own."""
    parts: list[object] = []
    for part in (part for block in blocks for part in _parts_of(block)):
        follows_text = isinstance(part, str) and parts and isinstance(parts[-1], str)
        parts.append(f"{BLOCK_GAP}{part}" if follows_text else part)
    return parts


def _parts_of(block: Any) -> list[object]:
    match block:
        case {"citations": {"enabled": True}}:
            raise BadInput("citations are not supported. The response's `sources` has what the model was given.")
        case {"source": {"type": "url" | "file" as kind}}:
            raise BadInput(f"The source type {kind!r} is not supported: nothing is stored or fetched. Send base64.")
        case {"type": "text", "text": str(text)}:
            return [text]
        case {"type": "image", "source": {"type": "base64", "data": str(data)}}:
            return [{"type": "image_url", "image_url": {"url": f"data:image/*;base64,{data}"}}]
        case {"type": "document", "source": {"type": "base64", "data": str(data)}}:
            return _document(block, data)
        case {"type": "document", "source": {"type": "text", "data": str(text)}}:
            return _document(block, b64encode(text.encode("utf-8-sig", "replace")).decode())
        case {"type": "document", "source": {"type": "content", "content": content}}:
            return [*_texts(block, "title", "context"), *_parts(_blocks(content))]
        case {"type": "search_result", "content": content}:
            return [*_texts(block, "title", "source"), *_parts(_blocks(content))]
    kind = block.get("type") if isinstance(block, dict) else block
    raise BadInput(f"The content block {str(kind)[:40]!r} is incomplete, or not one of {BLOCK_TYPES}.")


def _document(block: Json, data: str) -> list[object]:
    return [{"type": "file", "file": {"filename": block.get("title"), "file_data": data}}, *_texts(block, "context")]


def _texts(block: Json, *names: str) -> list[str]:
    return [str(block[name]) for name in names if block.get(name)]
