"""/v1/embeddings and /v1/input_embeddings."""

from base64 import b64encode

from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from demos.api.bodies import EmbeddingBody, inputs_of, read_body
from demos.api.http import while_connected
from demos.web.async_stream import gather
from demos.web.visitors import visitor_of
from engines import BadInput, Embedding, InputRows, Quartet, save_rows


async def pooled(quartet: Quartet, request: Request) -> Response:
    body = await read_body(quartet, request, EmbeddingBody)
    body.extras(set())
    stream = quartet.chat.embed(inputs_of(body.input, "input"), model=body.model, visitor=visitor_of(request))

    def encoded(embedding: Embedding) -> object:
        vector = embedding.vector.astype("<f4")
        return b64encode(vector.tobytes()).decode() if body.encoding_format == "base64" else vector.tolist()

    async def respond() -> Response:
        results = [event for event in await gather(stream) if isinstance(event, Embedding)]
        data = [{"object": "embedding", "index": n, "embedding": encoded(each)} for n, each in enumerate(results)]
        usage = dict.fromkeys(("prompt_tokens", "total_tokens"), sum(each.tokens for each in results))
        name = quartet.chat.model(body.model).name
        return JSONResponse({"object": "list", "data": data, "model": name, "usage": usage})

    return await while_connected(request, respond())


async def table_rows(quartet: Quartet, request: Request) -> Response:
    body = await read_body(quartet, request, EmbeddingBody)
    body.extras(set())
    inputs = inputs_of(body.input, "input")
    if len(inputs) > 1:
        raise BadInput("input must be one text, or one list of token ids.")
    events = await gather(quartet.inject.look_up(inputs[0], model=body.model, visitor=visitor_of(request)))
    [found] = (event for event in events if isinstance(event, InputRows))
    return JSONResponse({"tokens": found.tokens, "data": b64encode(save_rows(found.rows)).decode()})
