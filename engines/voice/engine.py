"""Choosing a voice, and handing it a text clause by clause."""

import queue
import re
import threading
from collections.abc import Iterator

from engines.supervisor.compose import JobGroup, relay
from engines.supervisor.model import Model
from engines.supervisor.pool import ModelPool
from engines.supervisor.stream import Stream
from engines.types.errors import BadInput, UnknownModel
from engines.types.events import Progress
from engines.types.roles import ROLES
from engines.types.voice import FASTEST, SLOWEST, Sound, Speak
from engines.voice.clauses import ANYWHERE, Bookmark, ClauseSplitter

# Many programs have one of OpenAI's own names built in.
OPENAI_VOICES = {
    *("alloy", "ash", "ballad", "cedar", "coral", "echo", "fable"),
    *("marin", "nova", "onyx", "sage", "shimmer", "verse"),
}


class Narration(Stream[Progress | Sound]):
    """The sound of a text that is still being written. End it with `finish` or `cancel`."""

    def __init__(self, jobs: JobGroup, speaker: str, speed: float) -> None:
        super().__init__(self._stop, jobs.model.name)
        self._jobs = jobs
        self._written: queue.SimpleQueue[str | None] = queue.SimpleQueue()  # None follows the last piece
        threading.Thread(target=relay, args=(lambda: self._sounds(speaker, speed), self, jobs), daemon=True).start()

    def write(self, text: str) -> None:
        self._written.put(text)

    def finish(self) -> None:
        """No more text will come. The stream ends after its last sound."""
        self._written.put(None)

    def _stop(self) -> None:
        self._jobs.cancel()
        self.finish()

    def _sounds(self, speaker: str, speed: float) -> Iterator[Progress | Sound]:
        """It has a job only while it has a clause to say, so the writing model has every core until then."""
        splitter = ClauseSplitter()
        last = False
        while not last:
            pieces = [self._written.get()]
            pieces += (self._written.get() for _ in range(self._written.qsize()))
            last = None in pieces
            for clause in splitter.add("".join(filter(None, pieces)), last=last):
                if self._jobs.cancelled.is_set():
                    return
                yield from self._jobs.submit(Speak((clause,), speaker, speed))


class Voice:
    """Speech from Markdown or plain text. `voice` is one of `names`, with `#SPEAKER` if it has several speakers."""

    def __init__(self, pool: ModelPool) -> None:
        self._pool = pool

    @property
    def names(self) -> tuple[str, ...]:
        """The voices, the default first. There are none where nothing can be spoken."""
        return () if ROLES["voice"].missing else tuple(self._models())

    def check(self, voice: str | None = None, speed: float = 1.0) -> None:
        """Raise what speaking would, as far as that is known without loading the voice."""
        self._choose(voice, speed)

    def prepare(self, voice: str | None = None) -> None:
        """Begin loading, and return at once."""
        model, _ = self._choose(voice)
        model.start_if_due()

    def speak(
        self, text: str, *, voice: str | None = None, speed: float = 1.0, visitor: str = ""
    ) -> Stream[Progress | Sound]:
        model, speaker = self._choose(voice, speed)
        self._pool.settings.limits.check("spoken_chars", len(text), "The text has {} characters")
        if not text.strip():
            raise BadInput("The text to speak is empty.")
        return model.submit(Speak(tuple(ClauseSplitter().add(text, last=True)), speaker, speed), visitor)

    def narrate(self, *, voice: str | None = None, speed: float = 1.0, visitor: str = "") -> Narration:
        model, speaker = self._choose(voice, speed)
        model.start_if_due()
        return Narration(JobGroup(model, visitor), speaker, speed)

    def speak_excerpt(self, rest: str, bookmark: Bookmark, *, finished: bool, visitor: str) -> Stream[Progress | Sound]:
        """The next few whole clauses of a text, for a caller that keeps no stream. `bookmark` is moved past them."""
        model, speaker = self._choose(None)
        clauses = ClauseSplitter(bookmark).add(rest[:ANYWHERE], last=finished and len(rest) <= ANYWHERE)
        return model.submit(Speak(tuple(clauses), speaker), visitor)

    def _models(self) -> dict[str, Model]:
        """By the last part of each name, such as en_US-john-medium, unless an earlier one has that."""
        models: dict[str, Model] = {}
        for model in self._pool.of("voice"):
            short = re.split("[/:]", model.name)[-1].removesuffix(".onnx")
            models[model.name if short in models else short] = model
        return models

    def _choose(self, voice: str | None, speed: float = 1.0) -> tuple[Model, str]:
        """A model, and its speaker."""
        default = self._pool.find(None, "voice")
        if missing := ROLES["voice"].missing:
            raise UnknownModel(f"This server cannot speak. {missing}")
        if not SLOWEST <= speed <= FASTEST:
            raise BadInput(f"speed must be from {SLOWEST:g} to {FASTEST:g}.")
        name, _, speaker = (voice or "").partition("#")
        known = dict.fromkeys(("", "voice", *OPENAI_VOICES), default)
        known |= {model.name: model for model in self._pool.of("voice")} | self._models()
        if name not in known:
            raise UnknownModel(f"There is no voice named {name[:100]!r}. Choose from: {', '.join(self.names)}.")
        return known[name], speaker
