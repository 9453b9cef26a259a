"""The folder that holds uploads and downloads, a form's way into it, and the timer that empties it."""

import errno
import os
import secrets
import shutil
import tempfile
import threading
import time
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, cast

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import FormData
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import Request

from engines import BadInput, Busy

VARIABLE = "GRADIO_TEMP_DIR"
NO_ROOM = "The server's disk has no room for this file just now. Try again later."
MAX_FIELDS = 32
START_BYTES = 8_000_000
WRITE_BYTES = 1 << 19  # or more at a time, since each write is a trip to a thread


def upload_folder() -> Path:
    """Gradio's own default serves where the tabs run inside somebody else's page."""
    return Path(os.environ.get(VARIABLE) or Path(tempfile.gettempdir(), "gradio"))


@contextmanager
def new_folder() -> Iterator[Path]:
    """A folder for one visitor, at an address that nobody else can guess. If the block fails, it is removed."""
    folder = upload_folder() / secrets.token_hex(20)
    try:
        with needing_disk():
            folder.mkdir(parents=True)
            yield folder
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise


def save_download(name: str, data: bytes) -> Path:
    with new_folder() as folder:
        (folder / name).write_bytes(data)
    return folder / name


async def read_form(request: Request, check_start: Callable[[bytes], None]) -> FormData:
    """A form with at most one file. That goes straight to disk under a name, for a worker, until it is closed.

    `check_start` is shown the first START_BYTES of a larger file, and may refuse it before the rest is stored.
    """
    refusal = BadInput("The request must be multipart/form-data with one file.")
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        raise refusal

    async def pieces() -> AsyncGenerator[bytes, None]:
        is_checked = False
        async for piece in _large_pieces(request):
            yield piece
            if not is_checked and parser.file and parser.file.tell() > START_BYTES:
                is_checked = True
                await run_in_threadpool(check_start, os.pread(parser.file.fileno(), START_BYTES, 0))

    parser = _NamingParser(request.headers, pieces(), max_files=1, max_fields=MAX_FIELDS)
    try:
        return await parser.parse()
    except (MultiPartException, ValueError):
        raise refusal from None


class _NamingParser(MultiPartParser):
    """Starlette's own temporary file has no name, and a copy would double the cost of an upload."""

    file: BinaryIO | None = None

    def on_headers_finished(self) -> None:
        super().on_headers_finished()
        if upload := self._current_part.file:
            upload.file = self.file = cast(BinaryIO, tempfile.NamedTemporaryFile(dir=upload_folder()))  # noqa: SIM115
            self._files_to_close_on_error.append(cast("tempfile.SpooledTemporaryFile[bytes]", upload.file))


async def _large_pieces(request: Request) -> AsyncGenerator[bytes, None]:
    pieces: list[bytes] = []
    size = 0
    async for piece in request.stream():
        pieces.append(piece)
        size += len(piece)
        if size >= WRITE_BYTES or not piece:  # an empty piece is the last
            yield b"".join(pieces)
            pieces = []
            size = 0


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
def temporary_upload_folder() -> Iterator[Path]:
    """Give Gradio a folder of this server's own. A component learns of it when it is made."""
    if parent := os.environ.get(VARIABLE):
        Path(parent).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="quartet-", dir=parent, ignore_cleanup_errors=True) as name:
        folder = Path(name).resolve()
        os.environ[VARIABLE] = str(folder)
        try:
            yield folder
        finally:
            del os.environ[VARIABLE]
            if parent:
                os.environ[VARIABLE] = parent


@contextmanager
def expiring_files(folder: Path, lifetime: float) -> Iterator[None]:
    """Files that come from now on last `lifetime` seconds. Those already there are the page's examples, and stay.

    Gradio's `delete_cache` misses files that were uploaded but never given to a component.
    """
    examples = set(folder.rglob("*"))
    done = threading.Event()

    def sweep() -> None:
        while not done.wait(lifetime / 4):
            remove_older(folder, time.time() - lifetime, examples)

    threading.Thread(target=sweep, daemon=True).start()
    try:
        yield
    finally:
        done.set()


def remove_older(folder: Path, moment: float, kept: set[Path]) -> None:
    for path in sorted(set(folder.rglob("*")) - kept, reverse=True):  # a folder's files come before it
        with suppress(OSError):  # gone already, or a folder that is still in use
            if path.stat().st_ctime < moment:  # Gradio's copy of a file has the original's mtime
                remove = path.rmdir if path.is_dir() else path.unlink
                remove()
