"""Answers that come after a proxy would have stopped waiting for headers."""

import asyncio
import json

import pytest
from starlette.requests import Request
from starlette.responses import Response

from demos.api import keepalive
from demos.api.http import error_response, event_stream
from demos.api.keepalive import EVENTS, JSON, will_answer_with
from demos.server.guard import Guard
from engines import Busy, Segment, Settings, srt, vtt
from engines.media.subtitle_reader import parse_subtitles
from tests.support.server import run_async

SEGMENTS = [Segment(0, 1, "Hello.")]


@pytest.fixture
def late(monkeypatch):
    """Serves an answer that is made only once padding has gone out. Gives the status, the body, and if it ended."""
    monkeypatch.setattr(keepalive, "HEADER_SECONDS", 0)
    monkeypatch.setattr(keepalive, "PADDING_SECONDS", 0)

    async def serve(media_type, answer):
        incoming = asyncio.Queue()
        incoming.put_nowait({"type": "http.request", "body": b"{}"})
        sent = []

        async def send(message):
            sent.append(message)

        async def app(scope, receive, send):
            request = Request(scope, receive)
            await request.body()
            will_answer_with(request, media_type)
            while len(sent) < 4:
                await asyncio.sleep(0)
            response = answer if isinstance(answer, Response) else await answer
            await response(scope, receive, send)

        scope = {"type": "http", "method": "POST", "path": "/v1/completions", "headers": [(b"x-forwarded-for", b"")]}
        await Guard(app, Settings())(scope, incoming.get, send)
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


@pytest.mark.parametrize(("media_type", "ends"), [(JSON, True), (EVENTS, True), ("text/plain", False)])
def test_a_late_error_never_passes_for_an_answer(late, media_type, ends):
    _, body, ended = late(media_type, error_response(Busy("Later.")))
    error = json.loads(body.rpartition("data: ")[2])["error"]
    assert (error["message"], ended) == ("Later.", ends)
