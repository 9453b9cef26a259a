"""`tools` and `tool_choice` as the engines' values. Chat nests a function's fields, and Responses does not."""

from typing import Any

from demos.api.bodies import GenerationBody
from demos.web import Json
from engines import AnswerOptions, BadInput, Tool


class ConversationBody(GenerationBody):
    """What the two routes that answer a conversation take."""

    tools: list[Json] | None = None
    tool_choice: str | Json | None = None
    parallel_tool_calls: bool | None = None
    chat_template_kwargs: Json | None = None
    top_logprobs: int | None = None
    use_files: list[int] | None = None
    summary: bool | None = None

    def options(self, **others: Any) -> AnswerOptions:
        tools, choice = _apply_choice([_tool(entry) for entry in self.tools or ()], self.tool_choice)
        return AnswerOptions(
            tools=tools,
            tool_choice=choice,
            parallel_tool_calls=self.parallel_tool_calls is not False,
            template_arguments=self.chat_template_kwargs or {},
            use_files=self.use_files,
            summary=self.summary,
            **others,
        )


def _apply_choice(tools: list[Tool], choice: str | Json | None) -> tuple[list[Tool], Any]:
    """The tools that are left to the model, and the choice among them, which AnswerOptions checks."""
    match choice:
        case None:
            return tools, "auto"
        case {"type": "function"}:
            return tools, find_tool(tools, _function(choice)["name"])
        case {"allowed_tools": {"mode": mode, "tools": list(allowed)}} | {"mode": mode, "tools": list(allowed)}:
            return [find_tool(tools, _function(entry)["name"]) for entry in allowed], mode
    return tools, choice


def _tool(entry: Json) -> Tool:
    function = _function(entry)
    parameters = function.get("parameters")
    return Tool(function["name"], function.get("description") or "", {} if parameters is None else parameters)


def find_tool(tools: list[Tool], name: object) -> Tool:
    for tool in tools:
        if tool.name == name:
            return tool
    raise BadInput(f"tool_choice names {str(name)[:60]!r}, which is not among the tools.")


def _function(entry: Any) -> Json:
    kind = entry.get("type") if isinstance(entry, dict) else None
    if kind != "function":
        raise BadInput(f"The tool type {str(kind)[:40]!r} is not supported. The server runs no tools; offer functions.")
    function = entry.get("function", entry)
    if not isinstance(function, dict) or "name" not in function:
        raise BadInput("A function needs a name.")
    return function
