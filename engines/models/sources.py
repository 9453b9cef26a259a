"""Where a model's files come from. hub.py has the one source that is not on this machine."""

import hashlib
from collections.abc import Callable, Iterable
from pathlib import Path, PurePosixPath
from typing import Protocol

from engines.types.errors import Unavailable
from engines.types.events import Progress

Report = Callable[[Progress], None]


class Source(Protocol):
    """A set of files, named by relative paths."""

    label: str
    files: list[str]

    def fetch(self, file: str) -> Path: ...

    def revision(self, files: list[str]) -> str:
        """Changes whenever one of these files does."""


def require(source: Source, files: Iterable[str]) -> None:
    """Call it before fetching any, so that a download is never wasted."""
    for file in files:
        if file not in source.files:
            raise Unavailable(f"{PurePosixPath(file).name} is missing from {source.label}.")


class Folder:
    """The files on this machine that lie at most `depth` levels under `root`."""

    def __init__(self, root: Path, depth: int = 2) -> None:
        self.root = root
        self.label = root.name
        found = (path for level in range(depth) for path in root.glob("*/" * level + "*"))
        self.files = sorted(path.relative_to(root).as_posix() for path in found if path.is_file())

    def fetch(self, file: str) -> Path:
        return self.root / file

    def revision(self, files: list[str]) -> str:
        stats = {file: self.fetch(file).stat() for file in files}
        stamps = [(file, stat.st_size, stat.st_mtime_ns) for file, stat in stats.items()]
        return hashlib.sha256(repr((self.root, stamps)).encode()).hexdigest()


class Subfolder:
    """One folder of another source. An empty prefix stands for all of it."""

    def __init__(self, source: Source, prefix: str) -> None:
        self._source = source
        self._prefix = prefix  # ends with a slash
        self.label = f"{source.label}/{prefix}".rstrip("/")
        self.files = [file.removeprefix(prefix) for file in source.files if file.startswith(prefix)]

    def fetch(self, file: str) -> Path:
        return self._source.fetch(self._prefix + file)

    def revision(self, files: list[str]) -> str:
        return self._source.revision([self._prefix + file for file in files])
