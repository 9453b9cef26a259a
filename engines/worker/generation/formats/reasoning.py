"""The markers that models put around their reasoning."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ReasoningFormat:
    """One family's markers. Reasoning stands at the start of an answer, between `opening` and `closing`."""

    opening: str
    closing: str
    # For a model that writes its answer as further messages, each on a channel and ended by `closing`:
    next_message: str = ""
    answer_headers: tuple[str, ...] = ()  # the first is the usual one

    @property
    def markers(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.opening, self.closing, self.next_message, *self.answer_headers)))

    def is_used_by(self, template_source: str) -> bool:
        """A template may spell only the closing tag, where it cuts the reasoning out of earlier answers."""
        return (self.opening if self.answer_headers else self.closing) in template_source


THINK = ReasoningFormat("<think>", "</think>")
GPT_OSS = ReasoningFormat(
    "<|channel|>analysis<|message|>",
    "<|end|>",
    next_message="<|start|>assistant",
    answer_headers=(
        "<|channel|>final<|message|>",
        "<|channel|>final <|constrain|>json<|message|>",
        "<|channel|>commentary<|message|>",
    ),
)
GEMMA_4 = ReasoningFormat("<|channel>thought", "<channel|>")
MISTRAL = ReasoningFormat("[THINK]", "[/THINK]")
SEED = ReasoningFormat("<seed:think>", "</seed:think>")

REASONING_FORMATS = (GPT_OSS, GEMMA_4, MISTRAL, SEED, THINK)
