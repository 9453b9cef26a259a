"""Recordings for the page to play: the examples, and copies of what browsers cannot play."""

import asyncio
import threading
from collections.abc import Coroutine, Sequence
from pathlib import Path

from engines.internal import Speech

from demos.speech.calls import Upload, is_upload
from demos.speech.jobs import JobId, Jobs
from demos.transcripts.page_files import Json
from demos.web.uploads import save_download, upload_folder
from engines import BadInput, Limits

MAX_CONVERSIONS = 2  # at once
WAIT_SECONDS = 20  # for one answer; proxies give up on a silent request
ABANDONED_SECONDS = 60  # a conversion whose page has not asked for this long is stopped


class _Conversion:
    """A copy that is being made, for as long as its page keeps asking."""

    def __init__(self, work: Coroutine[None, None, Path]) -> None:
        self.task = asyncio.create_task(work)
        self._stopping: asyncio.TimerHandle | None = None

    def renew(self) -> None:
        if self._stopping:
            self._stopping.cancel()
        self._stopping = asyncio.get_running_loop().call_later(ABANDONED_SECONDS, self.task.cancel)


class Recordings:
    """Its answers are paths in the upload folder, which Gradio serves."""

    def __init__(self, speech: Speech, limits: Limits, examples: Sequence[Path]) -> None:
        self._speech = speech
        self._examples = examples
        self._example_copies: dict[int, Path] = {}
        self._conversions: Jobs[_Conversion] = Jobs(limits)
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
            self._conversions.add(job, visitor, _Conversion(self._convert(path, track)))
        conversion = self._conversions.find(job)
        conversion.renew()
        await asyncio.wait([conversion.task], timeout=WAIT_SECONDS)
        if not conversion.task.done():
            return None
        if conversion.task.cancelled():
            raise BadInput("The recording was not made playable, since the page had been away for too long.")
        file = conversion.task.result()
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
            cancelled.set()  # when the task is cancelled, the thread stops too
