"""Declaring the types of a C library's functions."""

import ctypes
from collections.abc import Mapping
from typing import Any

from native.errors import NativeError

Signature = tuple[Any, ...]  # the result, then the arguments


def declare(library: ctypes.CDLL, signatures: Mapping[str, Signature]) -> ctypes.CDLL:
    for name, (result, *arguments) in signatures.items():
        if not hasattr(library, name):
            raise NativeError(f"the library lacks {name}")
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    return library
