"""Live captions: the server's end of assets/js/speech/captions.js."""

import asyncio
import secrets
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import Base64Bytes, NonNegativeInt
from starlette.concurrency import run_in_threadpool

from demos.speech.jobs import JobId, Jobs, Update, final_update, partial_update
from demos.transcripts.records import Choices, speech_options
from demos.web.uploads import upload_folder
from engines import BadInput, Busy, Limits, Notice, QuartetError, Unavailable
from engines.internal import Captions, Speech

MAX_REFUSALS = 20  # pieces come twice a second


@dataclass
class _LiveJob:
    captions: Captions
    recording: Path
    refusals: int = 0  # by the model, in a row
    ending: asyncio.Task[Update] | None = None  # kept, since the page asks again if the answer is lost


class LiveJobs:
    """The captions of each open microphone."""

    def __init__(self, speech: Speech, limits: Limits) -> None:
        self._speech = speech
        self._limits = limits
        self._jobs: Jobs[_LiveJob] = Jobs(limits)

    async def hear(
        self, job: JobId, choices: Choices, number: int, wav: Base64Bytes, known: NonNegativeInt, visitor: str
    ) -> Update:
        """Take a piece of audio. The one with the number 0 starts the job."""
        if number == 0 and not self._jobs.get(job):
            upload_folder().mkdir(parents=True, exist_ok=True)
            recording = upload_folder() / f"{secrets.token_hex(20)}.wav"
            captions = Captions(self._speech, self._limits, speech_options(choices), visitor, save_to=recording)
            self._jobs.add(job, visitor, _LiveJob(captions, recording))
        running = self._find(job)
        captions = running.captions
        await run_in_threadpool(_hear, running, number, wav)
        update = partial_update(captions.settled, known, translated=captions.options.translate)
        update.tentative = captions.tentative
        return update

    async def end_captions(self, job: JobId) -> Update:
        running = self._find(job)
        running.ending = running.ending or asyncio.create_task(run_in_threadpool(_finish, running))
        return await asyncio.shield(running.ending)

    def _find(self, job_id: str) -> _LiveJob:
        job = self._jobs.get(job_id)
        if not job:
            raise BadInput("The server no longer has these captions. It may have been restarted.")
        return job


def _hear(job: _LiveJob, number: int, wav: bytes) -> None:
    """A model that is busy or restarting is asked again with the next piece, which loses nothing."""
    try:
        job.captions.hear(number, wav)
        job.refusals = 0
    except (Busy, Unavailable):
        job.refusals += 1
        if job.refusals > MAX_REFUSALS:
            raise


def _finish(job: _LiveJob) -> Update:
    captions = job.captions
    missing = []
    try:
        captions.finish()
    except QuartetError as error:
        missing = [Notice(f"The last words are missing. {error}")]
    transcript = replace(captions.settled, notices=[*captions.settled.notices, *missing])
    update = final_update(transcript, translated=captions.options.translate)
    update.recording = str(job.recording) if job.recording.exists() else None
    return update
