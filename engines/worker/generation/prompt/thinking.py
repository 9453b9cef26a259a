"""Turning a model's reasoning on and off."""

from typing import Any

from engines.types.answer_options import AnswerOptions
from engines.worker.generation.formats.reasoning import REASONING_FORMATS, THINK
from engines.worker.generation.prompt.template import HELLO, ChatTemplate


class ThinkingSwitch:
    """Tells one template whether to reason. Where it opens reasoning regardless, that is closed in the prompt."""

    def __init__(self, template: ChatTemplate) -> None:
        own = [format_ for format_ in REASONING_FORMATS if format_.is_used_by(template.source)]
        self.is_known = bool(own)  # the template itself spells the markers
        self.format = own[0] if own else THINK
        on = template.probe([HELLO], **self.variables(AnswerOptions(thinking=True)))
        off = template.probe([HELLO], **self.variables(AnswerOptions(thinking=False)))
        self.exists = on != off or self.is_open(off)

    def variables(self, options: AnswerOptions) -> dict[str, Any]:
        """Under each of the names that templates read."""
        thinking = options.wants_thinking
        if thinking is None:
            return {}
        variables: dict[str, Any] = {"enable_thinking": thinking, "thinking": thinking}
        if thinking and options.reasoning_effort not in (None, "none"):
            variables["reasoning_effort"] = options.reasoning_effort
        elif not thinking and self.format.answer_headers:  # gpt-oss goes no lower
            variables["reasoning_effort"] = "low"
        return variables

    def is_open(self, prompt: str) -> bool:
        return prompt.rstrip().endswith(self.format.opening)

    def opened(self, prompt: str) -> str:
        if self.is_open(prompt):
            return prompt
        return prompt + self.format.opening + ("" if self.format.answer_headers else "\n")

    def closed(self, prompt: str) -> str:
        return f"{prompt}\n{self.format.closing}\n\n" if self.is_open(prompt) else prompt
