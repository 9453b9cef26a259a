"""The ggml that llama.cpp brings. llama-cpp-python binds none of it, but its symbols resolve through libllama."""

import ctypes
from ctypes import c_bool, c_char_p, c_float, c_int, c_int64, c_size_t, c_uint32, c_void_p
from functools import cache

from native.binding import Signature, declare
from native.llama.library import llama

F32 = 0  # enum ggml_type
_GPUS = (1, 2)  # enum ggml_backend_dev_type: a card, and a part of the processor


class ArenaParams(ctypes.Structure):
    """ggml_init_params."""

    _fields_ = (("size", c_size_t), ("buffer", c_void_p), ("no_alloc", c_bool))


class HeaderParams(ctypes.Structure):
    """gguf_init_params."""

    _fields_ = (("no_alloc", c_bool), ("context", c_void_p))


_SIGNATURES: dict[str, Signature] = {
    "gguf_init_from_file": (c_void_p, c_char_p, HeaderParams),
    "gguf_find_tensor": (c_int64, c_void_p, c_char_p),
    "gguf_get_n_kv": (c_int64, c_void_p),
    "gguf_get_key": (c_char_p, c_void_p, c_int64),
    "gguf_get_val_u32": (c_uint32, c_void_p, c_int64),
    "gguf_get_data_offset": (c_size_t, c_void_p),
    "gguf_get_tensor_offset": (c_size_t, c_void_p, c_int64),
    "gguf_get_tensor_size": (c_size_t, c_void_p, c_int64),
    "gguf_get_tensor_type": (c_int, c_void_p, c_int64),
    "gguf_set_val_str": (None, c_void_p, c_char_p, c_char_p),
    "gguf_set_val_i32": (None, c_void_p, c_char_p, c_int),
    "gguf_set_val_f32": (None, c_void_p, c_char_p, c_float),
    "gguf_get_meta_size": (c_size_t, c_void_p),
    "gguf_get_meta_data": (None, c_void_p, c_void_p),
    "gguf_free": (None, c_void_p),
    "ggml_get_name": (c_char_p, c_void_p),
    "ggml_get_data": (c_void_p, c_void_p),
    "ggml_nelements": (c_int64, c_void_p),
    "ggml_nrows": (c_int64, c_void_p),
    "ggml_nbytes": (c_size_t, c_void_p),
    "ggml_backend_tensor_get": (None, c_void_p, c_void_p, c_size_t, c_size_t),
    "ggml_backend_tensor_set": (None, c_void_p, c_void_p, c_size_t, c_size_t),
    "ggml_backend_dev_count": (c_size_t,),
    "ggml_backend_dev_get": (c_void_p, c_size_t),
    "ggml_backend_dev_type": (c_int, c_void_p),
    "ggml_backend_dev_memory": (None, c_void_p, c_void_p, c_void_p),
    "ggml_init": (c_void_p, ArenaParams),
    "ggml_free": (None, c_void_p),
    "ggml_new_tensor_2d": (c_void_p, c_void_p, c_int, c_int64, c_int64),
    "ggml_mul_mat": (c_void_p, c_void_p, c_void_p, c_void_p),
    "ggml_scale_inplace": (c_void_p, c_void_p, c_void_p, c_float),
    "ggml_tanh_inplace": (c_void_p, c_void_p, c_void_p),
    "ggml_soft_max_inplace": (c_void_p, c_void_p, c_void_p),
    "ggml_new_graph": (c_void_p, c_void_p),
    "ggml_build_forward_expand": (None, c_void_p, c_void_p),
    "ggml_graph_compute_with_ctx": (c_int, c_void_p, c_void_p, c_int),
}


@cache
def ggml() -> ctypes.CDLL:
    return declare(llama()._lib, _SIGNATURES)


def free_gpu_memory() -> int:
    """Bytes, of all GPUs together. 0 where none says."""
    library = ggml()
    together = 0
    for device in map(library.ggml_backend_dev_get, range(library.ggml_backend_dev_count())):
        if library.ggml_backend_dev_type(device) in _GPUS:
            free, total = c_size_t(), c_size_t()
            library.ggml_backend_dev_memory(device, ctypes.byref(free), ctypes.byref(total))
            together += free.value
    return together
