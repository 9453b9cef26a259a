"""The rows behind a formula's words and functions, for one model and one visitor's files."""

import inspect
import math
import unicodedata
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import TypeVar, cast

import numpy as np

from engines.lab.formula import USAGE
from engines.media.arrays import check_rows, load_prompt_rows
from engines.media.projection import project
from engines.supervisor.compose import JobGroup
from engines.supervisor.media_pool import MediaPool
from engines.supervisor.pictures import load_pictures
from engines.types.errors import BadInput, Unavailable
from engines.types.events import InputRows, TableScale
from engines.types.limits import MEGABYTE
from engines.types.messages import Floats, Picture, Tokens
from engines.types.requests import InputEmbeddings, NearestTokens

T = TypeVar("T")


class ModelSources:
    """Makes the rows of a formula's terms, each only once."""

    def __init__(self, jobs: JobGroup, files: Mapping[str, bytes | Path], media: MediaPool) -> None:
        self.space = ""  # put before text, for a slot that follows a space
        self.warnings: list[str] = []
        self._jobs = jobs
        self._info = jobs.model.describe()
        self._media = media
        self._limits = media.limits
        self._files = {_plain(name): file for name, file in files.items()}
        self._known: dict[str, Floats] = {}  # a sweep asks for the same rows at every step
        self._known_bytes = 0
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
        if self._jobs.cancelled.is_set():
            raise Unavailable("The request was stopped.")
        if key not in self._known:
            rows = make()
            check_rows(len(rows), self._info.context)
            self._known[key] = rows
            self._known_bytes += rows.nbytes
            self._limits.check("vector_mb", self._known_bytes / MEGABYTE, "The formulas' terms take {} MB")
        return self._known[key]

    def _tokens(self, *ids: int) -> Floats:
        return self._input_rows(Tokens(ids))

    def _noise(self, rows: int = 1, seed: int = 0) -> Floats:
        """Each row is about as long as a typical token's."""
        check_rows(rows, self._info.context)
        normal = np.random.default_rng(seed).standard_normal((rows, self._info.width), np.float32)
        return normal * np.float32(self.scale.median / math.sqrt(self._info.width))

    def _image(self, name: str) -> Floats:
        [picture] = load_pictures(self._media, self._jobs, [(self._find(name), "low")])
        return self._input_rows(picture)

    def _file(self, name: str, array: str | None = None) -> Floats:
        info = self._info
        [rows] = self._decode(
            partial(load_prompt_rows, [self._find(name)], info.width, info.context, self._limits, array)
        )
        return rows.values

    def _project(self, features: str, matrix: str, bias: str | None = None) -> Floats:
        files = (self._find(features), self._find(matrix), self._find(bias) if bias else None)
        return self._decode(partial(project, *files, self._info, self._limits))

    def _input_rows(self, part: str | Tokens | Picture) -> Floats:
        return self._jobs.submit(InputEmbeddings((part,))).result(InputRows).rows.values

    def _decode(self, task: Callable[[], T]) -> T:
        return cast(T, self._jobs.adopt(self._media.submit(task, self._jobs.visitor)).result(object))

    def _find(self, name: str) -> bytes | Path:
        """A name is only ever a key among the files that were handed over, never a path."""
        file = self._files.get(_plain(name))
        if file is None:
            raise BadInput(f"No file named {name[:80]!r} was added. The files are: {', '.join(self._files) or 'none'}.")
        return file


def _accepts(method: Callable[..., Floats], kind: type, arguments: list[object], keywords: dict[str, object]) -> bool:
    try:
        inspect.signature(method).bind(*arguments, **keywords)
    except TypeError:
        return False
    return all(type(value) is kind for value in [*arguments, *keywords.values()])


def _plain(name: str) -> str:
    """macOS hands over names with their accents as separate characters."""
    return unicodedata.normalize("NFC", name)
