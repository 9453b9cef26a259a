"""The actions that tell the page about a conversation's model, and load another."""

import asyncio
from collections.abc import AsyncIterator, Sequence

from pydantic import BaseModel
from starlette.requests import Request

from demos.conversations.saved import Many
from demos.ui.conversation.controls import Control, shown_controls
from demos.ui.conversation.tab import ConversationTab
from demos.ui.status import POLL_SECONDS
from demos.ui.widgets import label_of, model_choices
from demos.web.access import is_owner
from engines import BadInput, Progress, Quartet
from engines.internal import Model, Routing

BASE_WELCOME = "This is a base model: it continues a text, and does not answer questions. Start one below."
BASE_PLACEHOLDER = "Type a text for the model to continue"


class Authorship(BaseModel):
    """Which model wrote an answer, and whether it looked at pictures for it."""

    model: str
    looked: str = ""


class ModelView(BaseModel):
    """All that a tab shows of the model that it is about: the conversation's own, or the vision model."""

    name: str
    choices: list[tuple[str, str]]  # of the picker: labels and names
    loading: Progress | None
    failure: str
    notices: list[str]
    welcome: str
    placeholder: str
    caution: str
    card: list[tuple[str, str]]
    controls: list[Control]
    completes: bool  # it is a base model, which continues text
    can_read: bool  # some model answers from a document's text
    can_look: bool  # some model sees pictures
    can_load: bool = False  # this visitor may load another


def served_name(quartet: Quartet, tab: ConversationTab, name: str) -> str | None:
    """The default stands in for a model that a saved conversation names and this server lacks. The page says so."""
    if any(model.name == name for model in quartet.pool.of("chat")):
        return name
    return "chat" if tab.name == "chat" else None


def tab_route(quartet: Quartet, tab: ConversationTab, name: str, *, look: bool = False) -> Routing:
    return quartet.chat.route(served_name(quartet, tab, name), look=look or None)


def model_view(quartet: Quartet, tab: ConversationTab, name: str = "", answers: Sequence[Authorship] = ()) -> ModelView:
    """`name` is the conversation's choice, if any. `answers` are those of its branch on view."""
    reader = tab_route(quartet, tab, name).model
    viewer = tab_route(quartet, tab, name, look=True)
    model = _tab_model(quartet, tab, name)
    status = model.status
    info = model.info
    completes = bool(info and info.base_model)
    can_read = reader.spec.role == "chat" and not (reader.info and reader.info.base_model)
    last_reader = next((answer.model for answer in reversed(answers) if not answer.looked), "")
    has_looked = tab.name == "vision" or any(answer.looked for answer in answers)
    notices = [
        _change_of_model(quartet, name, last_reader, reader),
        status.detail if status.state in ("ready", "standby") else "",
    ]
    return ModelView(
        name=model.name,
        choices=model_choices(quartet.pool.of("chat")) if tab.name == "chat" else [],
        loading=Progress(f"{model.name}: {status.detail}", status.fraction) if status.state == "loading" else None,
        failure=f"{model.name} is not available. {status.detail}" if status.state == "failed" else "",
        notices=list(filter(None, notices)),
        welcome=BASE_WELCOME if completes else tab.welcome,
        placeholder=BASE_PLACEHOLDER if completes else tab.placeholder,
        caution=_caution(quartet, viewer.model if has_looked else model, reader if can_read else model),
        card=list(info.card) if info else [],
        controls=shown_controls(info, tab.sampling_for(model), quartet.settings.limits, with_pictures=viewer.looks),
        completes=completes,
        can_read=can_read,
        can_look=viewer.looks,
    )


def report(
    quartet: Quartet, tab: ConversationTab, name: str, answers: Many[Authorship], retry: bool, request: Request
) -> ModelView:
    """Start the model that the tab is about, and say how it stands."""
    model = _tab_model(quartet, tab, name)
    if retry:
        model.start()
    else:
        model.start_if_due()
    view = model_view(quartet, tab, name, answers)
    view.can_load = tab.name == "chat" and is_owner(quartet.settings, request)
    return view


async def load(quartet: Quartet, name: str, request: Request) -> AsyncIterator[Progress | str]:
    """Load a model from the Hub. The last frame is its name."""
    if not is_owner(quartet.settings, request):
        raise BadInput("Only the owner can load models, on a local start that is not shared.")
    adding = asyncio.ensure_future(asyncio.to_thread(quartet.pool.add_from_hub, name))
    while not adding.done():
        statuses = [model.status for model in quartet.pool.of("chat") if model.spec.name == name]
        if statuses and statuses[0].state == "loading":
            yield Progress(statuses[0].detail, statuses[0].fraction)
        await asyncio.wait([adding], timeout=POLL_SECONDS)
    yield adding.result().name


def _tab_model(quartet: Quartet, tab: ConversationTab, name: str) -> Model:
    return tab_route(quartet, tab, name, look=tab.name == "vision").model


def _change_of_model(quartet: Quartet, name: str, last_reader: str, reader: Model) -> str:
    if name and name != reader.name:
        return f"This conversation used {name}, which this server does not have. {reader.name} answers instead."
    if not name and last_reader and last_reader != label_of(quartet, reader):
        return f"This conversation was answered by {last_reader}. From here on, {reader.name} answers."
    return ""


def _caution(quartet: Quartet, viewer: Model, reader: Model) -> str:
    label = label_of(quartet, reader)
    if viewer is reader:
        return f"Answers are written by {label}, an AI model. It can be wrong, so check what matters."
    roles = f"{label_of(quartet, viewer)} looks at pictures, and {label} reads text."
    return f"{roles} Both are AI models, and can be wrong."
