"""The messages between the server and a worker: pickles on the worker's standard input and output."""

import pickle
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

from engines.types.errors import QuartetError


@dataclass(frozen=True)
class Submit:
    job: int
    request: object
    visitor: str


@dataclass(frozen=True)
class Cancel:
    job: int


@dataclass(frozen=True)
class Share:
    threads: int


@dataclass(frozen=True)
class Prepared:
    """The model's files are on disk."""

    size: int  # bytes


@dataclass(frozen=True)
class Event:
    job: int
    value: object


@dataclass(frozen=True)
class End:
    job: int
    error: QuartetError | None = None


def send(pipe: IO[bytes], message: object) -> None:
    pipe.write(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))
    pipe.flush()


def receive(pipe: IO[bytes]) -> Iterator[object]:
    """Messages until the other side closes the pipe or dies."""
    while True:
        try:
            message = pickle.load(pipe)
        except (EOFError, pickle.UnpicklingError, OSError):
            return
        yield message
