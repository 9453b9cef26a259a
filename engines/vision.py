"""Vision: a conversation whose messages may hold pictures."""

from collections.abc import Sequence
from pathlib import Path

from engines.chat import Chat
from engines.media.images import load_picture
from engines.supervisor.compose import compose
from engines.supervisor.model import Model
from engines.supervisor.pictures import load_pictures
from engines.supervisor.pool import ModelPool
from engines.supervisor.stream import Stream
from engines.types.answer_options import AnswerOptions
from engines.types.events import InputRows, Progress, TextEvent
from engines.types.messages import Detail, Message, Picture
from engines.types.reply import Reply
from engines.types.requests import InputEmbeddings
from engines.types.sampling import Sampling

# A question about a picture has one right answer, and a small model finds it most often when greedy.
FACTUAL = Sampling(temperature=0)


class Vision:
    """Questions about pictures, for the vision model. To have a picture's text read by OCR, see Documents."""

    def __init__(self, pool: ModelPool, chat: Chat) -> None:
        self._pool = pool
        self._chat = chat

    def model(self) -> Model:
        return self._pool.find(None, "vision")

    def load(self, image: bytes | str | Path, detail: Detail = "auto") -> Picture:
        """Decode an image file, or its bytes, for use as a part of a message."""
        return load_picture(image, detail, self._pool.settings.limits)

    def read(self, images: Sequence[tuple[bytes | str | Path, Detail]], *, visitor: str = "") -> Stream[Picture]:
        """`load` for a stranger's files: in another process, within an allowance, and with Stop. A Picture for each."""
        self._pool.settings.limits.check("images", len(images), "There are {} images")
        return compose(self._pool.reader, visitor, lambda jobs: load_pictures(self._pool.media, jobs, images))

    def ask(self, image: bytes | str | Path, question: str, *, detail: Detail = "auto") -> Reply:
        """One question about one image."""
        return Reply().add(self.stream([Message("user", (self.load(image, detail), question))]))

    def stream(
        self,
        messages: Sequence[Message],
        sampling: Sampling | None = None,
        *,
        trim: bool = False,
        visitor: str = "",
        options: AnswerOptions | None = None,
    ) -> Stream[TextEvent]:
        sampling = (sampling or Sampling()).over(self.model().spec.options.sampling or Sampling()).over(FACTUAL)
        return self._chat.stream(
            messages, sampling, model=self.model().name, trim=trim, visitor=visitor, options=options
        )

    def prepare(self, pictures: Sequence[Picture], *, visitor: str = "") -> Stream[Progress | InputRows]:
        """Encode pictures ahead of the question, which will find their tiles in the cache."""
        self._pool.settings.limits.check("images", len(pictures), "There are {} images")
        return self.model().submit(InputEmbeddings(tuple(pictures)), visitor)
