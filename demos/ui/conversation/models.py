"""The actions that tell the page about the models, and load another."""

import asyncio
from typing import Any

from demos.ui.conversation.calls import Call, Frames, progress_frame
from demos.ui.conversation.controls import shown_controls
from demos.ui.conversation.tab import ConversationTab
from demos.ui.status import POLL_SECONDS
from demos.ui.widgets import model_choices
from demos.web.access import is_owner
from engines import BadInput, Progress, Quartet
from engines.internal import Capability, Model


def chat_model(quartet: Quartet, name: object) -> Model:
    """The default stands in for a model that a saved conversation names and this server lacks. The page says so."""
    named = [model for model in quartet.pool.of("chat") if model.name == name]
    return named[0] if named else quartet.chat.model()


def known_models(quartet: Quartet, tab: ConversationTab) -> dict[str, Any]:
    def described(models: list[Model]) -> list[dict[str, Any]]:
        labels = [label for label, _ in model_choices(models)]
        return [{"label": label} | _described(quartet, tab, model) for label, model in zip(labels, models, strict=True)]

    vision = described(quartet.pool.of("vision"))
    return {"chat": described(quartet.pool.of("chat")), "vision": vision[0] if vision else None}


async def report(call: Call) -> Frames:
    """Start the model that the tab is about, and say how all of them stand."""
    quartet = call.quartet
    model = quartet.vision.model() if call.tab.name == "vision" else chat_model(quartet, call.arguments.get("model"))
    if model.status.state != "failed" or call.arguments.get("retry"):
        model.start()
    yield {"known": known_models(quartet, call.tab) | {"canLoad": _is_owner(call)}}


async def load(call: Call) -> Frames:
    if not _is_owner(call):
        raise BadInput("Only the owner can load models, on a local start that is not shared.")
    pool = call.quartet.pool
    name = str(call.arguments.get("name"))
    adding = asyncio.ensure_future(asyncio.to_thread(pool.add_from_hub, name))
    while not adding.done():
        statuses = [model.status for model in pool.of("chat") if model.spec.name == name]
        if statuses and statuses[0].state == "loading":
            yield progress_frame(Progress(statuses[0].detail, statuses[0].fraction))
        await asyncio.wait([adding], timeout=POLL_SECONDS)
    yield {"loaded": adding.result().name, "known": known_models(call.quartet, call.tab)}


def _is_owner(call: Call) -> bool:
    return is_owner(call.quartet.settings, call.request.request)


def _described(quartet: Quartet, tab: ConversationTab, model: Model) -> dict[str, Any]:
    status = model.status
    described = {"name": model.name, "state": status.state, "detail": status.detail, "fraction": status.fraction}
    if not (info := model.info):
        return described
    return described | {
        "card": info.card,
        "base_model": info.base_model,
        "sees": Capability.IMAGES in info.capabilities,
        "reasons": Capability.REASONING in info.capabilities,
        "controls": shown_controls(info, tab.sampling, quartet.settings.limits),
    }
