"""What kind of answer is wanted. How its tokens are chosen is Sampling's matter."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from engines.types.capabilities import Capability
from engines.types.errors import BadInput
from engines.types.tools import Tool, plain_json

MAX_ANSWERS = 16
MAX_TOOLS = 128

ToolMode = Literal["auto", "none", "required"]
ReasoningEffort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]


@dataclass(frozen=True, kw_only=True)
class AnswerOptions:
    """The tools, reasoning, use of documents and number of answers for one request."""

    tools: Sequence[Tool] = ()
    tool_choice: ToolMode | Tool = "auto"  # a Tool: call that one, once
    parallel_tool_calls: bool = True  # False: at most one call in an answer
    # These three go to the chat template.
    thinking: bool | None = None
    reasoning_effort: ReasoningEffort | None = None  # "none" turns thinking off, and any other turns it on
    template_arguments: Mapping[str, Any] = field(default_factory=dict)
    n: int = 1  # answers to the one prompt
    echo: bool = False  # begin with an Echo of the prompt
    continue_final_message: bool = False  # write on from the last message, which is the assistant's
    # For a conversation that holds documents. None leaves each to be judged from the question.
    use_files: Sequence[int] | None = None  # positions among the documents in the messages, from 0
    summary: bool | None = None  # the question is about the whole of them

    def __post_init__(self) -> None:
        object.__setattr__(self, "tools", tuple(self.tools))
        self._check_tools()
        if self.use_files is not None:
            if not self.use_files or not all(type(position) is int and position >= 0 for position in self.use_files):
                raise BadInput("use_files must list at least one file, by its position from 0.")
            object.__setattr__(self, "use_files", tuple(self.use_files))
        if type(self.n) is not int or not 1 <= self.n <= MAX_ANSWERS:
            raise BadInput(f"n must be a whole number from 1 to {MAX_ANSWERS}, not {str(self.n)[:30]}.")
        if self.reasoning_effort not in (None, *get_args(ReasoningEffort)):
            raise BadInput(f"reasoning_effort must be one of {', '.join(get_args(ReasoningEffort))}.")
        arguments = plain_json(self.template_arguments, "The chat template's arguments")
        if not isinstance(arguments, dict):
            raise BadInput("The chat template's arguments must be an object of names and values.")
        object.__setattr__(self, "template_arguments", arguments)

    @property
    def callable_tools(self) -> Sequence[Tool]:
        """Those that `tool_choice` leaves to the model."""
        if isinstance(self.tool_choice, Tool):
            return (self.tool_choice,)
        return () if self.tool_choice == "none" else self.tools

    @property
    def must_call(self) -> bool:
        return self.tool_choice not in ("auto", "none")

    @property
    def wants_thinking(self) -> bool | None:
        """What the request says of reasoning, in any of the three ways. None if it says nothing."""
        switch = self.template_arguments.get("enable_thinking", self.thinking)
        if switch is not None:
            return bool(switch)
        return None if self.reasoning_effort is None else self.reasoning_effort != "none"

    def refuse_thinking(self) -> None:
        """For a model whose reasoning cannot be turned on. Asking for none is no error."""
        if not self.wants_thinking:
            return
        option = "reasoning_effort" if self.thinking is None else "thinking"
        if "enable_thinking" in self.template_arguments:
            option = "enable_thinking"
        raise BadInput(f"This model has no reasoning to turn on, so it does not support {option}. Leave that out.")

    def needs(self) -> set[Capability]:
        used = {
            Capability.TOOLS: bool(self.callable_tools),
            Capability.N: self.n > 1,
            Capability.ECHO: self.echo,
            Capability.CONTINUE_FINAL_MESSAGE: self.continue_final_message,
        }
        return {capability for capability, is_used in used.items() if is_used}

    def _check_tools(self) -> None:
        if len(self.tools) > MAX_TOOLS or not all(isinstance(tool, Tool) for tool in self.tools):
            raise BadInput(f"tools takes up to {MAX_TOOLS} values of the type Tool.")
        repeated = [name for name, count in Counter(tool.name for tool in self.tools).items() if count > 1]
        if repeated:
            raise BadInput(f"Two tools have the name {repeated[0]}.")
        if self.tool_choice not in (*get_args(ToolMode), *self.tools):
            raise BadInput("tool_choice must be auto, none, required or one of the tools.")
        if self.must_call and not self.tools:
            raise BadInput("tool_choice requires a call, and there are no tools.")
