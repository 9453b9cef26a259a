"""The same prompts through several models, each measured against the first."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from engines.chat import Chat
from engines.evaluation.measures import divergences, holds, loops
from engines.evaluation.prompts import Case
from engines.supervisor.model import Model
from engines.types.errors import BadInput, QuartetError
from engines.types.events import Predictions
from engines.types.reply import Reply
from engines.types.requests import Predict
from engines.types.sampling import Sampling


@dataclass(frozen=True)
class Answer:
    text: str = ""
    error: str = ""  # why there is none
    right: bool | None = None  # None if nothing is expected
    was_cut: bool = False
    loops: bool = False
    same_as_first: bool = False


@dataclass
class Scores:
    """How one model did."""

    name: str
    answers: list[Answer] = field(default_factory=list)  # one for each case
    kl_from_first: float | None = None  # nats for each token of the first model's answers
    tokens_per_second: float | None = None
    memory: int | None = None  # bytes of its worker; None on another machine
    notice: str = ""  # why it has no answers, or no divergence


class Evaluation:
    """Models are run one at a time and a prompt at a time, so that each one's speed and memory are its own."""

    def __init__(self, chat: Chat, cases: Sequence[Case], max_tokens: int) -> None:
        self.cases = cases
        self.scores: list[Scores] = []
        self._chat = chat
        self._sampling = Sampling(temperature=0, max_tokens=max_tokens)
        self._first_predictions: dict[int, Predictions] = {}  # by the case's index

    def add(self, model: Model, advance: Callable[[], object], *, compared: bool = True) -> Scores:
        """`advance` is called after each answer, and after each comparison. A model on its own needs none."""
        scores = Scores(model.name)
        try:
            info = model.describe()
            self._answer_all(model, scores, advance)
            scores.memory = (model.base or model).memory if info.uses_cores else None
            if compared:
                self._compare(model, scores, advance)
        except QuartetError as error:
            scores.notice = f"There is no KL. {error}" if scores.answers else str(error)
        finally:
            model.unload()
            if model.base:
                model.base.unload()
        self.scores.append(scores)
        return scores

    def _answer_all(self, model: Model, scores: Scores, advance: Callable[[], object]) -> None:
        tokens = 0
        seconds = 0.0
        for index, case in enumerate(self.cases):
            try:
                reply = self._chat.reply(case.messages, self._sampling, model=model.name)
            except QuartetError as error:
                scores.answers.append(Answer(error=str(error), right=False if case.expect else None))
            else:
                scores.answers.append(self._judged(reply, index))
                if reply.finished and reply.finished.tokens_per_second:
                    tokens += reply.finished.completion_tokens - 1  # the first comes with the prompt
                    seconds += (reply.finished.completion_tokens - 1) / reply.finished.tokens_per_second
            advance()
        scores.tokens_per_second = tokens / seconds if seconds else None

    def _judged(self, reply: Reply, index: int) -> Answer:
        expect = self.cases[index].expect
        was_cut = bool(reply.finished and reply.finished.reason == "length")
        firsts = self._first_answers(index)
        return Answer(
            reply.text,
            right=holds(reply.text, expect) if expect else None,
            was_cut=was_cut,
            loops=loops(reply.text, was_cut=was_cut),
            same_as_first=not self.scores or any(first.text.strip() == reply.text.strip() for first in firsts),
        )

    def _first_answers(self, index: int) -> list[Answer]:
        """The first model's answer to a case, if it gave one."""
        return [answer for first in self.scores[:1] for answer in first.answers[index : index + 1] if not answer.error]

    def _compare(self, model: Model, scores: Scores, advance: Callable[[], object]) -> None:
        """Each model reads the first one's answers, so that all are compared at the same places."""
        if self.scores and not self._first_predictions:
            raise BadInput("The first model has no predictions to compare with.")
        first = (self.scores or [scores])[0]
        nats: list[float] = []
        for index, (case, answer) in enumerate(zip(self.cases, first.answers, strict=True)):
            like = self._first_predictions.get(index)
            if (like or first is scores) and not answer.error and not scores.answers[index].error:
                request = Predict(case.messages, Sampling(), answer=answer.text, like=like)
                predictions = model.submit(request).result(Predictions)
                nats.extend(divergences(self._first_predictions.setdefault(index, predictions), predictions))
            advance()
        scores.kl_from_first = float(sum(nats) / len(nats)) if nats else None
