"""Transcripts to and from the page, which holds them. Nothing is kept here, so downloads outlive the server."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from starlette.concurrency import run_in_threadpool

from demos.transcripts import downloads, editing
from demos.transcripts.downloads import Download, DownloadFormat, NamedTranscript
from demos.transcripts.editing import Change, Replacements
from demos.transcripts.records import Many, SavedSegment, SavedTranscript, Seconds
from demos.ui.actions import Upload
from demos.web.async_stream import gather
from engines import Quartet

T = TypeVar("T")

BRIEF_CHARS = 5000  # an edit of so little takes milliseconds, which is less than starting a process


class TranscriptActions:
    """Opens, edits and writes transcripts. A long one takes seconds, so another process does the work."""

    def __init__(self, quartet: Quartet) -> None:
        self._quartet = quartet

    async def open_file(self, path: Upload, visitor: str) -> SavedTranscript:
        return await self._run(partial(downloads.open_file, Path(path), self._quartet.settings.limits), visitor)

    async def retime(self, lines: Many[SavedSegment], duration: Seconds | None, visitor: str) -> Replacements:
        return await self._run_edit(partial(editing.retime, lines, duration), lines, visitor)

    async def edit(
        self, lines: Many[SavedSegment], index: int, change: Change, duration: Seconds | None, visitor: str
    ) -> Replacements:
        return await self._run_edit(partial(editing.edit, lines, index, change, duration), lines, visitor)

    async def write_file(self, file: NamedTranscript, format: DownloadFormat, visitor: str) -> Download:
        return await self._run(partial(downloads.write_file, file, format), visitor)

    async def write_zip(self, files: Many[NamedTranscript], format: DownloadFormat, visitor: str) -> Download:
        return await self._run(partial(downloads.write_zip, files, format), visitor)

    async def as_document(self, file: NamedTranscript, visitor: str) -> dict[str, Any]:
        """What the Chat tab attaches."""
        segments = await self._run(partial(downloads.segments_of, file.transcript), visitor)
        document = await run_in_threadpool(self._quartet.documents.from_transcript, segments)
        return {"name": file.name, "pages": [{"label": page.label, "text": page.text} for page in document.pages]}

    async def _run_edit(self, task: Callable[[], T], lines: list[SavedSegment], visitor: str) -> T:
        chars = sum(max(len(line.text), sum(len(each.word) or 1 for each in line.words)) + 1 for line in lines)
        self._quartet.settings.limits.check("text_chars", chars, "The lines have {} characters")
        return await (run_in_threadpool(task) if chars <= BRIEF_CHARS else self._run(task, visitor))

    async def _run(self, task: Callable[[], T], visitor: str) -> T:
        [result] = await gather(self._quartet.pool.media.submit(task, visitor))
        return result
