"""Why llama.cpp could not load a model, in words for the person who chose it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from engines.types.errors import Unavailable
from native.binding import NativeError

log = logging.getLogger(__name__)

# The library has no error codes, so these go by a part of what it says.
CAUSES = {
    "file bounds": "The model file is truncated. Delete it and download it again.",
    "unknown model architecture": "Unsupported architecture: this llama.cpp does not know the model's kind.",
    "magic": "The model file is not in GGUF format.",
    "failed to read": "The model file is truncated or damaged. Delete it and download it again.",
    "mismatch between text model": "The projector belongs to another model.",
    "alloc": "There is not enough memory for the model and its context.",
}


@contextmanager
def llama_failures() -> Iterator[None]:
    try:
        yield
    except NativeError as error:
        log.error("%s", error)
        known = (cause for sign, cause in CAUSES.items() if sign in str(error).lower())
        raise Unavailable(next(known, "llama.cpp could not load it. The server's log has the details.")) from None
