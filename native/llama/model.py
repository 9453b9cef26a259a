"""A llama.cpp model: its weights, metadata and vocabulary."""

import ctypes
import os
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from native import kernels
from native.llama.ggml import ggml
from native.llama.library import failure, llama

_MULTI_ROPE = 8  # the bit that M-RoPE and its interleaved form share in enum llama_rope_type


class LlamaModel:
    """Owns the weights, which any number of contexts may share."""

    def __init__(
        self,
        parts: Sequence[Path],
        *,
        gpu_layers: int = 0,  # -1: all
        mmap: bool = True,
        mlock: bool = False,
        repack: bool = True,  # into the layouts that ggml prefers on this CPU
    ) -> None:
        lib = llama()
        params = lib.llama_model_default_params()
        params.n_gpu_layers = gpu_layers
        params.load_mode = mmap | mlock << 1  # enum llama_load_mode
        params.use_extra_bufts = self.repacked = repack
        kernels.fall_back()
        cpu_alone = ggml().ggml_backend_dev_count() == 1
        if cpu_alone:
            kernels.allow_packing()
        no_devices = (ctypes.c_void_p * 1)()
        if gpu_layers == 0:  # otherwise llama.cpp still runs large batches on a GPU
            params.devices = ctypes.cast(no_devices, ctypes.c_void_p)
        paths = (ctypes.c_char_p * len(parts))(*map(os.fsencode, parts))
        with kernels.reserving(cpu_alone and not mmap):  # mapped weights cannot be packed
            self.handle = lib.llama_model_load_from_splits(paths, len(parts), params)
        if not self.handle:
            raise failure("cannot load the model")
        self.vocabulary = LlamaVocabulary(lib.llama_model_get_vocab(self.handle))
        self.input_width: int = lib.llama_model_n_embd_inp(self.handle)
        self.output_width: int = lib.llama_model_n_embd_out(self.handle)
        self.trained_context: int = lib.llama_model_n_ctx_train(self.handle)
        self.parameters: int = lib.llama_model_n_params(self.handle)
        self.layers: int = lib.llama_model_n_layer(self.handle)
        self.heads: int = lib.llama_model_n_head(self.handle)
        self.recurrent: bool = lib.llama_model_is_recurrent(self.handle) or lib.llama_model_is_hybrid(self.handle)
        self.sliding_window: int = lib.llama_model_n_swa(self.handle)  # 0: every layer sees every token
        self.multi_rope = max(0, lib.llama_model_rope_type(self.handle)) & _MULTI_ROPE != 0
        self.quantisation: str = lib.llama_ftype_name(lib.llama_model_ftype(self.handle)).decode()
        self.architecture = self.metadata("general.architecture")

    def load_adapter(self, path: Path) -> int:
        """A LoRA's handle, which lasts as long as the model."""
        adapter = llama().llama_adapter_lora_init(self.handle, os.fsencode(path))
        if not adapter:
            raise failure("cannot load the adapter")
        return int(ctypes.cast(adapter, ctypes.c_void_p).value or 0)

    def metadata(self, key: str) -> str:
        """Empty when the file has no such key."""
        read = llama().llama_model_meta_val_str
        return _text(lambda buffer, size: read(self.handle, key.encode(), buffer, size))

    def close(self) -> None:
        llama().llama_model_free(self.handle)


class LlamaVocabulary:
    """Owned by its model."""

    def __init__(self, handle: int) -> None:
        lib = llama()
        self.handle = handle
        self.size: int = lib.llama_vocab_n_tokens(handle)
        self.bos: int | None = _token(lib.llama_vocab_bos(handle))
        self.eos: int | None = _token(lib.llama_vocab_eos(handle))
        self.adds_bos: bool = lib.llama_vocab_get_add_bos(handle)
        count = ctypes.c_int32()
        suppressed = lib.llama_vocab_get_suppress_tokens(handle, ctypes.byref(count))
        self.suppressed: list[int] = suppressed[: count.value]  # its makers say that these must never be written

    def encode(self, text: str, *, special: bool = False, marks: bool = False) -> list[int]:
        """`special` reads control tokens in the text as such. `marks` adds those that open and close a text."""
        data = text.encode()
        # A token per byte at worst, or three where a space becomes U+2581 and falls back to bytes.
        tokens = (ctypes.c_int32 * (3 * len(data) + 8))()
        count = llama().llama_tokenize(self.handle, data, len(data), tokens, len(tokens), marks, special)
        return tokens[:count]

    def piece(self, token: int, *, special: bool = False) -> bytes:
        """A token's bytes, which may be part of a character. A control token has none unless `special`."""
        buffer = ctypes.create_string_buffer(64)
        while (size := llama().llama_token_to_piece(self.handle, token, buffer, len(buffer), 0, special)) < 0:
            buffer = ctypes.create_string_buffer(-size)
        return buffer.raw[:size]

    def text(self, token: int) -> str:
        """As the tokenizer's files spell it."""
        return str(llama().llama_vocab_get_text(self.handle, token).decode(errors="replace"))

    def ends_text(self, token: int) -> bool:
        return bool(llama().llama_vocab_is_eog(self.handle, token))

    @cached_property
    def control_tokens(self) -> dict[str, int]:
        lib = llama()
        control = lib.LLAMA_TOKEN_ATTR_CONTROL | lib.LLAMA_TOKEN_ATTR_UNKNOWN
        tokens = (token for token in range(self.size) if lib.llama_vocab_get_attr(self.handle, token) & control)
        return {self.text(token): token for token in tokens}


def quantise(source: Path, target: Path, quant: str, threads: int = 0) -> None:
    """Rewrite a GGUF file in one of the types that only llama.cpp itself can produce."""
    lib = llama()
    params = lib.llama_model_quantize_default_params()
    params.ftype, params.nthread = getattr(lib, f"LLAMA_FTYPE_MOSTLY_{quant}"), threads
    if lib.llama_model_quantize(os.fsencode(source), os.fsencode(target), ctypes.byref(params)):
        raise failure("cannot quantise the model")


def _token(value: int) -> int | None:
    return None if value < 0 else value


def _text(read: Callable[[Any, int], int]) -> str:
    """Call an snprintf-like function twice: for the length, then for the text."""
    buffer = ctypes.create_string_buffer(max(0, read(ctypes.create_string_buffer(1), 1)) + 1)
    read(buffer, len(buffer))
    return buffer.value.decode(errors="replace")
