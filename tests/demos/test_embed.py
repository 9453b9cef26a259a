"""Tabs in someone else's page. tests/deploy/test_install.py uses such a page in a browser."""

import socket

import gradio as gr
import httpx2
import pytest

from demos.embed import chat_tab, lab_tab, speech_tab, vision_tab
from demos.server import connections
from engines import BadInput, Quartet, Settings
from tests.support.server import free_port


@pytest.fixture(scope="module")
def host(quartet):
    """Someone's page under a plain `launch()`. It has taken in the one that holds the tabs."""
    with gr.Blocks(analytics_enabled=False) as inner:
        chat_tab(quartet)
        speech_tab(quartet)
    with gr.Blocks(analytics_enabled=False) as page:
        gr.Button().click(lambda note: note, gr.JSON(), gr.JSON(), api_name="own")
        inner.render()
    page.launch(server_port=free_port(), prevent_thread_lock=True, quiet=True)
    with httpx2.Client(base_url=page.local_url) as client:
        yield client
    page.close()


def test_the_tabs_events_run_side_by_side_and_the_owners_keep_their_limit(quartet):
    with gr.Blocks(analytics_enabled=False) as page:
        gr.Button().click(lambda: None, api_name="own")
        for add in (chat_tab, speech_tab, vision_tab, lab_tab):
            add(quartet)
    limits = {event.api_name: event.concurrency_limit for event in page.fns.values()}
    assert limits["own"] == "default"
    assert [limits[name] for name in ("chat", "transcribe", "vision", "inject")] == [None] * 4


def test_a_tab_with_no_model_is_refused():
    with gr.Blocks(analytics_enabled=False), pytest.raises(BadInput, match="no speech tab"):
        speech_tab(Quartet(Settings(speech=None)))


def test_a_tab_takes_no_url_but_the_owners_own_events_do(host):
    url = f"{host.base_url}robots.txt"
    data = [{"path": url, "meta": {"_type": "gradio.FileData"}}, "", False, "", "text"]
    events = host.get("/config").json()["dependencies"]
    [number] = [event["id"] for event in events if event["api_name"] == "transcribe"]
    for path, fields in [
        ("call/transcribe", {}),
        ("queue/join", {"fn_index": number}),
        ("queue/join", {"fn_index": str(number)}),
        ("run/own", {"fn_index": number}),
    ]:
        response = host.post(f"/gradio_api/{path}", json={"data": data, "session_hash": "a", **fields})
        assert "must be uploaded" in response.json()["detail"]
    assert host.post("/gradio_api/run/own", json={"data": [{"path": url}]}).json()["data"] == [{"path": url}]


def test_other_sites_and_oversized_json_are_refused_and_the_owners_routes_stay(host):
    assert host.get("/config", headers={"Host": "other.example"}).status_code == 403
    assert host.post("/gradio_api/call/chat", json={}, headers={"Origin": "https://other.example"}).status_code == 403
    assert "json_depth" in host.post("/gradio_api/call/chat", content="[" * 100).json()["detail"]
    response = host.get("/openapi.json")
    assert (response.status_code, "content-security-policy" in response.headers) == (200, False)


def test_a_silent_connection_is_closed(host, monkeypatch):
    monkeypatch.setattr(connections, "IDLE_SECONDS", 0.1)
    with socket.create_connection(("127.0.0.1", host.base_url.port), timeout=60) as connection:
        assert connection.recv(1) == b""
