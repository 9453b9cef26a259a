"""The lab: rows of floats in a prompt, and experiments that show what they do."""

from engines.chat import check_parts
from engines.lab.experiment import ExperimentRun
from engines.lab.findings import Answers, Experiment, FilledSlot, NextTokens, SweepPoint
from engines.media.arrays import load_rows
from engines.supervisor.compose import compose
from engines.supervisor.model import Model
from engines.supervisor.pool import ModelPool
from engines.supervisor.stream import Stream
from engines.types.capabilities import Capability
from engines.types.errors import BadInput
from engines.types.events import InputRows, Progress
from engines.types.messages import Rows, Tokens
from engines.types.requests import InputEmbeddings


class Lab:
    """Looks up the rows that a model's tokens stand for, and puts any rows in a prompt."""

    def __init__(self, pool: ModelPool) -> None:
        self._pool = pool
        self._limits = pool.settings.limits

    def model(self, name: str | None = None) -> Model:
        """The model whose rows these are. It need not be the one that chats."""
        return self._pool.route(name, {Capability.PROMPT_EMBEDS})

    def look_up(
        self, text: str | Tokens, *, model: str | None = None, visitor: str = ""
    ) -> Stream[Progress | InputRows]:
        """The token table's rows for a text."""
        check_parts([text], self._limits)
        return self.model(model).submit(InputEmbeddings((text,)), visitor)

    def rows(self, text: str | Tokens, *, model: str | None = None) -> Rows:
        return self.look_up(text, model=model).result(InputRows).rows

    def load(self, data: bytes, *, model: str | None = None) -> Rows:
        """Rows for a model from the bytes of a .npy, .npz, safetensors, JSON or CSV file."""
        info = self.model(model).describe()
        if Capability.PROMPT_EMBEDS not in info.features:
            raise BadInput("This model does not support prompt_embeds.")
        return load_rows(data, info.width, limits=self._limits)

    def run(
        self, experiment: Experiment, *, model: str | None = None, visitor: str = ""
    ) -> Stream[FilledSlot | Answers | NextTokens]:
        """Fill the slots, then answer with and without them."""
        chosen = self.model(model)
        return compose(chosen, visitor, lambda jobs: ExperimentRun(experiment, jobs, self._limits).run())

    def sweep(self, experiment: Experiment, *, model: str | None = None, visitor: str = "") -> Stream[SweepPoint]:
        """Follow the competing answers as `w` goes from 0 to 1."""
        chosen = self.model(model)
        return compose(chosen, visitor, lambda jobs: ExperimentRun(experiment, jobs, self._limits).sweep())
