"""The layouts into which ggml repacks weights for the CPU, which it calls extra buffer types."""

import ctypes
from ctypes import POINTER, c_char_p, c_int, c_void_p
from itertools import count, takewhile
from typing import Any

from native.binding import Signature, declare

CPU = 0  # enum ggml_backend_dev_type

_ListLayouts = ctypes.CFUNCTYPE(POINTER(c_void_p), c_void_p)
_SIGNATURES: dict[str, Signature] = {
    "ggml_backend_dev_by_type": (c_void_p, c_int),
    "ggml_backend_dev_backend_reg": (c_void_p, c_void_p),
    "ggml_backend_reg_get_proc_address": (c_void_p, c_void_p, c_char_p),
    "ggml_backend_buft_name": (c_char_p, c_void_p),
}


def layouts(ggml: ctypes.CDLL) -> list[int]:
    """Those that a model's loader is offered, in ggml's order of preference."""
    offered = _offered(ggml)
    return list(takewhile(bool, (offered[index] for index in count())))


def withhold_amx(ggml: ctypes.CDLL) -> None:
    """Keep every weight out of the AMX layout. Call it before the first model loads.

    GCC 12 drops the stores that fill ggml's tile configuration, and each product in that layout then faults
    (llama.cpp #20824). A build does not say whether it has the fault, so none gets the layout.
    """
    offered = _offered(ggml)
    kept = [layout for layout in layouts(ggml) if ggml.ggml_backend_buft_name(layout) != b"AMX"]
    for index, layout in enumerate([*kept, None]):
        offered[index] = layout


def _offered(ggml: ctypes.CDLL) -> Any:
    """ggml's own array, which ends with NULL. Every loader reads this one array, so a change to it holds for all."""
    declare(ggml, _SIGNATURES)
    device = ggml.ggml_backend_dev_by_type(CPU)
    if not device:  # a build that loads its back ends at run time has found none
        return [None]
    registry = ggml.ggml_backend_dev_backend_reg(device)
    address = ggml.ggml_backend_reg_get_proc_address(registry, b"ggml_backend_dev_get_extra_bufts")
    return _ListLayouts(address)(device)
