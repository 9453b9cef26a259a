"""The transcription of files and recordings: the server's end of assets/js/speech/queue.js."""

import asyncio
import time
from dataclasses import asdict

from engines.internal import Speech, SpeechEvent
from starlette.concurrency import run_in_threadpool

from demos.speech.calls import Upload
from demos.speech.jobs import JobId, Jobs
from demos.transcripts.page_files import Json, page_json, unfinished_json
from demos.web.async_stream import follow
from engines import Limits, QuartetError, SpeechOptions, Stream, Transcript

# Between updates of the page. The server does the waiting, because browsers slow the timers of a hidden tab.
UPDATE_SECONDS = 0.4
ABANDONED_SECONDS = 120  # a job whose page has not asked for this long is stopped


class _Job:
    """One file's transcription, which goes on while its page reloads or reconnects."""

    def __init__(self, stream: Stream[SpeechEvent], options: SpeechOptions) -> None:
        self.stream = stream
        self._translated = options.translate
        self._transcript = Transcript()
        self._last_asked = time.monotonic()
        self._result = asyncio.create_task(self._run())

    async def update(self, known: int) -> Json:
        """What is new after the `known` first segments, or once the job has ended, all of it."""
        self._last_asked = time.monotonic()
        await asyncio.wait([self._result], timeout=UPDATE_SECONDS)
        if self._result.done():
            return {"ended": True, **self._result.result()}
        progress = self._transcript.progress
        return {
            "transcript": unfinished_json(self._transcript, known, translated=self._translated),
            "progress": asdict(progress) if progress else None,
        }

    async def _run(self) -> Json:
        began = time.monotonic()
        transcript = self._transcript
        failure = None
        try:
            async for events in follow(self.stream):
                transcript.add(events)
                if time.monotonic() - self._last_asked > ABANDONED_SECONDS:
                    self.stream.cancel()
        except QuartetError as error:
            failure = str(error)
        if transcript.finished:
            seconds = time.monotonic() - began
            whole = await run_in_threadpool(page_json, transcript, translated=self._translated)
            return {"transcript": whole, "seconds": seconds}
        if transcript.segments:
            return {"transcript": unfinished_json(transcript, 0, translated=self._translated), "error": failure}
        return {"transcript": {"segments": []}, "error": failure}


class FileJobs:
    """Starts the transcription of uploads, and tells their pages how they are going."""

    def __init__(self, speech: Speech, limits: Limits) -> None:
        self._speech = speech
        self._jobs: Jobs[_Job] = Jobs(limits)

    def features(self) -> list[str]:
        """The options that the model honours."""
        return sorted(self._speech.model().describe().capabilities)

    async def start(self, job: JobId, path: Upload, options: SpeechOptions, visitor: str) -> list[Json]:
        """Returns the file's audio tracks."""
        tracks = await run_in_threadpool(self._speech.tracks, path)
        if job not in self._jobs:
            stream = self._speech.transcribe(path, options, visitor=visitor)
            self._jobs.add(job, visitor, _Job(stream, options))
        return [asdict(track) for track in tracks]

    async def follow(self, job: JobId, known: int, stop: bool) -> Json:
        running = self._jobs.find(job)
        if stop:
            running.stream.cancel()
        return await running.update(known)
