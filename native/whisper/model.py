"""Owners of whisper.cpp's handles: the weights, and the state of one window of audio."""

import ctypes
import os
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from native import kernels
from native.binding import NativeError
from native.whisper.library import AbortCallback, ContextParams, FullParams, noting_cpu_backends, opened, whisper

_SHORTEST_MS = 100
_GPU = 1  # enum ggml_backend_dev_type


def has_gpu() -> bool:
    return bool(whisper().ggml_backend_dev_by_type(_GPU))


def quantised(values: NDArray[np.float32], ggml_type: int) -> bytes:
    """By ggml's own quantiser. The last axis must hold whole blocks."""
    source = np.ascontiguousarray(values, np.float32).reshape(-1, values.shape[-1])
    target = np.empty(source.nbytes, np.uint8)
    size = whisper().ggml_quantize_chunk(ggml_type, source.ctypes.data, target.ctypes.data, 0, *source.shape, None)
    return target[:size].tobytes()


class WhisperModel:
    """A model's weights. They are read-only once loaded, so states on several threads may share them."""

    def __init__(self, path: Path, vocabulary_size: int, *, gpu: bool) -> None:
        if whisper().ggml_backend_dev_count() == 1:
            kernels.allow_packing()
        parameters = ContextParams(use_gpu=gpu, flash_attn=True)
        handle = whisper().whisper_init_from_file_with_params_no_state(os.fsencode(path), parameters)
        self.handle = opened(handle, "the model")
        self.vocabulary_size = vocabulary_size

    def tokenize(self, text: str) -> list[int]:
        data = text.encode()
        tokens = (ctypes.c_int * len(data))()
        return list(tokens[: whisper().whisper_tokenize(self.handle, data, tokens, len(data))])

    def close(self) -> None:
        whisper().whisper_free(self.handle)


class WhisperState:
    """One encoded window, and the decoder's cache over it.

    Make a new one for each window. Flash attention reads its keys up to a multiple of 256 with no mask, so in a
    used state it would hear what is left of an earlier recording.
    """

    def __init__(self, model: WhisperModel) -> None:
        self.model = model
        with noting_cpu_backends() as self._backends:
            self._handle = opened(whisper().whisper_init_state(model.handle), "a state")
        self._cached: Sequence[int] = ()

    def encode(self, mel: NDArray[np.float32], threads: int, aborted: Callable[[], bool]) -> None:
        """`mel` is [bands, 2 * positions], and fewer positions cost less."""
        library = whisper()
        model = self.model.handle
        mel = np.ascontiguousarray(mel)
        bands, frames = mel.shape
        failed = library.whisper_set_mel_with_state(model, self._handle, mel.ctypes.data, frames, bands)
        # Only whisper_full can size the window. Given the shortest duration, it does that and returns.
        sizing = FullParams(duration_ms=_SHORTEST_MS, audio_ctx=frames // 2, language=b"en")
        failed = failed or library.whisper_full_with_state(model, self._handle, sizing, None, 0)
        callback = AbortCallback(lambda _: aborted())
        self._set_abort(callback)
        failed = failed or library.whisper_encode_with_state(model, self._handle, 0, threads)
        self._set_abort(AbortCallback())
        if failed:
            raise NativeError("the encoder failed or was aborted")

    def logits(self, tokens: Sequence[int], threads: int) -> NDArray[np.float32]:
        """[vocabulary], for what follows `tokens`. Only those after the prefix shared with the last call are run."""
        shared = 0
        while shared < min(len(tokens) - 1, len(self._cached)) and tokens[shared] == self._cached[shared]:
            shared += 1
        library = whisper()
        count = len(tokens) - shared
        fresh = (ctypes.c_int * count)(*tokens[shared:])
        if library.whisper_decode_with_state(self.model.handle, self._handle, fresh, count, shared, threads):
            raise NativeError("the decoder failed")
        self._cached = tuple(tokens)
        rows = library.whisper_get_logits_from_state(self._handle)
        return np.array(np.ctypeslib.as_array(rows, (count, self.model.vocabulary_size))[-1], np.float32)

    def close(self) -> None:
        whisper().whisper_free_state(self._handle)

    def _set_abort(self, callback: object) -> None:
        for backend in self._backends:
            whisper().ggml_backend_cpu_set_abort_callback(backend, callback, None)
