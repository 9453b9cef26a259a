"""/v1/embeddings and /v1/input_embeddings."""

from base64 import b64encode
from typing import Any, Literal

from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from demos.api.bodies import Body, inputs_of
from demos.api.model_names import own_name
from demos.api.streaming import array_response
from demos.web.async_stream import gather, result_of
from demos.web.visitors import visitor_of
from engines import BadInput, Embedding, InputRows, Quartet, Unavailable


class InputBody(Body):
    input: str | list[Any]
    encoding_format: Literal["float", "base64"] | None = None


class EmbeddingBody(InputBody):
    dimensions: int | None = None
    input_type: Literal["query", "document", "passage"] | None = None
    truncate: bool | None = None  # cut an overlong text, or if false refuse it; unset, it is embedded in windows
    truncate_prompt_tokens: Literal[-1] | None = None  # vLLM's way to ask for the cut


async def pooled(quartet: Quartet, request: Request, body: EmbeddingBody) -> Response:
    """A vector for each text."""
    body.extras(set())
    inputs = inputs_of(body.input, "input")
    purpose = "document" if body.input_type == "passage" else body.input_type
    model = own_name(quartet, body.model, "embedding")
    truncate = True if body.truncate_prompt_tokens else body.truncate
    stream = quartet.chat.embed(inputs, model=model, visitor=visitor_of(request), purpose=purpose, truncate=truncate)
    embeddings = [event for event in await gather(stream) if isinstance(event, Embedding)]
    if len(embeddings) < len(inputs):
        raise Unavailable("The request was cut off.")
    data = [
        {"object": "embedding", "index": index, "embedding": _encoded(embedding, body)}
        for index, embedding in enumerate(embeddings)
    ]
    tokens = sum(embedding.tokens for embedding in embeddings)
    usage = {"prompt_tokens": tokens, "total_tokens": tokens}
    return JSONResponse({"object": "list", "data": data, "model": stream.model, "usage": usage})


async def table_rows(quartet: Quartet, request: Request, body: InputBody) -> Response:
    """The token table's rows for a text."""
    body.extras(set())
    inputs = inputs_of(body.input, "input")
    if len(inputs) > 1:
        raise BadInput("input must be one text, or one list of token ids.")
    stream = quartet.inject.look_up(inputs[0], model=body.model, visitor=visitor_of(request))
    found = await result_of(stream, InputRows)
    return array_response({"tokens": found.tokens}, found.rows)


def _encoded(embedding: Embedding, body: EmbeddingBody) -> object:
    vector = embedding.vector.astype("<f4")
    if body.dimensions not in (None, len(vector)):
        raise BadInput(f"dimensions can only be this model's own width, {len(vector):,}.")
    return b64encode(vector.tobytes()).decode() if body.encoding_format == "base64" else vector.tolist()
