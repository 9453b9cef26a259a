"""Reading and changing a graph's tensors while it runs."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray

from native.llama.ggml import ggml
from native.llama.library import llama

# Takes a float tensor as [rows, values]. What it returns, if anything, replaces the tensor.
Watcher = Callable[[NDArray[np.float32]], NDArray[np.float32] | None]


class Taps:
    """The evaluation callback of one context. llama.cpp asks it about every node, which costs a microsecond each."""

    def __init__(self) -> None:
        self.callback = llama().ggml_backend_sched_eval_callback(self._on_node)
        self._name_of = ggml().ggml_get_name
        self._watchers: dict[bytes, Watcher] = {}
        self._error: Exception | None = None

    @contextmanager
    def watching(self, watchers: Mapping[str, Watcher]) -> Iterator[None]:
        """`watchers` go by the tensors' names."""
        self._watchers = {name.encode(): watcher for name, watcher in watchers.items()}
        self._error = None
        try:
            yield
        finally:
            self._watchers = {}
        if self._error:
            raise self._error

    def _on_node(self, tensor: int, asking: bool, _: int | None) -> bool:
        """Says first whether the tensor is wanted, and once it is computed, whether to go on."""
        if asking:
            return bool(self._watchers) and self._name_of(tensor) in self._watchers
        try:
            _show(tensor, self._watchers[self._name_of(tensor)])
        except Exception as error:  # it cannot pass through the library
            self._error = error
        return True


def _show(tensor: int, watcher: Watcher) -> None:
    library = ggml()
    size = library.ggml_nelements(tensor)
    if not size:  # the last block keeps only the rows whose outputs are wanted
        return
    values = np.empty(size, np.float32).reshape(library.ggml_nrows(tensor), -1)
    if values.nbytes != library.ggml_nbytes(tensor):
        raise ValueError("only a contiguous tensor of float32 can be watched")
    library.ggml_backend_tensor_get(tensor, values.ctypes.data, 0, values.nbytes)
    changed = watcher(values)
    if changed is not None:
        values[:] = changed
        library.ggml_backend_tensor_set(tensor, values.ctypes.data, 0, values.nbytes)
