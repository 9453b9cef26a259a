"""The speakers' Runner: one embedding for each excerpt, on as many threads as the worker has, then clustering."""

from concurrent.futures import Future, ThreadPoolExecutor
from typing import Protocol

import numpy as np

from engines.media.audio import Recording
from engines.protocol.heartbeat import heartbeat
from engines.protocol.runner import Job, JobSteps, WaitingRunner
from engines.types.events import Progress
from engines.types.messages import Floats
from engines.types.model import ModelInfo, WorkerSpec
from engines.types.transcription import FINDING_SPEAKERS, Diarize, Diarized
from engines.worker.transcription.speakers.clustering import cluster
from engines.worker.transcription.speakers.excerpts import excerpts_of, labelled, sounds_of

PROGRESS_EVERY = 16  # excerpts


class VoiceEmbedder(Protocol):
    """A speaker model. Several threads use it at once."""

    info: ModelInfo

    def embed(self, samples: Floats) -> Floats:
        """A vector that points the same way for the same voice."""

    def close(self) -> None: ...


class SpeakerRunner(WaitingRunner):
    """Serves `Diarize` with any VoiceEmbedder."""

    def __init__(self, embedder: VoiceEmbedder, spec: WorkerSpec) -> None:
        super().__init__()
        self.info = embedder.info
        self._embedder = embedder
        self._limits = spec.limits
        self._pool = ThreadPoolExecutor(spec.threads)
        self._running: list[Future[Floats]] = []  # of all jobs

    def run(self, job: Job) -> JobSteps:
        request = job.request
        assert isinstance(request, Diarize)
        excerpts = excerpts_of(request.segments)
        embeddings: dict[int, Future[Floats]] = {}  # by the excerpt's place
        for sound in sounds_of(excerpts, Recording(request.audio, self._limits, request.options.track).blocks()):
            if sound:
                place, samples = sound
                embeddings[place] = self._start(samples)
                if len(embeddings) % PROGRESS_EVERY == 0:
                    yield Progress(FINDING_SPEAKERS, len(embeddings) / len(excerpts))
            self.wake()
            yield None
            while self._is_busy():
                yield None
        vectors = np.stack([embeddings[place].result() for place in range(len(excerpts))])
        seconds = np.array([excerpt.seconds for excerpt in excerpts], np.float32)
        speakers = cluster(vectors, seconds, request.options.speaker_count)
        yield Diarized(labelled(request.segments, excerpts, speakers))

    def close(self) -> None:
        self._pool.shutdown()
        self._embedder.close()

    def _start(self, samples: Floats) -> Future[Floats]:
        future = self._pool.submit(heartbeat.watched(self._embedder.embed), samples)
        future.add_done_callback(lambda _: self.wake())
        self._running.append(future)
        return future

    def _is_busy(self) -> bool:
        self._running = [future for future in self._running if not future.done()]
        return len(self._running) >= self.threads
