"""Live captions: the server's end of assets/js/speech/captions.js."""

import asyncio
import secrets
from dataclasses import dataclass, replace
from pathlib import Path

from engines.internal import Captions, Notice, Speech
from pydantic import Base64Bytes
from starlette.concurrency import run_in_threadpool

from demos.speech.jobs import JobId, Jobs
from demos.transcripts.page_files import Json, page_json, unfinished_json
from demos.web.uploads import upload_folder
from engines import Limits, QuartetError, SpeechOptions


@dataclass
class _Job:
    captions: Captions
    recording: Path
    ending: asyncio.Task[Json] | None = None  # kept, since the page asks again if the answer is lost


class LiveJobs:
    """The captions of each open microphone."""

    def __init__(self, speech: Speech, limits: Limits) -> None:
        self._speech = speech
        self._limits = limits
        self._jobs: Jobs[_Job] = Jobs(limits)

    async def start_captions(self, job: JobId, options: SpeechOptions, visitor: str) -> None:
        if job not in self._jobs:
            upload_folder().mkdir(parents=True, exist_ok=True)
            recording = upload_folder() / f"{secrets.token_hex(20)}.wav"
            captions = Captions(self._speech, self._limits, options, visitor, save_to=recording)
            self._jobs.add(job, visitor, _Job(captions, recording))

    async def hear(self, job: JobId, number: int, wav: Base64Bytes, known: int) -> Json:
        """Take a piece of audio, counted from 0. Returns the segments after the `known` first, and what may follow."""
        captions = self._jobs.find(job).captions
        await run_in_threadpool(captions.hear, number, wav)
        part = unfinished_json(captions.settled, known, translated=captions.options.translate)
        return {"transcript": part, "tentative": captions.tentative}

    async def end_captions(self, job: JobId) -> Json:
        """The whole transcript, and the path of its recording."""
        running = self._jobs.find(job)
        running.ending = running.ending or asyncio.create_task(run_in_threadpool(_finish, running))
        return await asyncio.shield(running.ending)


def _finish(job: _Job) -> Json:
    captions = job.captions
    missing = []
    try:
        captions.finish()
    except QuartetError as error:
        missing = [Notice(f"The last words are missing. {error}")]
    transcript = replace(captions.settled, notices=[*captions.settled.notices, *missing])
    return {
        "transcript": page_json(transcript, translated=captions.options.translate),
        "path": str(job.recording) if job.recording.exists() else None,
    }
