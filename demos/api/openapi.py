"""/openapi.json, from the declarations that the guard reads."""

from collections.abc import Sequence

from pydantic.json_schema import models_json_schema
from starlette.routing import compile_path

from demos.web import Json
from demos.web.access import ANYONE
from demos.web.errors import HttpError
from demos.web.routes import Route, SizeLimit

SCHEMAS = "#/components/schemas/"
KEY_SCHEMES = {
    "bearer": {"type": "http", "scheme": "bearer"},
    "x-api-key": {"type": "apiKey", "in": "header", "name": "x-api-key"},
}
BODY_LIMITS = {SizeLimit.BODY: "body_mb", SizeLimit.UPLOAD: "upload_mb"}


def describe(routes: Sequence[Route]) -> Json:
    bodies = dict.fromkeys(route.body for route in routes if route.body)
    references, schemas = models_json_schema(
        [(body, "validation") for body in bodies], ref_template=SCHEMAS + "{model}"
    )
    paths: Json = {}
    for route in routes:
        _, path, parameters = compile_path(route.path)
        operation = _operation(route, references[route.body, "validation"] if route.body else {})
        operation["parameters"] = [
            {"name": name, "in": "path", "required": True, "schema": {"type": "string"}} for name in parameters
        ]
        paths.setdefault(path, {})["post" if route.method == "POST" else "get"] = operation
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "Quartet",
            "version": "1",
            "description": "The page's own endpoints are described at /gradio_api/openapi.json.",
        },
        "paths": paths,
        "components": {"schemas": schemas["$defs"], "securitySchemes": KEY_SCHEMES},
    }


def _operation(route: Route, body_schema: Json) -> Json:
    success = {"101": "A WebSocket is opened."} if route.method == "WEBSOCKET" else {"200": "The answer."}
    responses: Json = {status: {"description": text} for status, text in success.items()}
    example = route.errors(HttpError(400, "The cause, in words."))
    responses["default"] = {"description": "An error.", "content": {"application/json": {"example": example}}}
    operation = {
        "summary": route.summary,
        "security": [] if route.credential is ANYONE else [{scheme: []} for scheme in KEY_SCHEMES],
        "responses": responses,
    }
    if route.size in BODY_LIMITS:
        media_type = "multipart/form-data" if route.size is SizeLimit.UPLOAD else "application/json"
        operation["requestBody"] = {
            "description": f"Its size is held to the limit {BODY_LIMITS[route.size]}.",
            "required": True,
            "content": {media_type: {"schema": body_schema}},
        }
    return operation
