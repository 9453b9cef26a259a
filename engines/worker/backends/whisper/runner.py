"""The speech Runner. Each window runs on a core of its own, which beats sharing one window among the cores."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

from engines.media.audio import Recording
from engines.models.files import ModelFiles
from engines.protocol.runner import Job, JobSteps, Runner, WaitingRunner
from engines.types.capabilities import Capability
from engines.types.errors import BadInput, Unavailable
from engines.types.events import Progress
from engines.types.languages import LANGUAGES
from engines.types.limits import MEGABYTE
from engines.types.model import ModelInfo, WorkerSpec
from engines.types.transcription import Language, Segment, SpeechOptions, Transcribe, Transcribed
from engines.worker.backends.whisper.model_file import read_model_file
from engines.worker.backends.whisper.recogniser import Recogniser, RecordingState
from engines.worker.backends.whisper.vocabulary import Vocabulary
from engines.worker.backends.whisper.windows import FRAME_SECONDS, Window, find_windows
from native.errors import NativeError
from native.whisper.model import WhisperModel, has_gpu
from native.whisper.vad import VoiceDetector

MAX_LANES = 4  # windows at once; each holds its own buffers
Found = list[tuple[Segment, bool]]


def uses_gpu(spec: WorkerSpec) -> bool:
    return spec.wants_gpu and has_gpu()


def load(files: ModelFiles, spec: WorkerSpec) -> Runner:
    return SpeechRunner(files, spec)


class SpeechRunner(WaitingRunner):
    def __init__(self, files: ModelFiles, spec: WorkerSpec) -> None:
        super().__init__()
        path, gpu = files.weights[0], uses_gpu(spec)
        file, turns = read_model_file(path), "tdrz" in f"{spec.name} {path.name}"
        try:
            self._model = WhisperModel(path, file.vocabulary_size, gpu=gpu)
        except NativeError:
            raise Unavailable("whisper.cpp could not load it. The server's log has the details.") from None
        self._vocabulary = Vocabulary(file, speaker_turns=turns)
        self._recogniser = Recogniser(self._model, file, self._vocabulary)
        self._limits = spec.limits
        self._most_lanes = 1 if gpu else MAX_LANES
        self._pool = ThreadPoolExecutor(MAX_LANES + 1)
        self._running: dict[Future[Found], bool] = {}  # True for a recording's first window
        self._waiting: deque[RecordingState] = deque()  # jobs with a window ready, in the order they will be served
        features = {Capability.WORDS, Capability.PROMPT, Capability.BEAM_SIZE, Capability.TEMPERATURE}
        features |= {Capability.LANGUAGE, Capability.TRANSLATE} if file.multilingual else set()
        features |= {Capability.SPEAKER_TURNS} if turns else set()
        card = (("Weights", f"{files.size / MEGABYTE:,.0f} MB"), ("Runs on", "GPU" if gpu else "CPU"))
        self.info = ModelInfo("whisper.cpp", frozenset(features), card=card)

    def run(self, job: Job) -> JobSteps:
        assert isinstance(job.request, Transcribe)
        hearing = self._hearing(job.request.options)
        recording = Recording(job.request.audio, self._limits)
        try:
            with closing(VoiceDetector()) as detector:
                windows = find_windows(recording.blocks(), detector.probabilities)
                yield from self._transcribe(windows, recording, hearing)
        finally:
            hearing.stopped.set()
            hearing.known.set()
            if hearing in self._waiting:
                self._waiting.remove(hearing)
            self.wake()
        yield Transcribed(recording.position, "A damaged part of the file was skipped." * recording.damaged)

    def step(self) -> None:
        super().step()
        self._running = {future: first for future, first in self._running.items() if not future.done()}

    def close(self) -> None:
        self._pool.shutdown()
        self._model.close()

    def _hearing(self, options: SpeechOptions) -> RecordingState:
        codes = self._vocabulary.languages
        if codes and options.language and options.language not in codes:
            raise BadInput(f"This speech model does not know {LANGUAGES[options.language]}.")
        code = options.language if codes else "en"
        return RecordingState(options, Language(code) if code else None, self._recogniser.terms(options.prompt))

    def _transcribe(self, windows: Iterator[Window | None], recording: Recording, hearing: RecordingState) -> JobSteps:
        ready: deque[Window] = deque()
        sent: deque[tuple[Future[Found], Window]] = deque()
        reading, first, told, new_speaker = True, True, False, False
        while reading or ready or sent:
            # One window is read ahead, to know whether the one before it can have every core.
            if reading and len(ready) < 2:
                found = next(windows, False)
                reading = found is not False
                ready += [found] if isinstance(found, Window) else []
                self.wake()
            elif ready and len(sent) <= self._most_lanes and self._has_lane(hearing, newcomer=first):
                window = ready.popleft()
                sent.append((self._send(window, hearing, first, more=bool(ready)), window))
                first = False
            while sent and sent[0][0].done():
                future, window = sent.popleft()
                segments = future.result()
                if not told:
                    told = True
                    yield hearing.language
                for segment, turn in segments:
                    yield replace(segment, new_speaker=new_speaker)
                    new_speaker = turn
                done = float(window.origins[-1]) * FRAME_SECONDS
                yield Progress("Transcribing", min(1, done / recording.duration) if recording.duration else None)
                self.wake()
            yield None

    def _has_lane(self, hearing: RecordingState, *, newcomer: bool) -> bool:
        """Jobs take the lanes in turn. One more lane is kept for first windows, so that a clip starts at once."""
        if hearing not in self._waiting:
            self._waiting.append(hearing)
        lanes = min(self._most_lanes, self.threads)
        in_turn = self._waiting[0] is hearing and sum(not first for first in self._running.values()) < lanes
        if len(self._running) > lanes or not (newcomer or in_turn):
            return False
        self._waiting.remove(hearing)
        return True

    def _send(self, window: Window, hearing: RecordingState, first: bool, *, more: bool) -> Future[Found]:
        lanes = self._most_lanes if more else len(self._running) + 1
        future = self._pool.submit(
            self._recogniser.recognise, window, hearing, first, lambda: max(1, self.threads // lanes)
        )
        self._running[future] = first
        future.add_done_callback(lambda _: self.wake())
        self.wake()
        return future
