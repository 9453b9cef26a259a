"""How a parser shares its worker, and how the parts of one file share its limits."""

from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import TypeVar

from engines.types.documents import Document
from engines.types.events import Progress
from engines.types.limits import Limits

T = TypeVar("T")

# Work in short steps, with a result. After each Progress the job can be stopped, and the other jobs have a turn.
Steps = Generator[Progress, None, T]
# Reads a file that lies inside another, such as an attachment.
ReadInner = Callable[[bytes], Steps[Document]]

READING = Progress("Reading the document")
ITEMS_PER_STEP = 2000  # elements, lines or records


def for_each(items: Iterable[T], visit: Callable[[T], object]) -> Iterator[Progress]:
    """A loop over many small items, in steps."""
    for number, item in enumerate(items):
        if number % ITEMS_PER_STEP == 0:
            yield READING
        visit(item)


class Allowance:
    """What one file has used of each limit, together with the files inside it."""

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self._used: Counter[str] = Counter()

    def left(self, limit: str) -> int:
        return int(getattr(self.limits, limit) - self._used[limit])

    def take(self, limit: str, amount: float, what: str) -> None:
        """Refuse the file once its total is past the limit. `what` is as for `Limits.check`."""
        self._used.update({limit: amount})
        self.limits.check(limit, self._used[limit], what)
