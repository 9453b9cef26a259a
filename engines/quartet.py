"""The engines of one server, over the models that its settings name."""

import logging
from typing import Self

from engines.chat import Chat
from engines.lab.engine import Lab
from engines.models.names import display_name
from engines.speech import Speech
from engines.supervisor.pool import ModelPool
from engines.types.roles import ROLES
from engines.types.settings import Settings
from engines.vision import Vision
from engines.voice.engine import Voice

log = logging.getLogger("quartet")


class Quartet:
    """The engines, and the models behind them.

    Use it in a `with` block, or call `start` and `close`. Calls wait for a model that is still loading.
    """

    def __init__(self, settings: Settings | None = None) -> None:
        self.settings = settings = settings or Settings()
        self.pool = ModelPool(settings)
        for role in ROLES:
            for name in settings.names_of(role):
                self.pool.add(name, role)
        for name in sorted(settings.models.keys() - {model.spec.name for model in self.pool.models}):
            log.warning("There are settings for %s, but no configured model has that name.", display_name(name))
        self.chat = Chat(self.pool)
        self.documents = self.chat.documents
        self.vision = Vision(self.pool, self.chat)
        self.inject = Lab(self.pool)
        self.speech = Speech(self.pool)
        self.voice = Voice(self.pool)

    def start(self) -> None:
        """Begin loading, and return at once. A role's further models are fetched now and loaded on demand."""
        for model in self.pool.essential:
            model.start(load=model is self.pool.find(None, model.spec.role))

    def wait(self, timeout: float | None = None) -> None:
        """Return when every model that loads at start is ready, or raise Unavailable with the reason why one is not."""
        for model in self.pool.essential:
            model.wait(timeout)

    def close(self) -> None:
        self.pool.close()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
