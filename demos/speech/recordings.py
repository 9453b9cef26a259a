"""Recordings for the page to play: the examples, and copies of what browsers cannot play."""

import asyncio
import threading
from collections.abc import Sequence
from pathlib import Path

from demos.speech.calls import Upload, is_upload
from demos.speech.jobs import JobId, Jobs
from demos.transcripts.page_files import Json
from demos.web.uploads import save_download, upload_folder
from engines import BadInput, Limits, Speech

MAX_CONVERSIONS = 2  # at once
WAIT_SECONDS = 20  # for one answer; proxies give up on a silent request


class Recordings:
    """Its answers are paths in the upload folder, which Gradio serves."""

    def __init__(self, speech: Speech, limits: Limits, examples: Sequence[Path]) -> None:
        self._speech = speech
        self._examples = examples
        self._example_copies: dict[int, Path] = {}
        self._conversions: Jobs[asyncio.Task[Path]] = Jobs(limits)
        self._converting = asyncio.Semaphore(MAX_CONVERSIONS)

    def has_upload(self, file: str) -> bool:
        return is_upload(file)

    def example(self, number: int) -> str:
        if not 0 <= number < len(self._examples):
            raise BadInput("There is no such example. Reload the page.")
        copy = self._example_copies.get(number)
        if copy is None or not copy.exists():
            copy = save_download("recording", self._examples[number].read_bytes())
            self._example_copies[number] = copy
        copy.touch()  # uploads are removed by their age
        return str(copy)

    async def playable(self, job: JobId, path: Upload, visitor: str, track: int | None = None) -> Json | None:
        """The path and size of a file that browsers play, which may be the same. None means: ask again."""
        if job not in self._conversions:
            self._conversions.add(job, visitor, asyncio.create_task(self._convert(path, track)))
        conversion = self._conversions.find(job)
        await asyncio.wait([conversion], timeout=WAIT_SECONDS)
        if not conversion.done():
            return None
        file = conversion.result()
        if not file.exists():
            raise BadInput("The server no longer has the recording.")
        return {"path": str(file), "bytes": file.stat().st_size}

    async def _convert(self, path: str, track: int | None) -> Path:
        cancelled = threading.Event()
        try:
            async with self._converting:
                folder = upload_folder()
                return await asyncio.to_thread(self._speech.playable, path, folder, track=track, cancelled=cancelled)
        finally:
            cancelled.set()  # when the server stops, so does the thread
