"""/v1/embeddings and /v1/input_embeddings."""

from base64 import b64encode
from typing import Any, Literal

from engines.internal import Capability, Embedding, InputRows
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from demos.api.arrays import array_response
from demos.api.bodies import Body, inputs_of, read_body
from demos.web.async_stream import gather, result_of
from demos.web.connection import while_connected
from demos.web.visitors import visitor_of
from engines import BadInput, Quartet, Tokens, Unavailable

# Ids of another tokenizer are in range as often as not, and would give a vector that means nothing.
TEXT_ONLY = (
    "An embedding model takes text, not token ids. "
    "LangChain's OpenAIEmbeddings sends OpenAI's ids unless it is given check_embedding_ctx_length=False."
)


class InputBody(Body):
    input: str | list[Any]
    encoding_format: Literal["float", "base64"] | None = None


class EmbeddingBody(InputBody):
    dimensions: int | None = None
    input_type: Literal["query", "document", "passage"] | None = None


async def pooled(quartet: Quartet, request: Request) -> Response:
    body = await read_body(quartet, request, EmbeddingBody)
    body.extras(set())
    inputs = inputs_of(body.input, "input")
    model = quartet.pool.route(body.model, {Capability.EMBEDDINGS}, "embedding")
    if model.spec.role == "embedding" and any(isinstance(each, Tokens) and each.ids for each in inputs):
        raise BadInput(TEXT_ONLY)
    purpose = "document" if body.input_type == "passage" else body.input_type
    stream = quartet.chat.embed(inputs, model=body.model, visitor=visitor_of(request), purpose=purpose)

    async def respond() -> Response:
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

    return await while_connected(request, respond())


async def table_rows(quartet: Quartet, request: Request) -> Response:
    body = await read_body(quartet, request, InputBody)
    body.extras(set())
    inputs = inputs_of(body.input, "input")
    if len(inputs) > 1:
        raise BadInput("input must be one text, or one list of token ids.")
    stream = quartet.inject.look_up(inputs[0], model=body.model, visitor=visitor_of(request))
    found = await while_connected(request, result_of(stream, InputRows))
    return array_response({"tokens": found.tokens}, found.rows)


def _encoded(embedding: Embedding, body: EmbeddingBody) -> object:
    vector = embedding.vector.astype("<f4")
    if body.dimensions not in (None, len(vector)):
        raise BadInput(f"dimensions can only be this model's own width, {len(vector):,}.")
    return b64encode(vector.tobytes()).decode() if body.encoding_format == "base64" else vector.tolist()
