"""Calling into a C library: the types of its functions, and the error that it is reported with."""

import ctypes
from collections.abc import Mapping
from typing import Any


class NativeError(RuntimeError):
    """A library refused a call. The message is the library's own where it gave one."""


Signature = tuple[Any, ...]  # the result, then the arguments


def declare(library: ctypes.CDLL, signatures: Mapping[str, Signature]) -> ctypes.CDLL:
    for name, (result, *arguments) in signatures.items():
        if not hasattr(library, name):
            raise NativeError(f"the library lacks {name}")
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    return library
