"""Bodies that are too much for the disk or the memory, and uploads that never end."""

import asyncio
import os
import shutil
from pathlib import Path

import httpx2
import pytest
from starlette.requests import Request

from demos.server import intake
from demos.web.routes import SizeLimit
from demos.web.uploads import needing_disk
from engines import BadInput, Busy, Limits
from engines.types.limits import MEGABYTE
from tests.support import wait_until
from tests.support.server import begin_request, run_async

PART = b'--b\r\nContent-Disposition: form-data; name="files"; filename="a.wav"\r\n\r\n'


def request_of(visitor, size):
    """Its body comes in pieces of `size` bytes, with no end. With no size, none comes."""

    async def receive():
        if not size:
            await asyncio.Event().wait()
        return {"type": "http.request", "body": bytes(size), "more_body": True}

    return Request({"type": "http", "headers": [], "client": (visitor, 1)}, receive)


@pytest.mark.parametrize("path", ["/gradio_api/upload", "/v1/audio/transcriptions"])
def test_an_abandoned_upload_is_removed_at_once(server, path):
    [kept] = httpx2.post(f"{server.url}/gradio_api/upload", files={"files": b"kept"}).json()
    folder = Path(kept).parents[2]

    def unfinished():  # unlike Path.rglob, os.walk passes over a folder that is removed under it
        return {name for _, _, names in os.walk(folder) for name in names if name.startswith("tmp")}

    before = unfinished()
    headers = {"Content-Type": "multipart/form-data; boundary=b"}
    with begin_request(server, path, 9 * MEGABYTE, headers, PART + bytes(2 * MEGABYTE)):
        wait_until(lambda: unfinished() - before)
    wait_until(lambda: not unfinished() - before)


def test_the_address_of_an_upload_cannot_be_told_from_its_content(server):
    [first], [second] = (httpx2.post(f"{server.url}/gradio_api/upload", files={"files": b"a"}).json() for _ in "12")
    assert first != second
    assert httpx2.get(f"{server.url}/gradio_api/file={second}").content == b"a"


def test_an_upload_of_unknown_length_stops_before_the_disk_is_full(monkeypatch):
    usage = shutil.disk_usage("/")
    free = iter(intake.DISK_RESERVE + left for left in (MEGABYTE, MEGABYTE, 0))  # at the headers, and at each piece
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=next(free)))
    with intake.Intake(Limits()).taking(request_of("a", MEGABYTE), SizeLimit.UPLOAD) as body:
        run_async(body.receive())
        with pytest.raises(Busy):
            run_async(body.receive())


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs Linux's /dev/full")
def test_a_full_disk_is_named():
    with pytest.raises(Busy, match="disk has no room"), needing_disk():
        Path("/dev/full").write_bytes(b"a")


def test_a_silent_sender_is_given_up(monkeypatch):
    monkeypatch.setattr(intake, "SILENCE_SECONDS", 0)
    with intake.Intake(Limits()).taking(request_of("a", 0), SizeLimit.BODY) as body:
        with pytest.raises(BadInput, match="did not arrive"):
            run_async(body.receive())


def test_one_visitors_large_bodies_leave_room_for_the_others():
    bodies = intake.Intake(Limits(body_mb=2))

    def taking(visitor, size=2 * MEGABYTE):
        return bodies.taking(request_of(visitor, size), SizeLimit.BODY)

    with (
        taking("a") as first,
        taking("a") as second,
        taking("a") as third,
        taking("a", 9) as small,
        taking("b") as other,
    ):
        for body in (first, second, small, other):
            run_async(body.receive())
        with pytest.raises(Busy, match="too large together"):
            run_async(third.receive())
