"""The two older Sophgo chat libraries, by the only calls that neither exit nor dangle.

Both export some of the same names with different types, so each is opened with local symbols.
"""

import contextlib
import ctypes
import os
import tempfile
from collections.abc import Mapping, Sequence
from ctypes import POINTER, c_char_p, c_int, c_size_t, c_void_p
from pathlib import Path

from native.binding import NativeError, Signature, declare

MAX_TOKENS = 512  # compiled into both libraries
_PIECE_BYTES = 4096  # the library copies a token with no bound; the longest has 128 bytes


class _Strings(ctypes.Structure):
    _fields_ = (("data", POINTER(c_char_p)), ("size", c_size_t))


class _Slice(ctypes.Structure):
    _fields_ = (("data", c_int * 10_000), ("size", c_size_t))


_BAICHUAN: Mapping[str, Signature] = {
    "Baichuan2_with_devid_and_model": (c_void_p, c_int, c_char_p, c_char_p),
    "Baichuan2_predict_first_token": (c_void_p, c_void_p, c_char_p),
    "Baichuan2_predict_next_token": (c_void_p, c_void_p),
    "Baichuan2_deinit": (None, c_void_p),
    "Baichuan2_delete": (None, c_void_p),
}
_QWEN: Mapping[str, Signature] = {
    "QwenChat_with_device_model": (c_void_p, c_int, c_char_p, c_char_p),
    "QwenChat_with_devices_models": (c_void_p, POINTER(c_int), c_int, c_char_p, c_char_p),
    "QwenChat_deinit": (None, c_void_p),
    "str2tokens": (None, c_void_p, POINTER(_Strings), POINTER(_Slice)),
    "predict_first_token_with_tokens": (c_int, c_void_p, POINTER(c_int), c_int),
    "predict_next_token": (c_int, c_void_p),
    "token2str_with_pre": (None, c_void_p, c_int, c_char_p),
}


def open_library(path: Path | str) -> ctypes.CDLL:
    try:
        return ctypes.CDLL(str(path), ctypes.RTLD_LOCAL)
    except OSError as error:
        raise NativeError(str(error)) from None


class BaichuanHandle:
    SYMBOL = "Baichuan2_with_devid_and_model"

    def __init__(self, library: ctypes.CDLL, device: int, model: Path, tokenizer: Path) -> None:
        self._library = declare(library, _BAICHUAN)
        self._free = declare(ctypes.CDLL(None), {"free": (None, c_void_p)}).free
        self._handle = library.Baichuan2_with_devid_and_model(device, os.fsencode(model), os.fsencode(tokenizer))

    def first(self, prompt: str) -> bytes:
        return self._take(self._library.Baichuan2_predict_first_token(self._handle, prompt.encode()))

    def next(self) -> bytes:
        return self._take(self._library.Baichuan2_predict_next_token(self._handle))

    def close(self) -> None:
        self._library.Baichuan2_deinit(self._handle)
        self._library.Baichuan2_delete(self._handle)

    def _take(self, pointer: int) -> bytes:
        """The caller owns each string that comes back."""
        text = ctypes.string_at(pointer)
        self._free(pointer)
        return text


class QwenHandle:
    SYMBOL = "QwenChat_with_device_model"

    def __init__(self, library: ctypes.CDLL, devices: Sequence[int], model: Path, tokenizer: Path) -> None:
        self._library = declare(library, _QWEN)
        paths = os.fsencode(model.absolute()), os.fsencode(tokenizer)
        if len(devices) == 1:
            self._handle = library.QwenChat_with_device_model(devices[0], *paths)
            return
        # This constructor ignores its last argument, and opens qwen.tiktoken in the working directory.
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "qwen.tiktoken").symlink_to(tokenizer.absolute())
            with contextlib.chdir(folder):
                self._handle = library.QwenChat_with_devices_models(_ints(devices), len(devices), *paths)

    def templated(self, question: str) -> list[int]:
        """The last MAX_TOKENS ids of a one-question conversation. An even number of strings would exit."""
        ids = _Slice()
        self._library.str2tokens(self._handle, _Strings((c_char_p * 1)(question.encode()), 1), ids)
        return list(ids.data[: ids.size])

    def first(self, ids: Sequence[int]) -> int:
        if not 0 < len(ids) <= MAX_TOKENS:  # the library would write outside its buffer
            raise ValueError(f"a prompt of {len(ids)} tokens")
        return int(self._library.predict_first_token_with_tokens(self._handle, _ints(ids), len(ids)))

    def next(self) -> int:
        return int(self._library.predict_next_token(self._handle))

    def piece(self, token: int) -> bytes:
        self._library.token2str_with_pre(self._handle, token, buffer := ctypes.create_string_buffer(_PIECE_BYTES))
        return buffer.value

    def close(self) -> None:
        self._library.QwenChat_deinit(self._handle)


def _ints(values: Sequence[int]) -> "ctypes.Array[c_int]":
    return (c_int * len(values))(*values)
