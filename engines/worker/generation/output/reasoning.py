"""Telling a model's reasoning from its answer, while they stream."""

from dataclasses import dataclass
from enum import Enum, auto

from engines.worker.generation.formats.reasoning import REASONING_FORMATS, THINK, ReasoningFormat
from engines.worker.generation.output.text_stream import safe_length

# What may stand at the start of an answer or of one of its messages, and the format that each belongs to.
_STARTS = {marker: format_ for format_ in REASONING_FORMATS for marker in format_.markers if marker != format_.closing}


@dataclass
class Split:
    reasoning: str = ""
    text: str = ""


class _State(Enum):
    UNDECIDED = auto()  # where reasoning may open
    REASONING = auto()
    ANSWER = auto()


class ReasoningSplitter:
    """Splits off reasoning that opens before the answer does. A marker that an answer only mentions is text.

    `inside` is the format of reasoning that the prompt has opened. `resumed` says that the prompt ends in the
    middle of that reasoning or, if there is none, in the middle of the answer.
    """

    def __init__(self, inside: ReasoningFormat | None = None, *, resumed: bool = False) -> None:
        self._format = inside or THINK
        self._state = _State.ANSWER if resumed else _State.UNDECIDED
        if inside:
            self._state = _State.REASONING
        self._held = ""
        self._after_marker = bool(inside) and not resumed  # white space there is layout, and is dropped
        self._unclosed: list[str] = []  # all of the reasoning that is open, as it was written

    @property
    def in_reasoning(self) -> bool:
        return self._state is _State.REASONING

    def push(self, text: str) -> Split:
        self._held += text
        if self.in_reasoning:
            self._unclosed.append(text)
        split = Split()
        while self._advance(split):
            pass
        return split

    def flush(self, *, ended: bool = False) -> Split:
        """What was held back. If the model `ended` by itself with its reasoning still open, that was its answer."""
        held = self._held
        self._held = ""
        if not self.in_reasoning:
            return Split(text=held)
        return Split(reasoning=held.rstrip(), text="".join(self._unclosed).strip() if ended else "")

    def restart(self) -> None:
        """Forget whatever has followed the reasoning."""
        self._held = ""
        self._enter(_State.UNDECIDED)

    def _advance(self, split: Split) -> bool:
        """Move what is certain into `split`. True if the state changed, so that more may be."""
        if self._after_marker:
            self._held = self._held.lstrip()
            self._after_marker = not self._held
        if self._state is _State.UNDECIDED:
            return self._read_start()
        if self.in_reasoning:
            return self._read_reasoning(split)
        return self._read_answer(split)

    def _read_start(self) -> bool:
        start = self._held.lstrip()
        marker = next((marker for marker in _STARTS if start.startswith(marker)), None)
        if marker is None:
            if any(marker.startswith(start) for marker in _STARTS):
                return False
            self._state = _State.ANSWER
            return True
        self._format = _STARTS[marker]
        self._held = start.removeprefix(marker)
        if marker == self._format.opening:
            self._unclosed = [self._held if self._format.answer_headers else start]
            self._enter(_State.REASONING)
        else:
            self._enter(_State.UNDECIDED if marker == self._format.next_message else _State.ANSWER)
        return True

    def _read_reasoning(self, split: Split) -> bool:
        reasoning, closed, rest = self._held.partition(self._format.closing)
        if closed:
            split.reasoning += reasoning.rstrip()
            self._held = rest
            self._enter(_State.UNDECIDED)
        else:
            safe = reasoning[: safe_length(reasoning, [self._format.closing])].rstrip()
            split.reasoning += safe
            self._held = reasoning[len(safe) :]
        return bool(closed)

    def _read_answer(self, split: Split) -> bool:
        ends = [self._format.closing] if self._format.answer_headers else []
        if ends and self._format.closing in self._held:
            text, _, self._held = self._held.partition(self._format.closing)
            split.text += text
            self._enter(_State.UNDECIDED)
            return True
        safe = safe_length(self._held, ends)
        split.text += self._held[:safe]
        self._held = self._held[safe:]
        return False

    def _enter(self, state: _State) -> None:
        self._state = state
        self._after_marker = True


def split_reasoning(text: str) -> Split:
    """Of a whole answer."""
    splitter = ReasoningSplitter()
    first = splitter.push(text)
    last = splitter.flush(ended=True)
    return Split(first.reasoning + last.reasoning, first.text + last.text)
