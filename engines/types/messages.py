"""What a prompt is made of."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from engines.types.documents import Document
from engines.types.errors import BadInput
from engines.types.tools import ToolCall

Floats = NDArray[np.float32]
MessageRole = Literal["system", "user", "assistant", "tool"]
Detail = Literal["auto", "low", "high"]


@dataclass(frozen=True)
class Tokens:
    ids: tuple[int, ...]

    def __len__(self) -> int:
        return len(self.ids)


@dataclass(frozen=True, eq=False)
class Rows:
    """Floats that stand where token embeddings would. Only image encoders set the fields after the first."""

    values: Floats  # [rows, width]
    causal: bool = True  # False: the rows all see each other
    positions: NDArray[np.int32] | None = None  # [4, rows] from zero, under M-RoPE
    advance: int | None = None  # positions taken up, when not one for each row

    def __post_init__(self) -> None:
        with np.errstate(over="ignore"):
            values = np.ascontiguousarray(self.values, np.float32)
        if values.ndim != 2 or not values.size:
            raise BadInput(f"Rows must have the shape [rows, width], not {list(values.shape)}.")
        # One NaN would make every logit NaN, with no error from the library.
        finite = np.isfinite(values).all(axis=1)
        if not finite.all():
            raise BadInput(f"Row {finite.argmin() + 1} holds NaN or infinity, or a value too large for float32.")
        object.__setattr__(self, "values", values)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def whole(self) -> bool:
        """Whether the rows must be evaluated in one batch and cached as one."""
        return not self.causal or self.positions is not None


@dataclass(frozen=True, eq=False)
class Picture:
    """An image as a viewer would show it. `load_picture` makes one."""

    pixels: NDArray[np.uint8]  # [height, width, 3]
    detail: Literal["low", "high"]


Span = Tokens | Rows
Part = str | Tokens | Rows | Picture | Document


@dataclass(frozen=True)
class Message:
    """What one speaker says in a conversation. A `tool` message holds the result of a call."""

    role: MessageRole
    content: str | tuple[Part, ...]
    tool_calls: tuple[ToolCall, ...] = ()  # the assistant's
    tool_call_id: str = ""  # of the call that a tool message answers
    reasoning: str = ""  # the assistant's; the chat template decides whether the model sees it again

    def __post_init__(self) -> None:
        if self.role not in get_args(MessageRole):
            raise BadInput(f"A message's role must be system, user, assistant or tool, not {str(self.role)[:40]!r}.")
        object.__setattr__(self, "tool_calls", tuple(self.tool_calls))
        if not all(isinstance(call, ToolCall) for call in self.tool_calls):
            raise BadInput("A message's tool_calls must be values of the type ToolCall.")
        if self.tool_calls and self.role != "assistant":
            raise BadInput("Only the assistant's messages can hold tool calls.")

    @property
    def parts(self) -> tuple[Part, ...]:
        return (self.content,) if isinstance(self.content, str) else tuple(self.content)

    @property
    def text(self) -> str:
        return "".join(part for part in self.parts if isinstance(part, str))
