"""How a parser shares its worker."""

from collections.abc import Generator
from typing import TypeVar

from engines.types.events import Progress

T = TypeVar("T")

# Work in short steps, with a result. After each Progress the job can be stopped, and the other jobs have a turn.
Steps = Generator[Progress, None, T]
