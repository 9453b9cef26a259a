"""The transcription of files and recordings: the server's end of assets/js/speech/queue.js."""

import asyncio
import time

from pydantic import NonNegativeInt
from starlette.concurrency import run_in_threadpool

from demos.speech.jobs import JobId, Jobs, Update, final_update, partial_update
from demos.transcripts.records import Choices, SavedTrack, speech_options
from demos.ui.actions import Upload
from demos.web.async_stream import follow
from engines import Limits, QuartetError, SpeechOptions, Stream, Transcript
from engines.internal import Speech, SpeechEvent, clock

# Between updates of the page. The server does the waiting, because browsers slow the timers of a hidden tab.
UPDATE_SECONDS = 0.4
ABANDONED_SECONDS = 120  # a job whose page has not asked for this long is stopped


class _FileJob:
    """One file's transcription, which goes on while its page reloads or reconnects."""

    def __init__(self, stream: Stream[SpeechEvent], path: str, options: SpeechOptions) -> None:
        self.stream = stream
        self.abandoned = False
        self._path = path
        self._translated = options.translate
        self._transcript = Transcript()
        self._error: str | None = None
        self._began = self._last_asked = time.monotonic()
        self._seconds = asyncio.create_task(self._run())

    async def update(self, known: int) -> Update:
        self._last_asked = time.monotonic()
        await asyncio.wait([self._seconds], timeout=UPDATE_SECONDS)
        transcript = self._transcript
        if self._seconds.done() and transcript.finished:
            update = await run_in_threadpool(final_update, transcript, translated=self._translated)
            update.outcome = f"{clock(transcript.finished.duration)} of audio in {self._seconds.result():.1f} s"
        else:
            update = partial_update(transcript, known, translated=self._translated)
            if self._seconds.done():
                update.ended, update.outcome, update.error = True, "Stopped", self._error
            elif transcript.progress:
                update.stage, update.fraction = transcript.progress.stage, transcript.progress.fraction
        update.recording = self._path
        return update

    async def _run(self) -> float:
        """Returns the seconds that it took."""
        try:
            async for events in follow(self.stream):
                self._transcript.add(events)
                if time.monotonic() - self._last_asked > ABANDONED_SECONDS and not self._transcript.finished:
                    self.abandoned = True
                    self.stream.cancel()
        except QuartetError as error:
            self._error = str(error)
        return time.monotonic() - self._began


class FileJobs:
    """Starts the transcription of uploads, and tells their pages how they are going."""

    def __init__(self, speech: Speech, limits: Limits) -> None:
        self._speech = speech
        self._jobs: Jobs[_FileJob] = Jobs(limits)

    def capabilities(self) -> list[str]:
        """The options that the model honours."""
        return sorted(self._speech.model().describe().capabilities)

    async def start(
        self, job: JobId, path: Upload, choices: Choices, track: int | None, visitor: str
    ) -> list[SavedTrack]:
        """Returns the file's audio tracks. Asking twice starts one job."""
        options = speech_options(choices, track)
        tracks = await run_in_threadpool(self._speech.tracks, path)
        if not self._running(job):
            stream = self._speech.transcribe(path, options, visitor=visitor)
            self._jobs.add(job, visitor, _FileJob(stream, path, options))
        return [SavedTrack.model_validate(each, from_attributes=True) for each in tracks]

    async def follow(self, job: JobId, known: NonNegativeInt, stop: bool) -> Update | None:
        """None means that the job must be started: it is new, or the server has been restarted."""
        running = self._running(job)
        if running and stop:
            running.stream.cancel()
        return await running.update(known) if running else None

    def _running(self, job_id: str) -> _FileJob | None:
        job = self._jobs.get(job_id)
        return job if job and not job.abandoned else None
