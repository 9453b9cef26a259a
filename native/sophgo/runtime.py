"""Sophgo's runtime, libbmrt: the nets of a .bmodel file, and buffers on the device."""

import ctypes
import math
import os
from collections.abc import Mapping, Sequence
from ctypes import POINTER, c_bool, c_char_p, c_int, c_uint, c_uint64, c_void_p
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import ArrayLike, NDArray

from native.binding import NativeError, Signature, declare

# In the order of enum bm_data_type_t.
_TYPES = [np.dtype(kind) for kind in ("f4", "f2", "i1", "u1", "i2", "u2", "i4", "u4", ml_dtypes.bfloat16)]


class _Shape(ctypes.Structure):
    _fields_ = (("count", c_int), ("sizes", c_int * 8))


class Buffer(ctypes.Structure):
    """bm_device_mem_t."""

    _fields_ = (("address", c_uint64), ("reserved", c_uint), ("fd", c_int), ("flags", c_uint), ("size", c_uint))

    def part(self, offset: int, size: int) -> "Buffer":
        if offset + size > self.size:
            raise ValueError(f"bytes {offset} to {offset + size} of a buffer of {self.size}")
        return Buffer(self.address + offset, self.reserved, self.fd, self.flags, size)


class _Tensor(ctypes.Structure):
    _fields_ = (("kind", c_int), ("shape", _Shape), ("memory", Buffer), ("storage", c_int))


class _NetInfo(ctypes.Structure):
    """The start of bm_net_info_t. A stage begins with pointers to its input and output shapes."""

    _fields_ = (
        *(("name", c_char_p), ("dynamic", c_bool)),
        *(("inputs", c_int), ("input_names", c_void_p), ("input_kinds", POINTER(c_int)), ("input_scales", c_void_p)),
        *(("outputs", c_int), ("output_names", c_void_p), ("output_kinds", POINTER(c_int)), ("scales", c_void_p)),
        *(("stage_count", c_int), ("stages", POINTER(POINTER(_Shape)))),
    )


_Tensors = POINTER(_Tensor)
_SIGNATURES: Mapping[str, Signature] = {
    "bm_dev_request": (c_int, POINTER(c_void_p), c_int),
    "bm_dev_free": (None, c_void_p),
    "bm_malloc_device_byte": (c_int, c_void_p, POINTER(Buffer), c_uint),
    "bm_free_device": (None, c_void_p, Buffer),
    "bm_memcpy_s2d": (c_int, c_void_p, Buffer, c_void_p),
    "bm_memcpy_d2s": (c_int, c_void_p, c_void_p, Buffer),
    "bm_thread_sync": (c_int, c_void_p),
    "bmrt_create": (c_void_p, c_void_p),
    "bmrt_destroy": (None, c_void_p),
    "bmrt_load_bmodel": (c_bool, c_void_p, c_char_p),
    "bmrt_get_network_number": (c_int, c_void_p),
    "bmrt_get_network_names": (None, c_void_p, POINTER(POINTER(c_char_p))),
    "bmrt_get_network_info": (POINTER(_NetInfo), c_void_p, c_char_p),
    "bmrt_launch_tensor_ex": (c_bool, c_void_p, c_char_p, _Tensors, c_int, _Tensors, c_int, c_bool, c_bool),
}


@dataclass(frozen=True)
class SophgoPort:
    dtype: np.dtype[Any]
    shape: tuple[int, ...]

    @property
    def size(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


@dataclass(frozen=True)
class Net:
    name: str
    inputs: tuple[SophgoPort, ...]
    outputs: tuple[SophgoPort, ...]


class SophgoRuntime:
    def __init__(self, library: ctypes.CDLL, device: int) -> None:
        self._library = declare(library, _SIGNATURES)
        self._device = c_void_p()
        _check(library.bm_dev_request(self._device, device), f"cannot open device {device}")
        self._handle = library.bmrt_create(self._device)
        self._buffers: list[Buffer] = []

    def load(self, path: Path) -> dict[str, Net]:
        library, names = self._library, POINTER(c_char_p)()
        _check(not library.bmrt_load_bmodel(self._handle, os.fsencode(path)), "cannot load the bmodel")
        library.bmrt_get_network_names(self._handle, names)
        nets = [self._net(names[index]) for index in range(library.bmrt_get_network_number(self._handle))]
        ctypes.CDLL(None).free(names)
        return {net.name: net for net in nets}

    def allocate(self, port: SophgoPort) -> Buffer:
        """Zeroed: a mask hides the unused rows of a cache, but not a NaN among them."""
        buffer = Buffer()
        _check(self._library.bm_malloc_device_byte(self._device, buffer, port.size), "the device's memory is full")
        self._buffers.append(buffer)
        self.write(buffer, port, 0)
        return buffer

    def write(self, buffer: Buffer, port: SophgoPort, values: ArrayLike) -> None:
        array = np.ascontiguousarray(np.broadcast_to(values, port.shape), port.dtype)
        failed = self._library.bm_memcpy_s2d(self._device, buffer.part(0, port.size), array.ctypes.data)
        _check(failed, "cannot write to the device")

    def read(self, buffer: Buffer, port: SophgoPort) -> NDArray[Any]:
        array = np.empty(port.shape, port.dtype)
        failed = self._library.bm_memcpy_d2s(self._device, array.ctypes.data, buffer.part(0, port.size))
        _check(failed, "cannot read from the device")
        return array

    def launch(self, net: Net, inputs: Sequence[Buffer], outputs: Sequence[Buffer]) -> None:
        sides = (*_tensors(net.inputs, inputs), *_tensors(net.outputs, outputs))
        launched = self._library.bmrt_launch_tensor_ex(self._handle, net.name.encode(), *sides, True, False)
        _check(not launched or self._library.bm_thread_sync(self._device), f"cannot run {net.name}")

    def close(self) -> None:
        for buffer in self._buffers:
            self._library.bm_free_device(self._device, buffer)
        self._library.bmrt_destroy(self._handle)
        self._library.bm_dev_free(self._device)

    def _net(self, name: bytes) -> Net:
        info = self._library.bmrt_get_network_info(self._handle, name).contents

        def ports(count: int, kinds: Any, shapes: Any) -> tuple[SophgoPort, ...]:
            return tuple(SophgoPort(_TYPES[kinds[n]], tuple(shapes[n].sizes[: shapes[n].count])) for n in range(count))

        inputs = ports(info.inputs, info.input_kinds, info.stages[0])
        return Net(name.decode(), inputs, ports(info.outputs, info.output_kinds, info.stages[1]))


def _tensors(ports: Sequence[SophgoPort], buffers: Sequence[Buffer]) -> tuple["ctypes.Array[_Tensor]", int]:
    tensors = [
        _Tensor(_TYPES.index(port.dtype), _Shape(len(port.shape), port.shape), buffer.part(0, port.size))
        for port, buffer in zip(ports, buffers, strict=True)
    ]
    return (_Tensor * len(tensors))(*tensors), len(tensors)


def _check(failed: object, what: str) -> None:
    if failed:
        raise NativeError(what)
