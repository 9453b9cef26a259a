"""The messages between the server and a worker: pickles on the worker's standard input and output."""

import pickle
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any

from engines.models.files import Adapter, ModelFiles
from engines.types.errors import BadInput, QuartetError
from engines.types.events import Progress
from engines.types.model import ModelInfo, ModelSetup
from engines.types.requests import Request
from engines.types.roles import Backend

_NOT_PLAIN = "The request holds an object that cannot be sent to the model's process. Use plain dicts, lists and texts."


@dataclass(frozen=True)
class Prepared:
    """The model's files are on disk. The worker now waits for `Load`."""

    backend: Backend
    size: int  # bytes
    width: int  # floats in one row; 0 if the files do not say


@dataclass(frozen=True)
class Adapts:
    """The files are an adapter's. This worker has no more to do, since that of the model `base` will serve them."""

    base: str
    files: ModelFiles


@dataclass(frozen=True)
class Load:
    """There is room in memory for the model."""


@dataclass(frozen=True)
class Fallback:
    """What the next worker should try if this one fails before it is ready. None: nothing else would help."""

    setup: ModelSetup | None


class Describe(Request[Progress | ModelInfo]):
    """Load an adapter, and say what it can do."""


@dataclass(frozen=True)
class Packed:
    """A request that is pickled apart, so that one which cannot be read fails its own job and not the pipe."""

    pickled: bytes
    buffers: tuple[bytearray, ...]  # of its arrays, which the worker then uses without copying them


@dataclass(frozen=True)
class Submit:
    job: int
    request: Packed
    visitor: str
    adapter: Adapter | None = None  # it answers, and not the model itself


@dataclass(frozen=True)
class Cancel:
    job: int


@dataclass(frozen=True)
class Share:
    threads: int


@dataclass(frozen=True)
class Event:
    job: int
    value: object


@dataclass(frozen=True)
class End:
    job: int
    error: QuartetError | None = None


def pack(request: Request[Any]) -> Packed:
    buffers: list[pickle.PickleBuffer] = []
    try:
        pickled = pickle.dumps(request, pickle.HIGHEST_PROTOCOL, buffer_callback=buffers.append)
    except (pickle.PicklingError, AttributeError, TypeError, RecursionError):
        raise BadInput(_NOT_PLAIN) from None
    return Packed(pickled, tuple(bytearray(buffer.raw()) for buffer in buffers))


def unpack(packed: Packed) -> Request[Any]:
    try:
        request: Request[Any] = pickle.loads(packed.pickled, buffers=packed.buffers)
    except (AttributeError, ImportError):  # a class that only the caller's program has
        raise BadInput(_NOT_PLAIN) from None
    return request


def send(pipe: IO[bytes], message: object) -> None:
    pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)  # which writes large bytes without copying them
    pipe.flush()


def receive(pipe: IO[bytes]) -> Iterator[object]:
    """Messages until the other side closes the pipe or dies."""
    while True:
        try:
            message = pickle.load(pipe)
        except (EOFError, pickle.UnpicklingError, OSError):
            return
        yield message
