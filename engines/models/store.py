"""Quartet's cache. A file appears under its final name only once it is whole."""

import hashlib
import json
import os
import re
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from engines.models.files import ModelFiles

RECORD_VERSION = 1


def build_once(path: Path, write: Callable[[Path], object], *, replace: bool = False) -> Path:
    """Create `path` through `write`, unless this or another process has done so already."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_name(path.name + ".lock")):
        if replace or not path.exists():
            # The name is fixed, so the next attempt overwrites what a killed one left.
            partial = path.with_name(path.name + ".partial")
            try:
                write(partial)
                with partial.open("rb+") as file:
                    os.fsync(file.fileno())
                partial.replace(path)
            finally:
                partial.unlink(missing_ok=True)
    return path


def slug(text: str) -> str:
    return re.sub(r"[^\w.-]+", "--", text)[:80]


class Record:
    """What a Hub name last resolved to, so that the next start needs no network."""

    def __init__(self, cache_dir: Path, key: str) -> None:
        digest = hashlib.sha256(key.encode()).hexdigest()[:12]
        self._path = cache_dir / "names" / f"{slug(key)}-{digest}.json"

    def load(self) -> ModelFiles | None:
        """None unless every file is still there, at the size it had."""
        try:
            record = json.loads(self._path.read_text())
            projector = record["projector"] and Path(record["projector"])
            files = ModelFiles(record["backend"], tuple(map(Path, record["weights"])), projector)
            return files if record["version"] == RECORD_VERSION and files.size == record["size"] else None
        except (OSError, ValueError, KeyError, TypeError):
            return None

    def save(self, files: ModelFiles) -> None:
        record = {
            "version": RECORD_VERSION,
            "backend": files.backend,
            "weights": files.weights,
            "projector": files.projector,
            "size": files.size,
        }
        build_once(self._path, lambda path: path.write_text(json.dumps(record, default=str)), replace=True)
