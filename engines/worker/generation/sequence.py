"""One text in the scheduler: a prompt, and the tokens that have been chosen after it."""

from collections.abc import Iterable
from enum import Enum, auto

from engines.types.messages import Span
from engines.worker.generation.prefix_cache import Author, Slot
from engines.worker.generation.prompt.cells import Cells


class Outputs(Enum):
    """What a sequence wants from the model."""

    NEXT_LOGITS = auto()  # after its last cell only, so a cached prefix can be skipped
    ALL_LOGITS = auto()  # after every cell from `first_wanted` on
    HIDDEN_STATES = auto()  # the final one of every cell


class Sequence:
    """The one owner of a text's cells. Everything else reads them, or keeps a copy of its own."""

    def __init__(self, spans: Iterable[Span], author: Author, outputs: Outputs = Outputs.NEXT_LOGITS) -> None:
        self.cells = Cells(spans)
        self.prompt_length = len(self.cells)
        self.author = author
        self.request: object = self  # the same for all the answers to one request
        self.outputs = outputs
        self.first_wanted = 0  # the cells before it need no output, so they may come from the cache
        self.shortlist = False  # only the leading logits need be exact
        self.draft: tuple[int, ...] = ()  # tokens that are expected next, to be checked in the same step
        self.slot: Slot | None = None  # while it runs
        self.cached: int | None = None  # cells found in the cache when it first ran
        self.since = 0.0  # when it began to wait, or to run
        self.answering_since: float | None = None  # when it had read its cells, in its present run

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def visitor(self) -> str:
        return self.author.visitor

    @property
    def evaluated(self) -> int:
        return len(self.slot) if self.slot is not None else 0

    @property
    def pending(self) -> int:
        return len(self) - self.evaluated

    def append_token(self, token: int) -> None:
        self.cells.append(token)
