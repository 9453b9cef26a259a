"""From a conversation to the text of its prompt."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from engines.types.answer_options import AnswerOptions
from engines.types.errors import BadInput
from engines.types.messages import Message
from engines.worker.generation.formats.reasoning import THINK
from engines.worker.generation.formats.tools import FALLBACK, ToolFormat
from engines.worker.generation.prompt.escaping import Escaper
from engines.worker.generation.prompt.history import template_messages, with_reasoning_apart
from engines.worker.generation.prompt.template import HELLO, ChatTemplate, TemplateMessage
from engines.worker.generation.prompt.thinking import ThinkingSwitch
from engines.worker.generation.prompt.tool_prompt import ToolPrompt, definition
from engines.worker.generation.prompt.turns import joined_turns


@dataclass(frozen=True)
class Rendered:
    """A prompt's text, and what the reader of its answer must know."""

    text: str  # with the escaper's marks
    tool_format: ToolFormat
    in_reasoning: bool = False  # the answer begins inside reasoning
    resumed: bool = False  # it begins in the middle of a text


class ConversationRenderer:
    """Gives one template a conversation of texts, its tools and its switches."""

    def __init__(self, template: ChatTemplate, escaper: Escaper) -> None:
        self.thinking = ThinkingSwitch(template)
        self.tool_prompt = ToolPrompt.of(template)
        self._template = template
        self._escaper = escaper

    def render(self, messages: Sequence[Message], options: AnswerOptions, *, constrained: bool = False) -> Rendered:
        """A `constrained` answer cannot open reasoning itself, so the prompt does if that is wanted."""
        self._template.check_arguments(options.template_arguments)
        if not self._template.takes_system:  # the instructions then open the user's first message
            messages = [replace(each, role="user") if each.role == "system" else each for each in messages]
        if self.thinking.is_known:
            messages = [with_reasoning_apart(message) for message in messages]
        tools = self._escaper.mark_json([definition(tool) for tool in options.tools if options.callable_tools])
        variables = self.thinking.variables(options) | self._escaper.mark_json(options.template_arguments)
        tool_prompt = self._tool_prompt_for(tools)
        if tools and tool_prompt.lists_tools:
            variables["tools"] = tools
        shown = list(template_messages(joined_turns(messages), self._escaper))
        shown = tool_prompt.adapt(shown, tools, takes_system=self._template.takes_system)

        if options.continue_final_message:
            final = shown.pop()
            if final["content"]:
                return Rendered(self._up_to_end_of(final, shown, variables), tool_prompt.format, resumed=True)
            if "reasoning_content" in final:
                text = self.thinking.opened(self._template.render(shown, variables)) + final["reasoning_content"]
                return Rendered(text, tool_prompt.format, in_reasoning=True, resumed=True)
        text = self._template.render(shown, variables)
        if options.wants_thinking is False:
            text = self.thinking.closed(text)
        elif options.wants_thinking and constrained and self.thinking.exists:
            text = self.thinking.opened(text)
        return Rendered(text, tool_prompt.format, in_reasoning=self.thinking.is_open(text))

    def is_marker(self, token_text: str) -> bool:
        """Whether a control token is one with which this model marks its reasoning or its calls."""
        in_reasoning = any(token_text in marker for marker in (*self.thinking.format.markers, *THINK.markers))
        return in_reasoning or self.tool_prompt.format.spells(token_text) or FALLBACK.spells(token_text)

    def _tool_prompt_for(self, tools: Sequence[object]) -> ToolPrompt:
        """A template that rewrites schemas in a notation of its own can fail on an unusual one."""
        if tools and self.tool_prompt.lists_tools and not self._template.probe([HELLO], tools=tools):
            return ToolPrompt()
        return self.tool_prompt

    def _up_to_end_of(self, final: TemplateMessage, earlier: list[TemplateMessage], variables: dict[str, Any]) -> str:
        """The template would trim the message and end it, so it is shown a stand-in, and cut there."""
        stand_in = str(secrets.randbits(96))
        messages = [*earlier, final | {"content": stand_in}]
        text = self._template.render(messages, variables | {"add_generation_prompt": False})
        before, found, _ = text.partition(stand_in)
        if not found:
            raise BadInput("This model's chat template leaves out the last message, so it cannot be continued.")
        return f"{before}{final['content']}"
