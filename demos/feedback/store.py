"""Keeping votes. Each goes to the disk first, and from there to the Hub if the owner has named a dataset."""

import logging
import os
import secrets
import threading
import time
from pathlib import Path

from cachetools import TTLCache

from demos.feedback.records import FILES, Vote, read_votes
from engines import BadInput, Busy, Settings, Unavailable
from engines.internal import MEGABYTE

FILE_BYTES = 2 * MEGABYTE  # past which a new file begins, since each commit uploads a changed file whole
DAY = 24 * 60 * 60  # seconds
ADDRESSES = 100_000  # whose allowances are remembered

log = logging.getLogger("quartet")


def local_folder(settings: Settings) -> Path:
    """The owner's folder, or the one from which a dataset is filled."""
    if settings.feedback_dataset:
        return settings.cache_dir / "feedback" / settings.feedback_dataset
    return Path(str(settings.feedback)).expanduser().absolute()


def all_votes(settings: Settings) -> tuple[list[Vote], int]:
    """Those of every replica, as `read_votes` gives them."""
    folder = local_folder(settings)
    files = list(folder.glob(FILES))
    if settings.feedback_dataset:
        from demos.feedback.dataset import download_votes  # huggingface_hub would slow every other start

        own = {file.name for file in files}
        files += download_votes(settings.feedback_dataset, folder / "downloaded", skip=own)
    elif not folder.is_dir():
        raise BadInput(f"The feedback folder {folder.name} does not exist.")
    return read_votes(files)


class VoteStore:
    """Appends to files that no other process writes, so replicas need no lock, and nothing follows a torn line."""

    def __init__(self, settings: Settings) -> None:
        self._folder = local_folder(settings)
        self._limits = settings.limits
        self._lock = threading.Lock()
        self._file: Path | None = None
        self._spent: TTLCache[tuple[str, int], int] = TTLCache(ADDRESSES, DAY)  # bytes, by address and day
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise BadInput(f"The feedback folder {self._folder} cannot be made: {error.strerror}.") from None
        if not os.access(self._folder, os.W_OK):
            raise BadInput(f"The feedback folder {self._folder} cannot be written to.")
        if settings.feedback_dataset:
            from demos.feedback.dataset import start_uploading

            self.uploader = start_uploading(settings.feedback_dataset, self._folder)

    def add(self, vote: Vote, address: str) -> None:
        """The vote is on the disk once this returns."""
        line = f"{vote.model_dump_json()}\n".encode()
        allowance = (address, int(time.time() // DAY))
        with self._lock:
            spent = self._spent.get(allowance, 0) + len(line)
            if spent > (limit := self._limits.daily_feedback_mb) * MEGABYTE:
                raise Busy(
                    f"Your address has sent all its feedback for today; the limit (daily_feedback_mb) is {limit}."
                )
            try:
                self._check_room(len(line))
                self._append(line)
            except OSError as error:
                self._file = None  # it may end in half a line
                log.error("A vote could not be written to %s: %s.", self._folder, error.strerror)
                raise Unavailable(f"The vote could not be kept: {error.strerror}.") from None
            self._spent[allowance] = spent

    def _check_room(self, size: int) -> None:
        limit = self._limits.feedback_mb
        if size + sum(file.stat().st_size for file in self._folder.glob(FILES)) > limit * MEGABYTE:
            log.warning("A vote was refused, since %s has reached the limit feedback_mb.", self._folder)
            raise Unavailable(f"This server has no room for more feedback; the limit (feedback_mb) is {limit:,}.")

    def _append(self, line: bytes) -> None:
        stamp = f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{secrets.token_hex(4)}"
        path = self._file or self._folder / FILES.replace("*", stamp)
        with path.open("ab") as file:
            file.write(line)
            file.flush()
            os.fsync(file.fileno())
            self._file = path if file.tell() < FILE_BYTES else None
        # The uploader knows a change by the file's time, and the system's own may not tell two quick writes apart.
        os.utime(path, (time.time(), time.time()))
