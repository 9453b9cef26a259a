"""The rows behind a formula's words and functions, for one model and one visitor's files."""

import inspect
import math
import unicodedata
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engines.lab.formula import USAGE
from engines.media.arrays import as_matrix, load_rows, pick, read_arrays
from engines.media.images import load_picture
from engines.supervisor.compose import JobGroup
from engines.types.errors import BadInput, ContextOverflow
from engines.types.events import InputRows, TableScale
from engines.types.limits import MEGABYTE, Limits
from engines.types.messages import Floats, Picture, Tokens
from engines.types.requests import InputEmbeddings, NearestTokens


class ModelSources:
    """Makes the rows of a formula's terms, each only once."""

    def __init__(self, jobs: JobGroup, files: Mapping[str, bytes | Path], limits: Limits) -> None:
        self.space = ""  # put before text, for a slot that follows a space
        self.warnings: list[str] = []
        self._jobs = jobs
        self._info = jobs.model.describe()
        self._limits = limits
        self._files = {_plain(name): file for name, file in files.items()}
        self._known: dict[str, Floats] = {}  # a sweep asks for the same rows at every step
        # By name: what makes the rows, and the type of its arguments.
        self._functions: dict[str, tuple[Callable[..., Floats], type]] = {
            "tokens": (self._tokens, int),
            "noise": (self._noise, int),
            "image": (self._image, str),
            "file": (self._file, str),
            "project": (self._project, str),
        }

    @cached_property
    def scale(self) -> TableScale:
        return self._jobs.submit(NearestTokens()).result(TableScale)

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)

    def text(self, text: str) -> Floats:
        text = text if text[:1].isspace() else self.space + text
        if not text.isprintable() and any(unicodedata.category(letter) == "Cs" for letter in text):
            raise BadInput("The text holds half of a surrogate pair, which is not a character.")
        return self._once(repr(text), lambda: self._input_rows(text))

    def call(self, function: str, arguments: list[object], keywords: dict[str, object]) -> Floats:
        method, kind = self._functions[function]
        if not _accepts(method, kind, arguments, keywords):
            raise BadInput(f"Write {USAGE[function]}.")
        return self._once(repr((function, arguments, keywords)), lambda: method(*arguments, **keywords))

    def _once(self, key: str, make: Callable[[], Floats]) -> Floats:
        if key not in self._known:
            self._known[key] = make()
            self._check_count(len(self._known[key]))
            size = sum(rows.nbytes for rows in self._known.values()) / MEGABYTE
            self._limits.check("vector_mb", size, "The formulas' terms take {} MB")
        return self._known[key]

    def _tokens(self, *ids: int) -> Floats:
        return self._input_rows(Tokens(ids))

    def _noise(self, rows: int = 1, seed: int = 0) -> Floats:
        """Each row is about as long as a typical token's."""
        self._check_count(rows)
        normal = np.random.default_rng(seed).standard_normal((rows, self._info.width), np.float32)
        return normal * np.float32(self.scale.median / math.sqrt(self._info.width))

    def _image(self, name: str) -> Floats:
        return self._input_rows(load_picture(self._read(name), "low", self._limits))

    def _file(self, name: str, array: str | None = None) -> Floats:
        return load_rows(self._read(name), self._info.width, array, self._limits).values

    def _project(self, features: str, matrix: str, bias: str | None = None) -> Floats:
        """One file may hold both the matrix and its bias, as a saved linear layer does."""
        width = self._info.width
        layer = read_arrays(self._read(matrix), self._limits)
        matrices = {name: array for name, array in layer.items() if array.ndim == 2}
        if len(matrices) != 1:
            raise BadInput(f"The projection's file must hold one matrix; it holds {len(matrices)}.")
        [(name, stored)] = matrices.items()
        weights = as_matrix(stored, width)  # [features, width]
        if stored.shape == (width, width) and name.endswith("weight"):  # PyTorch's layout
            weights = weights.T
        inputs = as_matrix(self._array(features), len(weights))
        self._check_count(len(inputs))
        rows = inputs.astype(np.float32) @ weights.astype(np.float32)
        biases = [self._array(bias)] if bias else [array for array in layer.values() if array.ndim == 1]
        if len(biases) > 1 or any(array.size != width for array in biases):
            raise BadInput(f"The bias must be one array of {width} numbers; found {[a.size for a in biases]}.")
        return np.asarray(rows + biases[0].astype(np.float32).ravel() if biases else rows)

    def _input_rows(self, part: str | Tokens | Picture) -> Floats:
        return self._jobs.submit(InputEmbeddings((part,))).result(InputRows).rows.values

    def _array(self, name: str) -> NDArray[Any]:
        return pick(read_arrays(self._read(name), self._limits), None)

    def _read(self, name: str) -> bytes:
        """A name is only ever a key among the files that were handed over, never a path."""
        file = self._files.get(_plain(name))
        if file is None:
            raise BadInput(f"No file named {name[:80]!r} was added. The files are: {', '.join(self._files) or 'none'}.")
        if isinstance(file, bytes):
            return file
        try:
            self._limits.check("vector_mb", file.stat().st_size / MEGABYTE, "The file has {} MB")
            return file.read_bytes()
        except OSError:
            raise BadInput(f"The file {name!r} is not there. Uploads are removed after a while.") from None

    def _check_count(self, rows: int) -> None:
        if rows >= self._info.context:
            raise ContextOverflow(f"There are {rows:,} rows, and the model's context holds {self._info.context:,}.")


def _accepts(method: Callable[..., Floats], kind: type, arguments: list[object], keywords: dict[str, object]) -> bool:
    try:
        inspect.signature(method).bind(*arguments, **keywords)
    except TypeError:
        return False
    return all(type(value) is kind for value in [*arguments, *keywords.values()])


def _plain(name: str) -> str:
    """macOS hands over names with their accents as separate characters."""
    return unicodedata.normalize("NFC", name)
