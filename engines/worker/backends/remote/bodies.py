"""A text request as OpenAI's body."""

import base64
import io
from typing import Any

from PIL import Image

from engines.types.answer_options import AnswerOptions
from engines.types.messages import Message, Part, Picture
from engines.types.requests import Generate
from engines.types.tools import Tool, ToolCall
from engines.worker.backends.remote.dialects import STANDARD_SAMPLERS, Dialect
from engines.worker.generation.prompt.turns import joined_turns

Json = dict[str, Any]


def body_of(request: Generate, dialect: Dialect) -> Json:
    """All but the model and the limit on tokens."""
    options = request.options
    body = _sampling(request, dialect) | {"stream": True, "stream_options": {"include_usage": True}}
    if options.n > 1:
        body["n"] = options.n
    if request.raw:
        return body | {"prompt": request.messages[0].text}
    body["messages"] = [_message(message, dialect) for message in joined_turns(request.messages)]
    return body | _tools(options, dialect) | _template_options(options, dialect)


def _sampling(request: Generate, dialect: Dialect) -> Json:
    sampling = request.sampling
    names = {name: name for name in (*STANDARD_SAMPLERS, "stop", "seed")} | dict(dialect.samplers)
    fields = {names[name]: value for name, value in sampling.given().items() if name in names}
    if fields.get("top_k") == 0:
        fields["top_k"] = dialect.no_top_k
    if sampling.logprobs is not None and request.raw:
        fields["logprobs"] = sampling.logprobs
    elif sampling.logprobs is not None:
        fields |= {"logprobs": True, "top_logprobs": max(1, sampling.logprobs)}  # llama-server reads 0 as "none"
    if sampling.json_schema is not None:
        schema = {"name": "answer", "schema": sampling.json_schema}
        fields["response_format"] = {"type": "json_schema", "json_schema": schema}
    return fields


def _tools(options: AnswerOptions, dialect: Dialect) -> Json:
    if not options.tools:
        return {}
    fields: Json = {"tools": [_tool(tool) for tool in options.tools]}
    choice = options.tool_choice
    if not isinstance(choice, Tool):
        return fields | {"tool_choice": choice, "parallel_tool_calls": options.parallel_tool_calls}
    if dialect.named_tool_choice:
        return fields | {"tool_choice": {"type": "function", "function": {"name": choice.name}}}
    return {"tools": [_tool(choice)], "tool_choice": "required", "parallel_tool_calls": False}


def _template_options(options: AnswerOptions, dialect: Dialect) -> Json:
    effort = options.reasoning_effort
    arguments = dict(options.template_arguments)
    if options.wants_thinking is not None and dialect.open_template:
        arguments["enable_thinking"] = options.wants_thinking
    elif options.thinking is not None and effort is None:
        effort = "medium" if options.thinking else "none"
    fields: Json = {}
    if effort:
        fields["reasoning_effort"] = effort
    if arguments:
        fields["chat_template_kwargs"] = arguments
    if options.continue_final_message:
        fields |= {"continue_final_message": True, "add_generation_prompt": False}
    return fields


def _tool(tool: Tool) -> Json:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return {"type": "function", "function": function}


def _message(message: Message, dialect: Dialect) -> Json:
    plain = all(isinstance(part, str) for part in message.parts)
    fields: Json = {"role": message.role, "content": message.text if plain else list(map(_part, message.parts))}
    if message.tool_calls:
        fields["tool_calls"] = list(map(_call, message.tool_calls))
    if message.role == "tool":
        fields["tool_call_id"] = message.tool_call_id
    if message.reasoning and dialect.open_template:
        fields["reasoning_content"] = message.reasoning
    return fields


def _call(call: ToolCall) -> Json:
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}


def _part(part: Part) -> Json:
    if not isinstance(part, Picture):
        return {"type": "text", "text": part}
    png = io.BytesIO()
    Image.fromarray(part.pixels).save(png, "PNG", compress_level=1)
    url = "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()
    return {"type": "image_url", "image_url": {"url": url, "detail": part.detail}}
