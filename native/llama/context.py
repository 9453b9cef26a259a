"""A llama.cpp context: one pool of KV cells that all its sequences draw on."""

import ctypes
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from native import kernels
from native.llama.library import failure, llama
from native.llama.model import LlamaModel
from native.llama.taps import Taps

Floats = NDArray[np.float32]
_GGML_TYPES = {"f32": 0, "f16": 1, "q4_0": 2, "q8_0": 8, "bf16": 30}


@dataclass(frozen=True)
class ContextOptions:
    cells: int
    slots: int
    batch: int  # the most entries in one call
    threads: int
    kv_type: str = "f16"
    flash: bool = True  # False: attention as plain matrix products over every cell in use
    hidden: bool = False  # True: only hidden states will be asked for, so no room is kept for logits
    rope_scaling: str | None = None
    rope_scale: float | None = None  # how many times longer the context becomes
    rope_base: float | None = None
    yarn_original_context: int | None = None
    adapter: int = 0  # the handle of one that is always applied, beside those of `set_adapters`


class LlamaContext:
    """Owns a context. A slot is what llama.cpp calls a sequence id."""

    def __init__(self, model: LlamaModel, options: ContextOptions, taps: Taps | None = None) -> None:
        lib = llama()
        params = lib.llama_context_default_params()
        params.n_ctx = options.cells
        params.n_seq_max = options.slots
        params.n_batch = params.n_ubatch = options.batch
        params.n_threads = params.n_threads_batch = options.threads
        params.type_k = params.type_v = _GGML_TYPES[options.kv_type]
        if not options.flash:
            params.flash_attn_type = lib.LLAMA_FLASH_ATTN_TYPE_DISABLED
        if taps:
            params.cb_eval = taps.callback
        params.embeddings = options.hidden
        params.pooling_type = lib.LLAMA_POOLING_TYPE_NONE
        # One pool lets sequences of any lengths share a pass over the weights, and share a prefix's cells.
        params.kv_unified = True
        # Sliding-window layers keep every cell, so that their sequences can be cut back too.
        params.swa_full = True
        if options.rope_scaling:
            params.rope_scaling_type = getattr(lib, f"LLAMA_ROPE_SCALING_TYPE_{options.rope_scaling.upper()}")
        elif options.rope_scale:
            params.rope_scaling_type = lib.LLAMA_ROPE_SCALING_TYPE_LINEAR
        # Zero means the model's own value.
        params.rope_freq_scale = 1 / options.rope_scale if options.rope_scale else 0
        params.rope_freq_base = options.rope_base or 0
        params.yarn_orig_ctx = options.yarn_original_context or 0
        self._handle = lib.llama_init_from_model(model.handle, params)
        if not self._handle:
            raise failure("cannot create the context")
        self._model = model
        self._memory = lib.llama_get_memory(self._handle)
        self._threads = options.threads
        self.flash = options.flash
        self._hidden = options.hidden
        self._causal = True
        self._taps = taps  # the library holds only a pointer to its callback
        self._standing = {options.adapter: 1.0} if options.adapter else {}
        self._adapters: Mapping[int, float] = {}
        self.set_adapters({})
        self.batch: int = lib.llama_n_ubatch(self._handle)

    def decode(
        self,
        inputs: NDArray[np.int32] | Floats,  # [n] token ids or [n, width] rows
        slots: ArrayLike,  # [n]
        positions: ArrayLike,  # [n], or [4, n] for rows under M-RoPE
        wanted: ArrayLike,  # [n] booleans
        *,
        causal: bool = True,
        hidden: bool = False,
        shortlist: bool = False,  # True: only the 128 highest logits or so need be exact
    ) -> Floats:
        """Logits [wanted, vocabulary], or final hidden states [wanted, width]. Valid until the next call."""
        lib = llama()
        count = len(inputs)
        if not 0 < count <= self.batch:  # llama.cpp would abort
            raise ValueError(f"a batch of {count} entries; at most {self.batch} fit")
        if inputs.ndim == 2 and inputs.shape[1] != self._model.input_width:
            raise ValueError(f"rows of width {inputs.shape[1]}; the model takes {self._model.input_width}")
        values = np.ascontiguousarray(inputs, np.float32 if inputs.ndim == 2 else np.int32)
        places = np.ascontiguousarray(positions, np.int32)
        if inputs.ndim == 2 and self._model.multi_rope:
            places = np.ascontiguousarray(np.broadcast_to(places, (4, count)))
        ids, flags = np.ascontiguousarray(slots, np.int32), np.ascontiguousarray(wanted, np.int8)
        ones = np.ones(count, np.int32)
        id_pointers = ids.ctypes.data + ids.itemsize * np.arange(count, dtype=np.uintp)

        batch = lib.llama_batch(n_tokens=count)
        arrays: dict[str, NDArray[Any]] = {"pos": places, "n_seq_id": ones, "seq_id": id_pointers, "logits": flags}
        arrays["embd" if inputs.ndim == 2 else "token"] = values
        for name, array in arrays.items():
            setattr(batch, name, ctypes.cast(array.ctypes.data, type(getattr(batch, name))))
        self._set_mode(causal, hidden)
        with kernels.shortlisting(shortlist):
            code = lib.llama_decode(self._handle, batch)
        if code:
            raise failure(f"llama_decode returned {code}")

        shape = (int(flags.sum()), self._model.output_width if hidden else self._model.vocabulary.size)
        if shape[0] == 0:
            return np.empty(shape, np.float32)
        pointer = (lib.llama_get_embeddings if hidden else lib.llama_get_logits)(self._handle)
        return np.ctypeslib.as_array(pointer, shape)

    def warm_up(self) -> None:
        """The kernels lay the weights out in the first pass, which no visitor should wait for."""
        self.decode(np.zeros(1, np.int32), [0], [0], [True], shortlist=True)
        self.clear()

    def cut(self, slot: int, position: int) -> None:
        """Forget a sequence from `position` on. A recurrent model can only forget everything."""
        if not llama().llama_memory_seq_rm(self._memory, slot, position or -1, -1):
            raise failure("this model's memory cannot be cut back")

    def copy(self, source: int, target: int, position: int) -> None:
        """Give an empty sequence what `source` holds before `position`. The cells are shared, not copied."""
        llama().llama_memory_seq_cp(self._memory, source, target, 0, position)

    def clear(self) -> None:
        """Forget every sequence. The next one fills the pool from its first cell."""
        llama().llama_memory_clear(self._memory, False)

    def swap_out(self, slot: int) -> "ctypes.Array[ctypes.c_uint8]":
        """Move a sequence's cells from the pool to plain memory."""
        cells = self.save(slot)
        self.cut(slot, 0)
        return cells

    def save(self, slot: int) -> "ctypes.Array[ctypes.c_uint8]":
        size: int = llama().llama_state_seq_get_size(self._handle, slot)
        state = (ctypes.c_uint8 * size)()
        if not llama().llama_state_seq_get_data(self._handle, state, len(state), slot):
            raise failure("cannot save a sequence")
        return state

    def swap_in(self, slot: int, cells: "ctypes.Array[ctypes.c_uint8]") -> None:
        if not llama().llama_state_seq_set_data(self._handle, cells, len(cells), slot):
            raise failure("cannot restore a sequence")

    def set_adapters(self, scales: Mapping[int, float]) -> None:
        """By the adapters' handles. They act on every sequence from now on."""
        scales = {**self._standing, **scales}
        if scales != self._adapters:
            self._adapters = scales
            kind = llama().llama_adapter_lora_p_ctypes
            handles = (kind * len(scales))(*(ctypes.cast(handle, kind) for handle in scales))
            strengths = (ctypes.c_float * len(scales))(*scales.values())
            llama().llama_set_adapters_lora(self._handle, handles, len(scales), strengths)

    def set_threads(self, threads: int) -> None:
        if threads != self._threads:
            self._threads = threads
            llama().llama_set_n_threads(self._handle, threads, threads)

    def close(self) -> None:
        llama().llama_free(self._handle)

    def _set_mode(self, causal: bool, hidden: bool) -> None:
        if causal != self._causal:
            llama().llama_set_causal_attn(self._handle, causal)
        if hidden != self._hidden:
            llama().llama_set_embeddings(self._handle, hidden)
        self._causal = causal
        self._hidden = hidden
