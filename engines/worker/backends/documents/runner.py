"""The Runner that reads files: it tells their kind, and holds each parser to the limits."""

import io
import resource
import time
from contextlib import closing, suppress
from functools import partial

from engines.media.image_file import ImageFile, NotAnImage
from engines.models.files import ModelFiles
from engines.protocol.runner import Job, JobSteps, Runner
from engines.types.documents import Document
from engines.types.errors import BadInput, TooLarge
from engines.types.events import Progress
from engines.types.fairness import Gate
from engines.types.limits import MEGABYTE
from engines.types.model import ModelInfo, WorkerSpec
from engines.types.requests import ReadDocument
from engines.worker.backends.documents.ocr import Ocr
from engines.worker.backends.documents.pdf import is_pdf, read_pdf
from engines.worker.backends.documents.plain import read_text
from engines.worker.backends.documents.scans import read_images
from engines.worker.backends.documents.steps import Steps
from engines.worker.backends.documents.word import is_office_file, read_word
from engines.worker.turns import through

MAX_OPEN = 4  # files being read at once; each may hold a few hundred megabytes of pixels
MAX_MEMORY = 6000 * MEGABYTE
WAITING = Progress("Waiting for other files")


def load(files: ModelFiles, spec: WorkerSpec) -> Runner:
    # A small file can unpack without end. Past this, its parser fails and the models keep their memory.
    with suppress(ValueError):  # the system has a lower limit, or none of this kind
        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY, MAX_MEMORY))
    return DocumentRunner(spec)


class DocumentRunner(Runner):
    """Reads several files in rotation, a step at a time."""

    def __init__(self, spec: WorkerSpec) -> None:
        self.info = ModelInfo("documents")
        self._limits = spec.limits
        self._ocr = Ocr(spec.threads, share=lambda: self.threads)
        self._gate = Gate(MAX_OPEN)

    def run(self, job: Job) -> JobSteps:
        assert isinstance(job.request, ReadDocument)
        yield from through(self._gate, job.visitor, WAITING, partial(self._read_within_limits, job.request.data))

    def _read_within_limits(self, data: bytes) -> JobSteps:
        try:
            with closing(self._read(data)) as steps:
                yield from self._timed(steps)
        except MemoryError:
            raise TooLarge("Reading the file takes too much memory.") from None

    def _timed(self, steps: Steps[Document]) -> JobSteps:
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

    def _read(self, data: bytes) -> Steps[Document]:
        if is_pdf(data):
            document = yield from read_pdf(data, self._ocr, self._limits)
        elif is_office_file(data):
            document = yield from read_word(data, self._limits)
        elif images := self._as_images(data):
            return (yield from read_images(images, self._ocr, self._limits))
        else:
            document = read_text(data)
        self._limits.check("document_chars", len(document.text), "The document has {} characters")
        if not document.text.strip():
            raise BadInput(f"The file holds no text. {document.notice}".strip())
        return document

    def _as_images(self, data: bytes) -> ImageFile | None:
        # Every image format has a zero in its header. A text that merely begins with "BM" or "GIF89a" has none.
        if b"\0" not in data[:1024]:
            return None
        try:
            return ImageFile(io.BytesIO(data), self._limits)
        except NotAnImage:
            return None
