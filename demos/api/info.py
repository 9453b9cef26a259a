"""Routes that describe the server."""

from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from demos.api.model_names import HOSTED_NAMES, own_name
from demos.web import Json
from engines import Quartet
from engines.internal import Model, Role

NAMED_ROLES: tuple[Role, ...] = (
    "chat",
    "vision",
    "speech",
    "embedding",
    "reranker",
)  # those that a request's `model` can name


async def health(quartet: Quartet, request: Request) -> Response:
    """Whether the server is ready, and the state of each model."""
    pool = quartet.pool
    ready = pool.check_health()
    models = [{"id": model.name, "role": model.spec.role, **_state(model)} for model in pool.models]
    return JSONResponse({"ready": ready, "models": models, "documents": _state(pool.reader)}, 200 if ready else 503)


async def list_models(quartet: Quartet, request: Request) -> Response:
    """The models that a request can name."""
    models = quartet.pool.of(*NAMED_ROLES)
    aliases = {model.spec.role: quartet.pool.find(None, model.spec.role) for model in models}
    entries = [_entry(role, model) for role, model in aliases.items()]
    entries += [_entry(model.name, model) for model in models]
    return JSONResponse({"object": "list", "data": entries, "has_more": False})


async def get_model(quartet: Quartet, request: Request) -> Response:
    """One model."""
    name = request.path_params["name"]
    # A name such as gpt-4o-transcribe also fits chat's pattern, which comes first.
    own = next((role for role in reversed(HOSTED_NAMES) if own_name(quartet, name, role) != name), name)
    return JSONResponse(_entry(name, quartet.pool.find(own, *NAMED_ROLES)))


def _state(model: Model) -> Json:
    return {**vars(model.status), "failing": model.is_failing}


def _entry(name: str, model: Model) -> Json:
    """With the fields of OpenAI's clients, and of Anthropic's."""
    entry: Json = {"id": name, "object": "model", "created": 0, "owned_by": "quartet", "root": model.name}
    entry |= {"type": "model", "display_name": model.name, "created_at": "1970-01-01T00:00:00Z", "lifecycle": "active"}
    if model.info:
        entry["max_input_tokens"] = model.info.context
        entry |= {"max_model_len": model.info.context, "features": sorted(model.info.capabilities)}
    return entry
