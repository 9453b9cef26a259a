"""Loading llama.cpp and mtmd, and sending what they print to `logging`."""

import ctypes
import logging
from collections import deque
from functools import cache
from importlib import import_module
from typing import Any

from native.binding import NativeError
from native.layouts import withhold_amx

log = logging.getLogger(__name__)

_ERROR_LEVEL = 4  # enum ggml_log_level
_errors: deque[str] = deque(maxlen=4)


def _record(level: int, text: bytes, _: int) -> None:
    line = text.decode(errors="replace").strip()
    if level == _ERROR_LEVEL:
        _errors.append(line)
    if len(line) > 1:
        log.debug("%s", line)


_on_log = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.c_char_p, ctypes.c_void_p)(_record)


@cache
def llama() -> Any:
    """llama-cpp-python's ctypes module. Importing it loads the shared library, hence the function."""
    library = import_module("llama_cpp.llama_cpp")
    library.llama_log_set(_on_log, None)
    library.llama_backend_init()
    withhold_amx(library._lib)
    return library


@cache
def mtmd() -> Any:
    llama()
    library = import_module("llama_cpp.mtmd_cpp")
    library.mtmd_log_set(_on_log, None)
    return library


def failure(action: str) -> NativeError:
    """The error for a call that has just failed. The library gives its reasons only in its log."""
    reasons = " ".join(_errors)
    _errors.clear()
    return NativeError(f"{action}: {reasons}" if reasons else action)
