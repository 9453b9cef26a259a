"""Why ONNX Runtime could not load a model, in words for the person who chose it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from engines.types.errors import Unavailable
from native.binding import NativeError

log = logging.getLogger(__name__)

# The library has no error codes, so these go by a part of what it says.
CAUSES = {
    "protobuf parsing failed": "The model file is truncated or not in ONNX format.",
    "does not have a graph": "The model file is truncated or not in ONNX format.",
    "external": "A file of the graph's weights is missing or truncated.",
    "ir version": "The graph is newer than this ONNX Runtime.",
    "not a registered": "The graph uses an operator that this ONNX Runtime lacks.",
    "not_implemented": "The graph uses an operator that this ONNX Runtime lacks.",
    "alloc": "There is not enough memory for the model.",
}


@contextmanager
def onnx_failures() -> Iterator[None]:
    try:
        yield
    except NativeError as error:
        log.error("%s", error)
        known = (cause for sign, cause in CAUSES.items() if sign in str(error).lower())
        raise Unavailable(next(known, "ONNX Runtime could not run it. The server's log has the details.")) from None
