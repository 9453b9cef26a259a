"""Reading and changing a graph's tensors while it runs."""

import ctypes
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray

from native import kernels
from native.llama.ggml import ggml
from native.llama.library import llama

Watcher = Callable[[NDArray[np.float32]], None]  # takes a tensor as [rows, values], and may change it in place
_Show = ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_void_p)


class Taps:
    """The evaluation callback of one context. It is in C where the kernels are loaded."""

    def __init__(self) -> None:
        self._show_from_c = _Show(self._show)
        self.callback = llama().ggml_backend_sched_eval_callback(kernels.node_callback() or self._on_node)
        self._name_of = ggml().ggml_get_name
        self._watchers: dict[bytes, Watcher] = {}
        self._first = self._last = b""
        self._error: Exception | None = None

    @contextmanager
    def watching(self, watchers: Mapping[str, Watcher], first: str = "", last: str = "") -> Iterator[None]:
        """`watchers` go by the tensors' names. Two of them may bound the work.

        The watcher of `first` replaces all that the later nodes read, so the kernels skip the products before it.
        Nothing after `last` is computed.
        """
        self._watchers = {name.encode(): watcher for name, watcher in watchers.items()}
        self._first, self._last = first.encode(), last.encode()
        self._error = None
        kernels.skip_products(bool(first))
        try:
            with kernels.watching(self._watchers, ctypes.cast(self._show_from_c, ctypes.c_void_p)):
                yield
        finally:
            kernels.skip_products(False)
            self._watchers = {}
        if self._error:
            raise self._error

    def _on_node(self, tensor: int, asking: bool, _: int | None) -> bool:
        """Says first whether the tensor is wanted, and once it is computed, whether to go on."""
        return self._name_of(tensor) in self._watchers if asking else self._show(tensor)

    def _show(self, tensor: int) -> bool:
        name: bytes = self._name_of(tensor)
        if name == self._first:
            kernels.skip_products(False)
        try:
            _pass_through(tensor, self._watchers[name])
        except Exception as error:  # it cannot pass through the library
            self._error = error
        return name != self._last


def _pass_through(tensor: int, watcher: Watcher) -> None:
    library = ggml()
    size = library.ggml_nelements(tensor)
    if not size:  # the last block keeps only the rows whose outputs are wanted
        return
    values = np.empty(size, np.float32).reshape(library.ggml_nrows(tensor), -1)
    if values.nbytes != library.ggml_nbytes(tensor):
        raise ValueError("only a contiguous tensor of float32 can be watched")
    library.ggml_backend_tensor_get(tensor, values.ctypes.data, 0, values.nbytes)
    watcher(values)
    library.ggml_backend_tensor_set(tensor, values.ctypes.data, 0, values.nbytes)
