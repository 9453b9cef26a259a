"""The routes themselves."""

from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from demos.api.anthropic.builder import MessageBuilder
from demos.api.anthropic.request import MessagesBody
from demos.api.messages import read_conversation
from demos.api.streaming import event_stream, follow_answers
from demos.web.async_stream import result_of
from demos.web.visitors import visitor_of
from engines import Quartet, TokenCounts


async def create(quartet: Quartet, request: Request, body: MessagesBody) -> Response:
    """Answer a conversation, in the shape of Anthropic's Messages."""
    sampling = body.answer_sampling()
    options = body.answer_options()
    visitor = visitor_of(request)
    model, messages = await read_conversation(quartet, body, body.chat_messages(), visitor)
    stream = quartet.chat.stream(messages, sampling, model=model, visitor=visitor, options=options)
    builder = MessageBuilder(stream.model, sampling.stop)
    batches = (builder.add(events) async for events in follow_answers(stream))
    if body.stream:
        return await event_stream(batches, named=True)
    async for _ in batches:
        pass
    return JSONResponse(builder.message())


async def count_tokens(quartet: Quartet, request: Request, body: MessagesBody) -> Response:
    """The number of tokens that a conversation takes as a prompt."""
    sampling = body.answer_sampling()
    options = body.answer_options()
    visitor = visitor_of(request)
    model, messages = await read_conversation(quartet, body, body.chat_messages(), visitor)
    stream = quartet.chat.count_tokens(messages, sampling, model=model, visitor=visitor, options=options)
    [count] = (await result_of(stream, TokenCounts)).counts
    return JSONResponse({"input_tokens": count})
