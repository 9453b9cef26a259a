"""An mtmd projector: pixels in, rows for the language model out."""

import ctypes
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from native.llama.library import failure, mtmd
from native.llama.model import LlamaModel


@dataclass(frozen=True)
class ImageChunk:
    """One encoder pass that has yet to run. Valid inside the `split` that made it."""

    handle: int
    rows: int
    causal: bool
    positions: NDArray[np.int32] | None  # [4, rows] from zero, under M-RoPE
    advance: int  # positions taken up; fewer than `rows` under M-RoPE


class Projector:
    """Owns an image encoder."""

    def __init__(self, path: Path, model: LlamaModel, *, threads: int, gpu: bool) -> None:
        self._path = path
        self._model = model
        self._gpu = gpu
        self._threads = threads
        self._handle = self._open()
        self.sees: bool = mtmd().mtmd_support_vision(self._handle)

    def set_threads(self, threads: int) -> None:
        """mtmd fixes its threads when it opens a file, which takes a tenth of the time of one tile."""
        if threads != self._threads and not self._gpu:
            self._threads = threads
            reopened = self._open()
            self.close()
            self._handle = reopened

    @contextmanager
    def split(self, pixels: NDArray[np.uint8]) -> Iterator[list[tuple[int, ...] | ImageChunk]]:
        """An image [height, width, 3] as the model wants it: runs of token ids around image chunks."""
        lib = mtmd()
        height, width, _ = pixels.shape
        data = np.ascontiguousarray(pixels).ctypes.data_as(ctypes.POINTER(ctypes.c_uint8))
        with ExitStack() as stack:
            bitmap = lib.mtmd_bitmap_init(width, height, data)
            stack.callback(lib.mtmd_bitmap_free, bitmap)
            chunks = lib.mtmd_input_chunks_init()
            stack.callback(lib.mtmd_input_chunks_free, chunks)
            marker = lib.mtmd_default_marker()
            text = lib.mtmd_input_text(marker, len(marker), False, True)
            bitmaps = (lib.mtmd_bitmap_p_ctypes * 1)(bitmap)
            if lib.mtmd_tokenize(self._handle, chunks, ctypes.byref(text), bitmaps, 1):
                raise failure("cannot prepare the image")
            count = lib.mtmd_input_chunks_size(chunks)
            yield [self._describe(lib.mtmd_input_chunks_get(chunks, index)) for index in range(count)]

    def encode(self, chunk: ImageChunk) -> NDArray[np.float32]:
        """[rows, width]"""
        if mtmd().mtmd_encode_chunk(self._handle, chunk.handle):
            raise failure("cannot encode the image")
        return np.ctypeslib.as_array(
            mtmd().mtmd_get_output_embd(self._handle), (chunk.rows, self._model.input_width)
        ).copy()

    def close(self) -> None:
        mtmd().mtmd_free(self._handle)

    def _open(self) -> int:
        params = mtmd().mtmd_context_params_default()
        params.use_gpu = self._gpu
        params.n_threads = self._threads
        params.print_timings = params.warmup = False
        handle: int = mtmd().mtmd_init_from_file(os.fsencode(self._path), self._model.handle, params)
        if not handle:
            raise failure("cannot load the projector")
        return handle

    def _describe(self, chunk: int) -> tuple[int, ...] | ImageChunk:
        lib = mtmd()
        if lib.mtmd_input_chunk_get_type(chunk) == lib.MTMD_INPUT_CHUNK_TYPE_TEXT:
            count = ctypes.c_size_t()
            tokens = lib.mtmd_input_chunk_get_tokens_text(chunk, ctypes.byref(count))
            return tuple(tokens[: count.value])
        rows = lib.mtmd_input_chunk_get_n_tokens(chunk)
        positions = None
        if lib.mtmd_decode_use_mrope(self._handle):
            image = lib.mtmd_input_chunk_get_tokens_image(chunk)
            places = (lib.mtmd_image_tokens_get_decoder_pos(image, 0, row) for row in range(rows))
            positions = np.array([(place.t, place.y, place.x, place.z) for place in places], np.int32).T
        causal = not lib.mtmd_decode_use_non_causal(self._handle, chunk)
        return ImageChunk(chunk, rows, causal, positions, lib.mtmd_input_chunk_get_n_pos(chunk))
