"""One answer's tokens as reasoning, text and tool calls."""

import codecs

import numpy as np

from engines.types.events import Delta, ToolCallDelta
from engines.types.messages import Floats
from engines.worker.generation.output.answer_form import ANSWER_SCHEMA, AnswerForm
from engines.worker.generation.output.calls import CallFinder, CallReader
from engines.worker.generation.output.reasoning import ReasoningSplitter, Split
from engines.worker.generation.output.relaxing import check
from engines.worker.generation.output.schema import has_sets, without_repeats
from engines.worker.generation.output.text_stream import TextStream


class AnswerReader:
    """Sorts what a model writes, and says which tokens may follow.

    Reasoning is split off first, then the calls. So stop strings and schemas apply only to the text that is left.
    """

    def __init__(self, form: AnswerForm, text: TextStream) -> None:
        self._form = form
        self._text = text
        self._utf8 = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._splitter = None
        if form.rendered:
            inside = form.reasoning if form.rendered.in_reasoning else None
            self._splitter = ReasoningSplitter(inside, resumed=form.rendered.resumed)
        self._finder = form.tool_format and CallFinder(form.tool_format, form.tools, constrained=form.constrained)
        self._calls: CallReader | None = None  # once they have begun; no text follows them
        self._mask = form.mask.after("") if form.mask and form.constrained else None
        self._grammar_mask = form.grammar_mask and form.grammar_mask.after("")
        self._holds_text = form.schema is not None and (has_sets(form.schema) or form.checks_answer)
        self._held = ""

    @property
    def stopped(self) -> bool:
        return self._text.stopped

    @property
    def stop_string(self) -> str:
        return self._text.stop_string

    @property
    def in_reasoning(self) -> bool:
        return bool(self._splitter and self._splitter.in_reasoning)

    @property
    def has_calls(self) -> bool:
        return bool(self._calls and self._calls.count)

    @property
    def is_masked(self) -> bool:
        return bool(self._mask or self._grammar_mask)

    def restrict(self, logits: Floats) -> None:
        if not self._mask:
            logits[self._form.banned_tokens] = -np.inf
            if self._grammar_mask:
                self._grammar_mask.apply(logits)
        elif self.in_reasoning:  # the constrained answer is still to come
            logits[self._form.vocabulary.ends] = -np.inf
        else:
            self._mask.apply(logits)

    def push(self, token: int) -> Delta:
        was_reasoning = self.in_reasoning
        if self._grammar_mask:
            self._grammar_mask.accept(token)
        if self._mask and not was_reasoning:
            self._mask.accept(token)
        split = self._split(self._utf8.decode(self._form.vocabulary.piece(token)))
        if self._mask and self._splitter and was_reasoning and not self.in_reasoning:
            # The token that closed the reasoning may have run on, unconstrained.
            self._splitter.restart()
            split.text = ""
        text, calls = self._take_calls(split.text)
        if self._mask and calls:  # a schema that allows any JSON would allow any arguments too
            self._mask.keep_last()
        if self._holds_text:
            self._held += text
            text = ""
        return Delta(self._text.push(text), reasoning=split.reasoning, tool_calls=tuple(calls))

    def flush(self, *, ended: bool) -> Delta:
        """What was held back. `ended` says that the model ended the answer itself."""
        if self.stopped:
            return Delta("")
        split = self._split(self._utf8.decode(b"", final=True))
        if self._splitter:
            last = self._splitter.flush(ended=ended)
            split = Split(split.reasoning + last.reasoning, split.text + last.text)
        text = self._held + self._last_text(split.text)
        if self._holds_text and self._form.schema:
            text = without_repeats(text, self._form.schema)
            if self._form.checks_answer and ended and not self.has_calls:
                check(self._form.answer_start + text, self._form.schema, ANSWER_SCHEMA)
        return Delta(self._text.push(text) + self._text.flush(), reasoning=split.reasoning)

    def _split(self, text: str) -> Split:
        return self._splitter.push(text) if self._splitter and not self._calls else Split(text=text)

    def _take_calls(self, text: str) -> tuple[str, list[ToolCallDelta]]:
        if self._calls:
            return "", self._calls.push(text)
        if not self._finder or not text:
            return text, []
        text, opening = self._finder.push(text)
        if not opening:
            return text, []
        assert self._form.mask and self._form.tool_format
        self._mask = self._mask or self._form.mask.after(opening)
        if not self._mask:  # the token ran on into something that is no call
            return text + opening, []
        self._calls = CallReader(self._form.tool_format, self._form.tools, self._form.checked_tools)
        return text.rstrip(), self._calls.push(opening)

    def _last_text(self, text: str) -> str:
        if not self._calls:
            return self._finder.flush() + text if self._finder else text
        # The JSON that a schema asks for can begin as a bare call does.
        return self._calls.unread + text if self._form.schema is not None and not self.has_calls else ""
