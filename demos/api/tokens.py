"""/tokenize, /detokenize and /tokenizer_info. They take llama-server's spellings and vLLM's, and answer in both."""

from pydantic import AliasChoices, Field
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from demos.api.bodies import Body
from demos.web import Json
from demos.web.async_stream import result_of
from demos.web.visitors import visitor_of
from demos.web.work import work_on
from engines import BadInput, Quartet, Tokenized, Tokens

PIECE_BYTES = 30  # of JSON for each token, roughly


class TokenizeBody(Body):
    content: str | None = None  # llama-server's
    prompt: str | None = None  # vLLM's, for which add_special is on by default
    add_special: bool | None = Field(None, validation_alias=AliasChoices("add_special", "add_special_tokens"))
    parse_special: bool = True
    with_pieces: bool | None = None
    return_token_strs: bool | None = None


class DetokenizeBody(Body):
    tokens: list[int] = Field(fail_fast=True)


async def tokenize(quartet: Quartet, request: Request, body: TokenizeBody) -> Response:
    """The token ids of a text."""
    body.extras(set())
    if (body.content is None) == (body.prompt is None):
        raise BadInput("Give the text as either content or prompt.")
    stream = quartet.chat.tokenize(
        body.content or body.prompt or "",
        model=body.model,
        visitor=visitor_of(request),
        add_bos=body.prompt is not None if body.add_special is None else body.add_special,
        special=body.parse_special,
    )
    found = await result_of(stream, Tokenized)

    def respond() -> Response:
        fields: Json = {"tokens": found.ids, "count": len(found.ids), "max_model_len": found.context}
        if body.with_pieces:
            fields["tokens"] = list(map(_with_piece, found.ids, found.pieces))
        if body.return_token_strs:
            fields["token_strs"] = [piece.decode(errors="replace") for piece in found.pieces]
        return JSONResponse({"model": stream.model, **fields})

    return await work_on(PIECE_BYTES * len(found.ids), respond)


async def detokenize(quartet: Quartet, request: Request, body: DetokenizeBody) -> Response:
    """The text of token ids."""
    body.extras(set())
    stream = quartet.chat.tokenize(Tokens(tuple(body.tokens)), model=body.model, visitor=visitor_of(request))
    text = b"".join((await result_of(stream, Tokenized)).pieces).decode(errors="replace")
    return JSONResponse({"model": stream.model, "content": text, "prompt": text})


async def tokenizer_info(quartet: Quartet, request: Request) -> Response:
    """The tokens that begin and end a text."""
    stream = quartet.chat.tokenize("", model=request.query_params.get("model"), visitor=visitor_of(request))
    found = await result_of(stream, Tokenized)
    marks = {"bos_token": found.bos or None, "eos_token": found.eos or None}
    return JSONResponse({"model": stream.model, **marks, "model_max_length": found.context})


def _with_piece(token: int, piece: bytes) -> Json:
    """A part of a character is given as its bytes."""
    try:
        return {"id": token, "piece": piece.decode()}
    except UnicodeDecodeError:
        return {"id": token, "piece": list(piece)}
