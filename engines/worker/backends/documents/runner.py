"""The Runner that reads files: it shares the worker among them, and holds each to its time and memory."""

import resource
import time
from contextlib import closing, suppress
from functools import partial

from engines.models.files import ModelFiles
from engines.protocol.runner import Job, JobSteps, Runner
from engines.types.documents import Document, Page
from engines.types.errors import TooLarge
from engines.types.events import Progress
from engines.types.fairness import Gate
from engines.types.limits import MEGABYTE
from engines.types.model import ModelInfo, WorkerSpec
from engines.types.requests import ReadDocument, RenderPage
from engines.worker.backends.documents.formats import FileReader
from engines.worker.backends.documents.ocr import Ocr
from engines.worker.backends.documents.pdf import render_page
from engines.worker.backends.documents.recogniser import PrintRecogniser
from engines.worker.backends.documents.steps import Allowance, Steps
from engines.worker.turns import through

MAX_OPEN = 4  # files being read at once; each may hold a few hundred megabytes of pixels
MAX_MEMORY = 6000 * MEGABYTE
WAITING = Progress("Waiting for other files")


def load(files: ModelFiles, spec: WorkerSpec) -> Runner:
    # A small file can unpack without end. Past this, its parser fails and the models keep their memory.
    with suppress(ValueError):  # the system has a lower limit, or none of this kind
        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY, MAX_MEMORY))
    recogniser = PrintRecogniser(files.weights[0], files.side_files.get("inference.yml")) if files.weights else None
    return DocumentRunner(spec, recogniser)


class DocumentRunner(Runner):
    """Reads several files in rotation, a step at a time."""

    def __init__(self, spec: WorkerSpec, recogniser: PrintRecogniser | None) -> None:
        self.info = ModelInfo("documents")
        self._limits = spec.limits
        self._ocr = Ocr(spec.threads, lambda: self.threads, recogniser)
        self._gate = Gate(MAX_OPEN)

    def run(self, job: Job) -> JobSteps:
        yield from through(self._gate, job.visitor, WAITING, partial(self._run_within_limits, job))

    def _run_within_limits(self, job: Job) -> JobSteps:
        steps: Steps[Document | Page]
        if isinstance(job.request, RenderPage):
            steps = render_page(job.request.data, job.request.number, Allowance(self._limits))
        else:
            assert isinstance(job.request, ReadDocument)
            steps = FileReader(self._ocr, self._limits).read(job.request.data)
        try:
            with closing(steps):
                yield from self._timed(steps)
        except MemoryError:
            raise TooLarge("Reading the file takes too much memory.") from None

    def _timed(self, steps: Steps[Document | Page]) -> JobSteps:
        """Only a job's own steps count against its time, and not its waiting for the others."""
        spent = 0.0
        shown = None
        while spent <= self._limits.document_seconds:
            began = time.monotonic()
            try:
                progress = next(steps)
            except StopIteration as end:
                yield end.value
                return
            spent += time.monotonic() - began
            if progress != shown:
                shown = progress
                yield progress
            yield None
        limit = self._limits.document_seconds
        raise TooLarge(f"Reading the file takes too long; the limit (document_seconds) is {limit:,}.")
