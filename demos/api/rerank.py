"""/v1/rerank, as llama-server, vLLM, Cohere and Jina have it."""

from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from demos.api.bodies import Body
from demos.api.model_names import own_name
from demos.api.streaming import new_id
from demos.web import Json
from demos.web.async_stream import gather
from demos.web.visitors import visitor_of
from engines import BadInput, Quartet, Relevance, Unavailable


class RerankBody(Body):
    query: str
    documents: list[str | Json]
    top_n: int | None = None
    return_documents: bool | None = None


async def rerank(quartet: Quartet, request: Request, body: RerankBody) -> Response:
    """Order texts by how well they answer a query."""
    body.extras(set())
    if body.top_n is not None and body.top_n < 0:
        raise BadInput("top_n must not be negative.")
    texts = list(map(_text_of, body.documents))
    model = own_name(quartet, body.model, "reranker")
    stream = quartet.chat.rerank(body.query, texts, model=model, visitor=visitor_of(request))
    scores = [event for event in await gather(stream) if isinstance(event, Relevance)]
    if len(scores) < len(texts):
        raise Unavailable("The request was cut off.")

    results = []
    for index in sorted(range(len(texts)), key=lambda index: -scores[index].logit)[: body.top_n or None]:
        result: Json = {"index": index, "relevance_score": scores[index].score, "truncated": scores[index].truncated}
        if body.return_documents is not False:
            result["document"] = {"text": texts[index]}
        results.append(result)
    tokens = sum(score.tokens for score in scores)
    head = {"id": new_id("rerank-"), "object": "list", "model": stream.model}
    return JSONResponse(head | {"results": results, "usage": {"prompt_tokens": tokens, "total_tokens": tokens}})


def _text_of(document: str | Json) -> str:
    match document:
        case str(text) | {"text": str(text)}:
            return text
    raise BadInput("Each of documents must be a text, or an object with a text.")
