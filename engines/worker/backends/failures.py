"""Why a library could not load a model, in words for the person who chose it."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager

from engines.types.errors import Unavailable
from native.binding import NativeError

log = logging.getLogger(__name__)

# The libraries have no error codes, so these go by a part of what they say.
LLAMA_CAUSES = {
    "file bounds": "The model file is truncated. Delete it and download it again.",
    "unknown model architecture": "Unsupported architecture: this llama.cpp does not know the model's kind.",
    "magic": "The model file is not in GGUF format.",
    "failed to read": "The model file is truncated or damaged. Delete it and download it again.",
    "mismatch between text model": "The projector belongs to another model.",
    "alloc": "There is not enough memory for the model and its context.",
}
ONNX_CAUSES = {
    "protobuf parsing failed": "The model file is truncated or not in ONNX format.",
    "does not have a graph": "The model file is truncated or not in ONNX format.",
    "external": "A file of the graph's weights is missing or truncated.",
    "ir version": "The graph is newer than this ONNX Runtime.",
    "not a registered": "The graph uses an operator that this ONNX Runtime lacks.",
    "not_implemented": "The graph uses an operator that this ONNX Runtime lacks.",
    "alloc": "There is not enough memory for the model.",
}


def llama_failures() -> AbstractContextManager[None]:
    return _explained(LLAMA_CAUSES, "llama.cpp could not load it.")


def onnx_failures() -> AbstractContextManager[None]:
    return _explained(ONNX_CAUSES, "ONNX Runtime could not run it.")


@contextmanager
def _explained(causes: Mapping[str, str], otherwise: str) -> Iterator[None]:
    try:
        yield
    except NativeError as error:
        log.error("%s", error)
        known = (cause for sign, cause in causes.items() if sign in str(error).lower())
        raise Unavailable(next(known, f"{otherwise} The server's log has the details.")) from None
