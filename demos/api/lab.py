"""The routes that look inside a model. docs/lab.md is their reference."""

from typing import Any, Literal

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from demos.api.bodies import Body
from demos.api.messages import MessageReader
from demos.api.streaming import array_response
from demos.web import Json
from demos.web.async_stream import result_of
from demos.web.visitors import visitor_of
from engines import Attention, HiddenStates, Lens, Patching, Quartet, Steering
from engines.internal import LabPrompt, Position

Input = str | list[Any]  # a text, content parts, or messages


class LabBody(Body):
    ablate: list[str] | None = None


class StatesBody(LabBody):
    input: Input
    layers: list[int] | None = None


class SteeringBody(LabBody):
    positive: list[str]
    negative: list[str]
    layer: int


class LensBody(LabBody):
    input: Input
    pin: list[str | int] | None = None


class AttentionBody(LabBody):
    input: Input
    position: int = -1


class PatchingBody(LabBody):
    source: Input
    target: Input
    by: Literal["state", "head", "mlp"] = "state"
    answers: list[str | int] | None = None


async def hidden_states(quartet: Quartet, request: Request, body: StatesBody) -> Response:
    """The hidden states at each position of a prompt."""
    target = _target(request, body)
    stream = quartet.inject.hidden_states(await _prompt(quartet, body.input, target), body.layers, **target)
    found = await result_of(stream, HiddenStates)
    return array_response({"model": stream.model, **_tokens(found.positions), "layers": found.layers}, found.states)


async def steering_vectors(quartet: Quartet, request: Request, body: SteeringBody) -> Response:
    """A steering vector, from positive and negative examples."""
    target = _target(request, body)
    stream = quartet.inject.steering_vector(body.positive, body.negative, body.layer, **target)
    found = await result_of(stream, Steering)
    return array_response({"model": stream.model, "layer": found.layer}, found.vector)


async def lens(quartet: Quartet, request: Request, body: LensBody) -> Response:
    """The token that each layer would predict at each position."""
    target = _target(request, body)
    stream = quartet.inject.lens(await _prompt(quartet, body.input, target), body.pin or (), **target)
    found = await result_of(stream, Lens)

    def respond() -> Response:
        fields = {
            "predicted": found.tokens.tolist(),
            "probabilities": found.probabilities.tolist(),
            "pinned": found.pinned,
            "pinned_probabilities": found.pinned_probabilities.tolist(),
            "vocabulary": found.texts,
            "notices": found.notices,
        }
        return JSONResponse({"model": stream.model, **_tokens(found.positions), **fields})

    return await run_in_threadpool(respond)


async def attention(quartet: Quartet, request: Request, body: AttentionBody) -> Response:
    """The attention weights of one position."""
    target = _target(request, body)
    stream = quartet.inject.attention(await _prompt(quartet, body.input, target), body.position, **target)
    found = await result_of(stream, Attention)
    chosen = {"position": found.query, "layers": found.layers, "blocks": found.blocks}
    return array_response({"model": stream.model, **_tokens(found.positions), **chosen}, found.weights)


async def patching(quartet: Quartet, request: Request, body: PatchingBody) -> Response:
    """How far the states of one prompt move another prompt's answer."""
    target = _target(request, body)
    prompts = [await _prompt(quartet, given, target) for given in (body.source, body.target)]
    stream = quartet.inject.patch(prompts[0], prompts[1], by=body.by, answers=body.answers, **target)
    found = await result_of(stream, Patching)
    names = ("by", "source_answer", "target_answer", "source_difference", "target_difference")
    fields = {name: getattr(found, name) for name in names}
    return array_response({"model": stream.model, **_tokens(found.target), **fields}, found.effects)


def _target(request: Request, body: LabBody) -> dict[str, Any]:
    """The keywords that say whose job it is, for which model, and what is ablated."""
    body.extras(set())
    return {"model": body.model, "visitor": visitor_of(request), "ablate": body.ablate or ()}


async def _prompt(quartet: Quartet, given: Input, target: dict[str, Any]) -> LabPrompt:
    reader = MessageReader(quartet, target["model"], target["visitor"])
    if isinstance(given, list) and given and all(isinstance(entry, dict) and "role" in entry for entry in given):
        return await reader.read(given)
    [message] = await reader.read([{"role": "user", "content": given}])
    return message.parts


def _tokens(positions: tuple[Position, ...]) -> Json:
    """A row has neither an id nor a text."""
    return {"tokens": [each.token for each in positions], "texts": [each.text for each in positions]}
