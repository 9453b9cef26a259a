"""The engines of one server, over the models that its settings name."""

from typing import Self

from engines.chat import Chat
from engines.lab.engine import Lab
from engines.speech import Speech
from engines.supervisor.pool import ModelPool
from engines.types.settings import Settings
from engines.vision import Vision


class Quartet:
    """Use it in a `with` block, or call `start` and `close`. Calls wait for a model that is still loading."""

    def __init__(self, settings: Settings | None = None) -> None:
        self.settings = settings = settings or Settings()
        self.pool = ModelPool(settings)
        for name in settings.chat:
            self.pool.add(name, "chat")
        if settings.vision:
            self.pool.add(settings.vision, "vision")
        if settings.speech:
            self.pool.add(settings.speech, "speech")
        self.chat = Chat(self.pool)
        self.vision = Vision(self.pool, self.chat)
        self.inject = Lab(self.chat, settings.limits)
        self.speech = Speech(self.pool)

    @property
    def fleet(self) -> ModelPool:
        """The first release's name for `pool`."""
        return self.pool

    def start(self) -> None:
        """Begin loading, and return at once. Chat models after the first are fetched now and loaded on demand."""
        on_demand = self.pool.of("chat")[1:]
        for model in self.pool.models:
            model.start(load=model not in on_demand)

    def wait(self, timeout: float | None = None) -> None:
        """Return when every model is ready, or raise Unavailable with the reason why one is not."""
        for model in self.pool.models:
            model.wait(timeout)

    def close(self) -> None:
        self.pool.close()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
