"""Work that outlives a request, under an id that only its page knows."""

from typing import Annotated, Generic, TypeVar

from cachetools import TTLCache
from pydantic import Field

from engines import BadInput, Limits

T = TypeVar("T")

MAX_JOBS = 500

JobId = Annotated[str, Field(pattern=r"^[0-9a-f]{16,64}$")]  # random; made by the page, so that it can ask twice


class Jobs(Generic[T]):
    """Jobs are kept as long as uploads, from when they were last asked for. Use it on the event loop only."""

    def __init__(self, limits: Limits) -> None:
        self._per_visitor = limits.requests_per_visitor
        self._kept: TTLCache[str, tuple[str, T]] = TTLCache(MAX_JOBS, limits.file_minutes * 60)

    def __contains__(self, job_id: str) -> bool:
        return job_id in self._kept

    def add(self, job_id: str, visitor: str, job: T) -> None:
        """A visitor with many jobs loses the stalest of their own, and so cannot push out everyone else's."""
        own = [key for key, (owner, _) in self._kept.items() if owner == visitor]
        if len(own) >= self._per_visitor:
            del self._kept[own[0]]
        self._kept[job_id] = (visitor, job)

    def find(self, job_id: str) -> T:
        entry = self._kept.get(job_id)
        if entry is None:
            raise BadInput("The server no longer has this job. It may have been restarted.")
        self._kept[job_id] = entry  # renews its time
        return entry[1]
