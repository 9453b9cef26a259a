"""The routes that look inside a model. docs/lab.md is their reference."""

from typing import Any, TypeVar

from engines.internal import LabPrompt, Position
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from demos.api.arrays import array_response
from demos.api.bodies import Body, read_body
from demos.api.http import Handler, Json
from demos.api.messages import MessageReader
from demos.web.async_stream import result_of
from demos.web.connection import while_connected
from demos.web.visitors import visitor_of
from engines import Attention, HiddenStates, Lens, Patching, Quartet, Steering

B = TypeVar("B", bound=Body)

Input = str | list[Any]  # a text, content parts, or messages


class StatesBody(Body):
    input: Input
    layers: list[int] | None = None


class SteeringBody(Body):
    positive: list[str]
    negative: list[str]
    layer: int


class LensBody(Body):
    input: Input
    pin: list[str | int] | None = None


class AttentionBody(Body):
    input: Input
    position: int = -1


class PatchingBody(Body):
    source: Input
    target: Input


async def hidden_states(quartet: Quartet, request: Request) -> Response:
    body, target = await _read(quartet, request, StatesBody)
    stream = quartet.inject.hidden_states(await _prompt(quartet, request, body.input, **target), body.layers, **target)
    found = await while_connected(request, result_of(stream, HiddenStates))
    return array_response({"model": stream.model, **_tokens(found.positions), "layers": found.layers}, found.states)


async def steering_vectors(quartet: Quartet, request: Request) -> Response:
    body, target = await _read(quartet, request, SteeringBody)
    stream = quartet.inject.steering_vector(body.positive, body.negative, body.layer, **target)
    found = await while_connected(request, result_of(stream, Steering))
    return array_response({"model": stream.model, "layer": found.layer}, found.vector)


async def lens(quartet: Quartet, request: Request) -> Response:
    body, target = await _read(quartet, request, LensBody)
    stream = quartet.inject.lens(await _prompt(quartet, request, body.input, **target), body.pin or (), **target)
    found = await while_connected(request, result_of(stream, Lens))

    def respond() -> Response:
        fields = {
            "predicted": found.tokens.tolist(),
            "probabilities": found.probabilities.tolist(),
            "pinned": found.pinned,
            "pinned_probabilities": found.pinned_probabilities.tolist(),
            "vocabulary": found.texts,
        }
        return JSONResponse({"model": stream.model, **_tokens(found.positions), **fields})

    return await run_in_threadpool(respond)


async def attention(quartet: Quartet, request: Request) -> Response:
    body, target = await _read(quartet, request, AttentionBody)
    stream = quartet.inject.attention(await _prompt(quartet, request, body.input, **target), body.position, **target)
    found = await while_connected(request, result_of(stream, Attention))
    chosen = {"position": found.query, "layers": found.layers}
    return array_response({"model": stream.model, **_tokens(found.positions), **chosen}, found.weights)


async def patching(quartet: Quartet, request: Request) -> Response:
    body, target = await _read(quartet, request, PatchingBody)
    prompts = [await _prompt(quartet, request, given, **target) for given in (body.source, body.target)]
    stream = quartet.inject.patch(prompts[0], prompts[1], **target)
    found = await while_connected(request, result_of(stream, Patching))
    answers = {"source_answer": found.source_answer, "target_answer": found.target_answer}
    return array_response({"model": stream.model, **_tokens(found.target), **answers}, found.effects)


ROUTES: list[tuple[str, str, Handler]] = [
    ("/v1/hidden_states", "POST", hidden_states),
    ("/v1/steering_vectors", "POST", steering_vectors),
    ("/v1/lens", "POST", lens),
    ("/v1/attention", "POST", attention),
    ("/v1/patching", "POST", patching),
]


async def _read(quartet: Quartet, request: Request, kind: type[B]) -> tuple[B, dict[str, Any]]:
    """The body, and the keywords that say whose job it is and for which model."""
    body = await read_body(quartet, request, kind)
    body.extras(set())
    return body, {"model": body.model, "visitor": visitor_of(request)}


async def _prompt(quartet: Quartet, request: Request, given: Input, model: str | None, visitor: str) -> LabPrompt:
    reader = MessageReader(quartet, model, visitor)
    if isinstance(given, list) and given and all(isinstance(entry, dict) and "role" in entry for entry in given):
        return await while_connected(request, reader.read(given))
    [message] = await while_connected(request, reader.read([{"role": "user", "content": given}]))
    return message.parts


def _tokens(positions: tuple[Position, ...]) -> Json:
    """A row has neither an id nor a text."""
    return {"tokens": [each.token for each in positions], "texts": [each.text for each in positions]}
