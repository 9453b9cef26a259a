"""Transcripts to and from the page, which holds them. Nothing is kept here, so downloads outlive the server."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from starlette.concurrency import run_in_threadpool

from demos.transcripts import downloads
from demos.transcripts.downloads import Download, Format, NamedTranscript
from demos.transcripts.records import Many, SavedTranscript
from demos.ui.actions import Upload
from demos.web.async_stream import gather
from engines import Quartet

T = TypeVar("T")


class TranscriptFiles:
    """Opens transcript files, and writes them. A long one takes seconds, so another process does the work."""

    def __init__(self, quartet: Quartet) -> None:
        self._quartet = quartet

    async def open_file(self, path: Upload, visitor: str) -> SavedTranscript:
        return await self._run(partial(downloads.open_file, Path(path), self._quartet.settings.limits), visitor)

    async def write_file(self, file: NamedTranscript, format: Format, visitor: str) -> Download:
        return await self._run(partial(downloads.write_file, file, format), visitor)

    async def write_zip(self, files: Many[NamedTranscript], format: Format, visitor: str) -> Download:
        return await self._run(partial(downloads.write_zip, files, format), visitor)

    async def as_document(self, file: NamedTranscript, visitor: str) -> dict[str, Any]:
        """What the Chat tab attaches."""
        segments = await self._run(partial(downloads.segments_of, file.transcript), visitor)
        document = await run_in_threadpool(self._quartet.documents.from_transcript, segments)
        return {"name": file.name, "pages": [{"label": page.label, "text": page.text} for page in document.pages]}

    async def _run(self, task: Callable[[], T], visitor: str) -> T:
        [result] = await gather(self._quartet.pool.media.submit(task, visitor))
        return result
