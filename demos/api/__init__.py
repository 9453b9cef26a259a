"""The HTTP routes, served on the page's own port. docs/api.md is their reference."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import TypeVar

from pydantic import BaseModel
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from demos.api import (
    anthropic,
    audio,
    completions,
    embeddings,
    info,
    lab,
    metrics,
    openapi,
    realtime,
    rerank,
    responses,
    tokens,
    voice,
)
from demos.api.bodies import Body, read_body
from demos.web.access import ANYONE, KEY, Credential
from demos.web.errors import ErrorShape, anthropic_error, openai_error
from demos.web.routes import Route, SizeLimit, as_app
from demos.web.work import while_connected
from engines import Quartet

B = TypeVar("B", bound=Body)
Handler = Callable[[Quartet, Request], Awaitable[Response]]
JsonHandler = Callable[[Quartet, Request, B], Awaitable[Response]]


def api_routes(quartet: Quartet) -> list[Route]:
    """The first line of a handler's docstring is its route's summary."""

    def get(path: str, handler: Handler, credential: Credential = KEY) -> Route:
        app = as_app(partial(handler, quartet))
        return Route("GET", path, credential, SizeLimit.NO_BODY, openai_error, app, summary=_summary(handler))

    def post_json(path: str, kind: type[B], handler: JsonHandler[B], errors: ErrorShape = openai_error) -> Route:
        app = as_app(partial(_with_body, kind, handler, quartet))
        return Route("POST", path, KEY, SizeLimit.BODY, errors, app, padded=True, summary=_summary(handler), body=kind)

    def post_form(path: str, kind: type[BaseModel], handler: Handler) -> Route:
        app = as_app(partial(handler, quartet))
        summary = _summary(handler)
        return Route("POST", path, KEY, SizeLimit.UPLOAD, openai_error, app, padded=True, summary=summary, body=kind)

    def socket(path: str, handler: Callable[..., Awaitable[None]], errors: ErrorShape) -> Route:
        app = partial(handler, quartet)
        return Route("WEBSOCKET", path, KEY, SizeLimit.NO_BODY, errors, app, summary=_summary(handler))

    async def description(quartet: Quartet, request: Request) -> Response:
        """This description of the routes."""
        return JSONResponse(openapi.describe(routes))

    routes = [
        get("/openapi.json", description),
        get("/health", info.health, ANYONE),
        get("/metrics", metrics.metrics),
        get("/v1/models", info.list_models),
        get("/v1/models/{name:path}", info.get_model),
        post_json("/v1/chat/completions", completions.ChatBody, completions.chat),
        post_json("/v1/completions", completions.CompletionBody, completions.complete),
        post_json("/v1/responses", responses.ResponseBody, responses.create),
        post_json("/v1/messages", anthropic.MessagesBody, anthropic.create, anthropic_error),
        post_json("/v1/messages/count_tokens", anthropic.MessagesBody, anthropic.count_tokens, anthropic_error),
        post_json("/tokenize", tokens.TokenizeBody, tokens.tokenize),
        post_json("/detokenize", tokens.DetokenizeBody, tokens.detokenize),
        get("/tokenizer_info", tokens.tokenizer_info),
        post_json("/v1/embeddings", embeddings.EmbeddingBody, embeddings.pooled),
        post_json("/v1/input_embeddings", embeddings.InputBody, embeddings.table_rows),
        *(post_json(f"{version}/rerank", rerank.RerankBody, rerank.rerank) for version in ("/v1", "/v2", "")),
        post_form("/v1/audio/transcriptions", audio.AudioForm, audio.transcribe),
        post_form("/v1/audio/translations", audio.AudioForm, audio.translate),
        socket("/v1/realtime", realtime.serve, realtime.realtime_error),
        # Padding would spoil a file of sound.
        replace(post_json("/v1/audio/speech", voice.SpeechBody, voice.speak), padded=False),
        get("/v1/audio/voices", voice.list_voices),
        post_json("/v1/hidden_states", lab.StatesBody, lab.hidden_states),
        post_json("/v1/steering_vectors", lab.SteeringBody, lab.steering_vectors),
        post_json("/v1/lens", lab.LensBody, lab.lens),
        post_json("/v1/attention", lab.AttentionBody, lab.attention),
        post_json("/v1/patching", lab.PatchingBody, lab.patching),
    ]
    return routes


def _summary(handler: object) -> str:
    return (handler.__doc__ or "").partition("\n")[0]


async def _with_body(kind: type[B], handler: JsonHandler[B], quartet: Quartet, request: Request) -> Response:
    """The handler is given the checked body, and is cancelled if the client leaves."""
    body = await read_body(request, kind, quartet.settings.limits)
    return await while_connected(request, handler(quartet, request, body))
