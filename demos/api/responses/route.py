"""The route itself."""

import json
from collections.abc import AsyncIterator

from starlette.requests import Request
from starlette.responses import Response

from demos.api.messages import read_conversation
from demos.api.responses.builder import ResponseBuilder
from demos.api.responses.request import ResponseBody
from demos.api.streaming import event_stream, follow_answers
from demos.web import Json
from demos.web.visitors import visitor_of
from engines import Quartet, Stream
from engines.internal import TextEvent


async def create(quartet: Quartet, request: Request, body: ResponseBody) -> Response:
    """Answer a conversation, in the shape of OpenAI's Responses."""
    body.check_stateless()
    if isinstance(body.input, list):
        quartet.settings.limits.check("messages", len(body.input), "The input has {} items")
    sampling = body.answer_sampling()
    options = body.answer_options()
    visitor = visitor_of(request)
    model, messages = await read_conversation(quartet, body, body.chat_messages(), visitor)
    trim = body.truncation == "auto"
    stream = quartet.chat.stream(messages, sampling, model=model, trim=trim, visitor=visitor, options=options)
    builder = ResponseBuilder(body, options, stream.model)
    if body.stream:
        return await event_stream(_events(stream, builder), named=True)
    async for events in follow_answers(stream):
        builder.add(events)
    # As ASCII, since it repeats fields of the request that may not be valid Unicode.
    return Response(json.dumps(builder.response()), media_type="application/json")


async def _events(stream: Stream[TextEvent], builder: ResponseBuilder) -> AsyncIterator[list[Json]]:
    batches = follow_answers(stream)
    yield builder.add(await anext(batches))  # a refusal here still gets its status code
    try:
        async for events in batches:
            yield builder.add(events)
    except Exception as error:
        yield builder.fail(error)
