"""Quartet's cache. A file appears under its final name only once it is whole."""

import hashlib
import json
import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from engines.models.files import ModelFiles
from engines.types.errors import BadInput
from engines.types.sampling import Sampling

RECORD_VERSION = 1

Writer = Callable[[Path], object]


def build_once(path: Path, write: Writer) -> Path:
    """Create `path` through `write`, unless this or another process has done so already.

    Its size is noted beside it, so that a file that is cut short later is built again.
    """
    note = _beside(path, ".size")

    def is_whole() -> bool:
        return path.exists() and (not note.exists() or note.read_text() == str(path.stat().st_size))

    if is_whole():  # without the lock, which a read-only cache cannot give
        return path
    with _locked(path):
        if not is_whole():
            note.unlink(missing_ok=True)
            write_whole(path, write)
            write_whole(note, lambda partial: partial.write_text(str(path.stat().st_size)))
    return path


def recall(path: Path) -> Any:
    """What `remember` left there, or None."""
    try:
        note = json.loads(path.read_text())
        return note["value"] if note["version"] == RECORD_VERSION else None
    except (OSError, ValueError, KeyError, TypeError):
        return None


def remember(path: Path, value: object) -> None:
    """For a finding that can be made again, as it is at every start where the cache cannot be written."""
    with suppress(OSError), _locked(path):
        write_whole(path, lambda partial: partial.write_text(json.dumps({"version": RECORD_VERSION, "value": value})))


def digest(*parts: object) -> str:
    return hashlib.sha256("\n".join(map(str, parts)).encode()).hexdigest()[:12]


def slug(text: str) -> str:
    return re.sub(r"[^\w.-]+", "--", text)[:80]


class NameRecord:
    """What a Hub name last resolved to, so that the next start needs no network."""

    def __init__(self, cache_dir: Path, key: str) -> None:
        self._path = cache_dir / "names" / f"{slug(key)}-{digest(key)}.json"
        self._converted = cache_dir / "converted"

    def load(self) -> ModelFiles | None:
        """None unless every file is still there, at the size it had. A damaged conversion is removed."""
        try:
            record = json.loads(self._path.read_text())
            if record["version"] != RECORD_VERSION:
                return None
            files = ModelFiles(
                record["backend"],
                tuple(map(Path, record["weights"])),
                projector=Path(record["projector"]) if record["projector"] else None,
                side_files={name: Path(path) for name, path in record.get("side_files", {}).items()},
                sampling=Sampling(**record["sampling"]) if record.get("sampling") else None,
            )
            if files.size == record["size"]:
                return files
        except (OSError, ValueError, KeyError, TypeError, BadInput):
            return None
        for path in files.paths:
            # The first release noted no sizes, so `build_once` would trust its files.
            if path.is_relative_to(self._converted) and not _beside(path, ".size").exists():
                path.unlink(missing_ok=True)
        return None

    def save(self, files: ModelFiles) -> None:
        record = {
            "version": RECORD_VERSION,
            "backend": files.backend,
            "weights": files.weights,
            "projector": files.projector,
            "side_files": files.side_files,
            "sampling": files.sampling.given() if files.sampling else None,
            "size": files.size,
        }
        with _locked(self._path):
            write_whole(self._path, lambda partial: partial.write_text(json.dumps(record, default=str)))


def _locked(path: Path) -> FileLock:
    path.parent.mkdir(parents=True, exist_ok=True)
    return FileLock(_beside(path, ".lock"))


def write_whole(path: Path, write: Writer) -> None:
    partial = _beside(path, ".partial")  # a fixed name, so the next attempt overwrites what a killed one left
    try:
        write(partial)
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _beside(path: Path, suffix: str) -> Path:
    return path.with_name(path.name + suffix)
