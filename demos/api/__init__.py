"""The HTTP routes, served on the page's own port. docs/api.md is their reference."""

from starlette.routing import Route

from demos.api import audio, completions, embeddings, info, lab, metrics, responses
from demos.api.http import Handler, fallback, route
from engines import Quartet

HANDLERS: list[tuple[str, str, Handler]] = [
    ("/health", "GET", info.health),
    ("/metrics", "GET", metrics.metrics),
    ("/v1/models", "GET", info.list_models),
    ("/v1/models/{name:path}", "GET", info.get_model),
    ("/v1/chat/completions", "POST", completions.chat),
    ("/v1/completions", "POST", completions.complete),
    ("/v1/responses", "POST", responses.create),
    ("/v1/embeddings", "POST", embeddings.pooled),
    ("/v1/input_embeddings", "POST", embeddings.table_rows),
    ("/v1/audio/transcriptions", "POST", audio.transcribe),
    ("/v1/audio/translations", "POST", audio.translate),
    *lab.ROUTES,
]


def routes(quartet: Quartet) -> list[Route]:
    known = [route(path, method, handler, quartet) for path, method, handler in HANDLERS]
    return [*known, fallback(known)]
