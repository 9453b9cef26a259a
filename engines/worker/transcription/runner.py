"""The speech Runner: a recording's windows go to the lanes, and their findings come back in order."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import closing
from dataclasses import replace

from engines.media.audio import Recording
from engines.protocol.runner import Job, JobSteps, WaitingRunner
from engines.types.errors import BadInput
from engines.types.events import Progress
from engines.types.languages import LANGUAGES
from engines.types.limits import Limits
from engines.types.transcription import Language, SpeechOptions, Transcribe
from engines.worker.transcription.calls import CallDetector
from engines.worker.transcription.coverage import Finding
from engines.worker.transcription.lanes import Lanes, Listener
from engines.worker.transcription.languages import ENOUGH_SECONDS
from engines.worker.transcription.recogniser import Recogniser
from engines.worker.transcription.state import RecordingState
from engines.worker.transcription.task import WindowTask
from engines.worker.transcription.voice import WindowReader
from engines.worker.transcription.window import Window

OPENING_SECONDS = 8.0  # of speech, on which the language is judged when the first window has too little


class SpeechRunner(WaitingRunner):
    """Serves `Transcribe` with any Recogniser."""

    def __init__(self, recogniser: Recogniser, limits: Limits) -> None:
        super().__init__()
        self.info = recogniser.info
        self._recogniser = recogniser
        self._limits = limits
        self._lanes = Lanes(self, recogniser.max_lanes)

    def run(self, job: Job) -> JobSteps:
        request = job.request
        assert isinstance(request, Transcribe)
        options = self._checked(request.options)
        detector = CallDetector()
        if options.diarize and options.speaker_count in (None, 2):
            for block in Recording(request.audio, self._limits, options.track).unmixed():
                if not detector.add(block):
                    break
                yield from self._pause()
        call = detector.call()
        recording = Recording(request.audio, self._limits, options.track)
        state = RecordingState(by_channel=call is not None)
        listener = Listener(job.visitor)
        try:
            with closing(WindowReader(recording, call, voice_detection=options.voice_detection)) as reader:
                while not reader.ended and reader.speech_seconds < OPENING_SECONDS:
                    reader.read()
                    yield from self._pause()
                if reader.ready:
                    tasks = self._tasks(reader.ready, options, request.expected_language)
                    yield from self._transcribe(reader, tasks, state, listener)
        finally:
            self._lanes.leave(listener)
        yield from state.finish(recording.position, reader.notices())

    def close(self) -> None:
        self._lanes.close()
        self._recogniser.close()

    def _checked(self, options: SpeechOptions) -> SpeechOptions:
        known = self._recogniser.languages
        if options.language and options.language not in known:
            raise BadInput(f"This speech model does not know {LANGUAGES[options.language]}.")
        return replace(options, language=next(iter(known))) if len(known) == 1 else options

    def _pause(self) -> Iterator[None]:
        """Let the other jobs go on, and come back without waiting for news."""
        self.wake()
        yield None

    def _tasks(self, ready: deque[Window], options: SpeechOptions, expected: str | None) -> Iterator[WindowTask]:
        """Each takes the next window from `ready`."""
        before: Future[Language] | Language | Window
        if expected:
            before = Language(expected)
        elif len(ready) == 1 or ready[0].speech_seconds >= ENOUGH_SECONDS:
            before = ready[0]
        else:
            before = Window.joined(ready)
        while True:
            task = WindowTask(self._recogniser, options, ready.popleft(), before)
            before = task.prevailing
            yield task

    def _transcribe(
        self, reader: WindowReader, tasks: Iterator[WindowTask], state: RecordingState, listener: Listener
    ) -> JobSteps:
        running: deque[tuple[WindowTask, Future[list[Finding]]]] = deque()
        while reader.ready or running or not reader.ended:
            may_start = reader.ready and len(running) <= self._lanes.count
            if len(reader.ready) < 2 and not reader.ended:  # read ahead, to know which window is the last
                reader.read()
                self.wake()
            elif may_start and self._lanes.claim(listener):
                task = next(tasks)
                findings = self._lanes.start(task.run, listener, last_window=not reader.ready)
                running.append((task, findings))
                self.wake()
            while running and running[0][1].done():
                task, findings = running.popleft()
                yield from state.add(task.window, findings.result(), task.prevailing.result())
                duration = reader.recording.duration
                yield Progress("Transcribing", min(1, state.position / duration) if duration else None)
                self.wake()
            yield None
