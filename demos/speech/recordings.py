"""Recordings for the page to play: the examples, and copies of what browsers cannot play."""

import asyncio
import threading
from collections.abc import Sequence
from pathlib import Path

from demos.ui.actions import Upload
from demos.web.uploads import save_download, upload_folder
from engines import BadInput
from engines.internal import Speech

MAX_CONVERSIONS = 2  # at once


class Recordings:
    """Its answers are paths in the upload folder, which Gradio serves."""

    def __init__(self, speech: Speech, examples: Sequence[Path]) -> None:
        self._speech = speech
        self._examples = examples
        self._example_copies: dict[int, Path] = {}
        self._converting = asyncio.Semaphore(MAX_CONVERSIONS)

    def example(self, number: int) -> str:
        if not 0 <= number < len(self._examples):
            raise BadInput("There is no such example. Reload the page.")
        copy = self._example_copies.get(number)
        if copy is None or not copy.exists():
            copy = save_download("recording", self._examples[number].read_bytes())
            self._example_copies[number] = copy
        copy.touch()  # uploads are removed by their age
        return str(copy)

    async def playable_copy(self, path: Upload, track: int | None) -> tuple[str, int] | None:
        """Its path and its size in bytes, or None if browsers play the recording as it is."""
        cancelled = threading.Event()
        try:
            async with self._converting:
                folder = upload_folder()
                copy = await asyncio.to_thread(self._speech.playable, path, folder, track=track, cancelled=cancelled)
        finally:
            cancelled.set()  # when the page hangs up, the thread stops too
        return None if copy == Path(path) else (str(copy), copy.stat().st_size)
