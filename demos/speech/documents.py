"""Transcripts to and from the page, which holds them. Nothing is kept here, so downloads outlive the server."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, TypeVar

from pydantic import Field

from demos.speech.calls import Upload
from demos.transcripts import page_files
from demos.transcripts.page_files import Json
from demos.web.async_stream import gather
from engines import Quartet

T = TypeVar("T")

NamedTranscripts = Annotated[list[tuple[str, Json]], Field(fail_fast=True)]


class Documents:
    """Opens transcript files, and writes them. A long one takes seconds, so another process does the work."""

    def __init__(self, quartet: Quartet) -> None:
        self._quartet = quartet

    async def open_transcript(self, path: Upload, visitor: str) -> Json:
        return await self._run(partial(page_files.open_transcript, Path(path), self._quartet.settings.limits), visitor)

    async def write_transcript(self, transcript: Json, extension: str, visitor: str) -> str:
        return await self._run(partial(page_files.write_transcript, transcript, extension), visitor)

    async def write_zip(self, files: NamedTranscripts, extension: str, visitor: str) -> str:
        return await self._run(partial(page_files.write_zip, files, extension), visitor)

    async def _run(self, task: Callable[[], T], visitor: str) -> T:
        [result] = await gather(self._quartet.pool.media.submit(task, visitor))
        return result
