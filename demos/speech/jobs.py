"""Work that outlives a request, under the id of its transcript, which only that browser knows."""

from dataclasses import replace
from typing import Annotated, Generic, TypeVar

from cachetools import TTLCache
from pydantic import BaseModel, Field

from demos.transcripts.downloads import UNFINISHED, for_page, with_inaudible_lines
from demos.transcripts.records import SavedTranscript
from engines import Limits, Notice, Transcript
from engines.internal import address_of

T = TypeVar("T")

MAX_JOBS = 500
NO_SPEECH = Notice("No speech was found.")

JobId = Annotated[str, Field(pattern=r"^[0-9a-f]{16,64}$")]  # random; made by the page, so that it can ask twice


class Update(BaseModel):
    """How a job is going. The page keeps its first `kept` segments, and those of `transcript` follow them."""

    kept: int
    transcript: SavedTranscript
    stage: str = "Listening"
    fraction: float | None = None
    tentative: str | None = None  # of live captions: the words that may still change
    ended: bool = False
    outcome: str | None = None
    error: str | None = None
    recording: str | None = None  # its path on the server


def partial_update(transcript: Transcript, known: int, *, translated: bool) -> Update:
    """The segments after the `known` first. The page saves them with a notice, in case no more come."""
    notices = [*transcript.notices, UNFINISHED] if known or transcript.segments else []
    part = replace(transcript, segments=transcript.segments[known:], notices=notices)
    return Update(kept=known, transcript=for_page(part, translated=translated))


def final_update(transcript: Transcript, *, translated: bool) -> Update:
    """All the segments again, since finding the speakers changes them."""
    if not transcript.segments and not transcript.notices:
        transcript = replace(transcript, notices=[NO_SPEECH])
    whole = for_page(with_inaudible_lines(transcript), translated=translated)
    return Update(kept=0, transcript=whole, stage="Finishing", ended=True)


class Jobs(Generic[T]):
    """Jobs are kept as long as uploads, from when they were last asked for. Use it on the event loop only."""

    def __init__(self, limits: Limits) -> None:
        self._per_address = limits.requests_per_visitor
        self._kept: TTLCache[str, tuple[str, T]] = TTLCache(MAX_JOBS, limits.file_minutes * 60)

    def add(self, job_id: str, visitor: str, job: T) -> None:
        """An address with many jobs loses the stalest of its own, and so cannot push out everyone else's."""
        address = address_of(visitor)
        own = [key for key, (owner, _) in self._kept.items() if owner == address]
        if len(own) >= self._per_address:
            del self._kept[own[0]]
        self._kept[job_id] = (address, job)

    def get(self, job_id: str) -> T | None:
        entry = self._kept.get(job_id)
        if entry is None:
            return None
        self._kept[job_id] = entry  # renews its time
        return entry[1]
