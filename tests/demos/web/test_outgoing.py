"""Answers that come after a proxy would have stopped waiting for headers."""

import asyncio
import json

import pytest
from starlette.responses import Response

from demos.api.streaming import event_stream
from demos.server.guard import Guard
from demos.web import outgoing
from demos.web.access import ANYONE
from demos.web.errors import openai_error
from demos.web.outgoing import EVENTS, JSON, will_answer_with
from demos.web.routes import Route, SizeLimit, as_app
from engines import Busy, Segment, Settings, srt, vtt
from engines.internal import parse_subtitles
from tests.support.server import run_async

SEGMENTS = [Segment(0, 1, "Hello.")]


@pytest.fixture
def late(monkeypatch):
    """Serves an answer that is made only once padding has gone out. Gives the status, the body, and if it ended."""
    monkeypatch.setattr(outgoing, "HEADER_SECONDS", 0)
    monkeypatch.setattr(outgoing, "PADDING_SECONDS", 0)

    async def serve(media_type, answer):
        incoming = asyncio.Queue()
        incoming.put_nowait({"type": "http.request", "body": b"{}"})
        sent = []

        async def send(message):
            sent.append(message)

        async def handler(request):
            await request.body()
            will_answer_with(request, media_type)
            while len(sent) < 4:
                await asyncio.sleep(0)
            if isinstance(answer, Exception):
                raise answer
            return answer if isinstance(answer, Response) else await answer

        route = Route("POST", "/slow", ANYONE, SizeLimit.BODY, openai_error, as_app(handler), padded=True)
        scope = {"type": "http", "method": "POST", "path": "/slow", "headers": [(b"x-forwarded-for", b"")]}
        await Guard([route], Settings(), lambda: None)(scope, incoming.get, send)
        start, *parts = sent
        return start["status"], b"".join(part["body"] for part in parts).decode(), not parts[-1].get("more_body")

    return lambda media_type, answer: run_async(serve(media_type, answer))


def test_json_reads_the_same(late):
    status, body, ended = late(JSON, Response('{"a": 1}'))
    assert (status, json.loads(body), ended) == (200, {"a": 1}, True)


@pytest.mark.parametrize(("media_type", "write"), [("text/plain", srt), ("text/vtt", vtt)])
def test_subtitles_read_the_same(late, media_type, write):
    _, body, _ = late(media_type, Response(write(SEGMENTS)))
    assert parse_subtitles(body) == (SEGMENTS, [])
    assert body.startswith("WEBVTT\n") == (write is vtt)


def test_a_stream_gains_only_comments(late):
    async def batches():
        yield [{"a": 1}]
        await asyncio.sleep(0.01)
        yield [{"a": 2}]

    _, body, ended = late(EVENTS, event_stream(batches()))
    assert (body.replace(": waiting\n", ""), ended) == ('data: {"a": 1}\n\ndata: {"a": 2}\n\ndata: [DONE]\n\n', True)


@pytest.mark.parametrize("media_type", [JSON, "text/plain", "text/vtt"])
def test_a_late_error_breaks_the_answer_off_and_names_its_cause(late, media_type):
    _, body, ended = late(media_type, Busy("Later."))
    assert (body.splitlines()[-1], ended) == ("Error 429: Later.", False)


@pytest.mark.parametrize(("error", "message"), [(Busy("Later."), "Later."), (KeyError("secret"), "The server failed")])
def test_any_error_is_a_streams_last_event(late, error, message):
    async def batches():
        yield [{"a": 1}]
        raise error

    _, body, ended = late(EVENTS, event_stream(batches()))
    assert json.loads(body.rpartition("event: error\ndata: ")[2])["error"]["message"].startswith(message)
    assert ended
