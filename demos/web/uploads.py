"""The folder that holds uploads and downloads, and the timer that empties it."""

import errno
import os
import secrets
import shutil
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from engines import Busy

VARIABLE = "GRADIO_TEMP_DIR"
NO_ROOM = "The server's disk has no room for this file just now. Try again later."


def upload_folder() -> Path:
    """Gradio's own default serves where the tabs run inside somebody else's page."""
    return Path(os.environ.get(VARIABLE) or Path(tempfile.gettempdir(), "gradio"))


def save_download(name: str, data: bytes) -> Path:
    """Store a file for one visitor, at an address that nobody else can guess."""
    path = upload_folder() / secrets.token_hex(20) / name
    try:
        with needing_disk():
            path.parent.mkdir(parents=True)
            path.write_bytes(data)
    except Busy:
        shutil.rmtree(path.parent, ignore_errors=True)
        raise
    return path


@contextmanager
def needing_disk() -> Iterator[None]:
    """A full disk becomes an error for users."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise Busy(NO_ROOM) from None
        raise


@contextmanager
def temporary_uploads(lifetime: float) -> Iterator[None]:
    """Give Gradio a folder of this server's own, whose files last `lifetime` seconds.

    Gradio's `delete_cache` misses files that were uploaded but never given to a component.
    """
    if parent := os.environ.get(VARIABLE):
        Path(parent).mkdir(parents=True, exist_ok=True)
    done = threading.Event()
    with tempfile.TemporaryDirectory(prefix="quartet-", dir=parent, ignore_cleanup_errors=True) as folder:
        os.environ[VARIABLE] = str(Path(folder).resolve())

        def sweep() -> None:
            while not done.wait(lifetime / 4):
                remove_older(Path(folder), time.time() - lifetime)

        threading.Thread(target=sweep, daemon=True).start()
        try:
            yield
        finally:
            done.set()


def remove_older(folder: Path, moment: float) -> None:
    for path in sorted(folder.rglob("*"), reverse=True):  # a folder's files come before it
        with suppress(OSError):  # gone already, or a folder that is still in use
            if path.stat().st_mtime < moment:
                remove = path.rmdir if path.is_dir() else path.unlink
                remove()
