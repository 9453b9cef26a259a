"""The HTTP routes, served on the page's own port. docs/api.md is their reference."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeVar

from starlette.requests import Request
from starlette.responses import Response

from demos.api import audio, completions, embeddings, info, lab, metrics, responses
from demos.api.bodies import Body, read_body
from demos.web.access import ANYONE, KEY, Credential
from demos.web.errors import openai_error
from demos.web.routes import Route, SizeLimit, as_app
from demos.web.work import while_connected
from engines import Quartet

B = TypeVar("B", bound=Body)
Handler = Callable[[Quartet, Request], Awaitable[Response]]
JsonHandler = Callable[[Quartet, Request, B], Awaitable[Response]]


def api_routes(quartet: Quartet) -> list[Route]:
    def get(path: str, handler: Handler, credential: Credential = KEY) -> Route:
        return Route("GET", path, credential, SizeLimit.NO_BODY, openai_error, as_app(partial(handler, quartet)))

    def post(path: str, handler: Handler, size: SizeLimit) -> Route:
        return Route("POST", path, KEY, size, openai_error, as_app(partial(handler, quartet)), padded=True)

    def post_json(path: str, kind: type[B], handler: JsonHandler[B]) -> Route:
        return post(path, partial(_with_body, kind, handler), SizeLimit.BODY)

    return [
        get("/health", info.health, ANYONE),
        get("/metrics", metrics.metrics),
        get("/v1/models", info.list_models),
        get("/v1/models/{name:path}", info.get_model),
        post_json("/v1/chat/completions", completions.ChatBody, completions.chat),
        post_json("/v1/completions", completions.CompletionBody, completions.complete),
        post_json("/v1/responses", responses.ResponseBody, responses.create),
        post_json("/v1/embeddings", embeddings.EmbeddingBody, embeddings.pooled),
        post_json("/v1/input_embeddings", embeddings.InputBody, embeddings.table_rows),
        post("/v1/audio/transcriptions", audio.transcribe, SizeLimit.UPLOAD),
        post("/v1/audio/translations", audio.translate, SizeLimit.UPLOAD),
        post_json("/v1/hidden_states", lab.StatesBody, lab.hidden_states),
        post_json("/v1/steering_vectors", lab.SteeringBody, lab.steering_vectors),
        post_json("/v1/lens", lab.LensBody, lab.lens),
        post_json("/v1/attention", lab.AttentionBody, lab.attention),
        post_json("/v1/patching", lab.PatchingBody, lab.patching),
    ]


async def _with_body(kind: type[B], handler: JsonHandler[B], quartet: Quartet, request: Request) -> Response:
    """The handler is given the checked body, and is cancelled if the client leaves."""
    body = await read_body(request, kind, quartet.settings.limits)
    return await while_connected(request, handler(quartet, request, body))
