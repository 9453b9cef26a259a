"""The action that has two models answer one question. Both share a call, since a browser has few connections."""

import asyncio
import secrets
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import aclosing

from demos.conversations.markdown import answer_html
from demos.feedback.seals import SealedAnswer
from demos.ui.conversation.answers import Frame, answer
from demos.ui.conversation.controls import shown_controls
from demos.ui.conversation.subject import Question
from demos.ui.conversation.tab import ConversationTab
from demos.ui.conversation.voting import voting_of
from demos.ui.runs import Run
from demos.ui.status import POLL_SECONDS
from demos.ui.widgets import label_of
from engines import BadInput, Progress, Quartet, QuartetError
from engines.internal import Model

STEP_CHARS = 16  # blind sides grow by whole steps, since the end of a token would show which side is the slower
HIDDEN_ERROR = "This model could not answer."
NOT_WITHHELD = {"content", "html", "verbatim", "progress", "state"}


async def compare(quartet: Quartet, tab: ConversationTab, question: Question, run: Run) -> AsyncIterator[Frame]:
    """Each frame has `sides`: what is new of each answer. It ends like `answer` if a model needs a picture's pixels."""
    is_blind = quartet.settings.blind
    models = _contenders(quartet, question)
    async for progress in _loading(models):
        yield {"sides": [{"progress": progress}] * 2}
    question = _with_one_sampling(quartet, tab, question, models[0])
    if is_blind:
        secrets.SystemRandom().shuffle(models)

    sides: list[Frame] = [{}, {}]
    shown_chars = 0
    async with aclosing(_together([_side(quartet, tab, question, model, run) for model in models])) as frames:
        async for side, frame in frames:
            if "pixels_needed" in frame:
                yield frame
                return
            sides[side] |= frame
            changes = [{}, frame] if side else [frame, {}]
            if all("state" in fields for fields in sides):
                yield {"sides": await asyncio.to_thread(_ending, quartet, question, models, sides, changes)}
            elif not is_blind:
                yield {"sides": changes}
            elif (chars := _common_length(sides)) > shown_chars:
                shown_chars = chars
                yield {"sides": await asyncio.to_thread(_texts, sides, chars)}


def _contenders(quartet: Quartet, question: Question) -> list[Model]:
    served = {model.name: model for model in quartet.pool.of("chat")}
    names = [question.settings.model, question.settings.rival]
    if missing := [name for name in names if name not in served]:
        raise BadInput(f"This server has no model {missing[0][:100]}. Choose two others, or turn off Side by side.")
    if names[0] == names[1]:
        raise BadInput("Choose two different models, or turn off Side by side.")
    return [served[name] for name in names]


async def _loading(models: Sequence[Model]) -> AsyncIterator[Progress]:
    """Both load before the sides are drawn, so that neither has a head start."""
    for model in models:
        model.start_if_due()
    for model in models:
        while model.status.state == "loading":
            yield Progress(model.status.detail, model.status.fraction)
            await asyncio.sleep(POLL_SECONDS)


def _with_one_sampling(quartet: Quartet, tab: ConversationTab, question: Question, first: Model) -> Question:
    """The page shows the first model's defaults, so they hold for both. Steering fits only one, and is left out."""
    controls = shown_controls(first.info, tab.sampling_for(first), quartet.settings.limits, with_pictures=False)
    defaults = {each.name: each.default for each in controls if each.kind == "slider" and each.default is not None}
    if question.attachments:
        defaults["temperature"] = 0  # as for any question about a document
    return _with_settings(question, sampling=defaults | question.settings.sampling, adaptation=None)


def _with_settings(question: Question, **changes: object) -> Question:
    return question.model_copy(update={"settings": question.settings.model_copy(update=changes)})


async def _side(
    quartet: Quartet, tab: ConversationTab, question: Question, model: Model, run: Run
) -> AsyncIterator[Frame]:
    """One model's frames. Its failure is a frame too, so that the other goes on."""
    label = label_of(quartet, model)
    try:
        async for frame in answer(quartet, tab, _with_settings(question, model=model.name), run):
            if frame.get("model", label) != label:
                raise BadInput("Only the vision model sees this picture. Turn off Side by side to ask about it.")
            yield frame
    except QuartetError as error:
        yield {"state": "failed", "error": str(error), "model": label}


async def _together(streams: Sequence[AsyncIterator[Frame]]) -> AsyncGenerator[tuple[int, Frame], None]:
    """The frames of all streams as they come, each with its stream's position."""
    waiting = {asyncio.ensure_future(anext(stream, None)): side for side, stream in enumerate(streams)}
    try:
        while waiting:
            done, _ = await asyncio.wait(waiting, return_when=asyncio.FIRST_COMPLETED)
            for task in done:
                side = waiting.pop(task)
                if (frame := task.result()) is not None:
                    waiting[asyncio.ensure_future(anext(streams[side], None))] = side
                    yield side, frame
    finally:
        for task in waiting:
            task.cancel()


def _common_length(sides: Sequence[Frame]) -> int:
    """The characters that every side which is still being written has reached."""
    reached = min(len(fields.get("content", "")) for fields in sides if "state" not in fields)
    return reached - reached % STEP_CHARS


def _texts(sides: Sequence[Frame], chars: int | None = None) -> list[Frame]:
    """Drawn in one way for both, since only a base model's answer might be verbatim."""
    texts = [fields.get("content", "")[:chars] for fields in sides]
    if all(fields.get("verbatim", True) for fields in sides):
        return [{"content": text, "verbatim": True} for text in texts]
    return [{"content": text, "html": answer_html(text)} for text in texts]


def _ending(
    quartet: Quartet, question: Question, models: Sequence[Model], sides: Sequence[Frame], changes: list[Frame]
) -> list[Frame]:
    """The last frame of each side, with their seal."""
    if all(fields["state"] == "failed" for fields in sides):
        raise QuartetError(" ".join(sorted({fields["error"] for fields in sides})))
    authors = [SealedAnswer(model=model.name, label=label_of(quartet, model)) for model in models]
    if quartet.settings.blind:
        # Whatever the sides have in common, such as a notice that a file was cut, tells nothing of either.
        common = {name: value for name, value in sides[0].items() if sides[1].get(name) == value}
        common = {name: common[name] for name in common.keys() - NOT_WITHHELD}
        changes = _texts(sides)
        for author, fields, change in zip(authors, sides, changes, strict=True):
            author.withheld = {name: fields[name] for name in fields.keys() - NOT_WITHHELD - common.keys()}
            change |= common | {"state": fields["state"], "error": HIDDEN_ERROR if "error" in fields else ""}
    elif not quartet.settings.feedback:
        return changes
    seal = voting_of(quartet).seal(question, authors, sides)
    return [change | {"seal": seal} for change in changes]
