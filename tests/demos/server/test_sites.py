"""Requests from other sites, and under other names."""

import httpx2
import pytest
from starlette.responses import Response
from starlette.testclient import TestClient

from demos.server.sites import SiteGuard
from demos.web.errors import openai_error
from engines import BadInput, Settings

OTHER = "https://other.example"


def status(host, origin=None, headers=None, /, **settings):
    guard = SiteGuard(Response(), Settings(**settings), lambda: None, lambda _: openai_error)
    headers = {"Host": host} | ({"Origin": origin} if origin else {}) | (headers or {})
    return TestClient(guard).post("/v1/completions", headers=headers).status_code


@pytest.mark.parametrize(
    ("host", "origin", "settings"),
    [
        ("127.0.0.1:7860", None, {}),
        ("[::1]:7860", "http://[::1]:7860", {}),
        ("localhost:7860", "http://localhost:3000", {}),
        ("host.docker.internal:7860", None, {}),
        ("localhost:7860", OTHER, {"cors_origins": "https://Other.example:443/, https://b.example"}),
        ("localhost:7860", "https://a.other.example", {"cors_origins": ["https://*.other.example"]}),
        ("demo.example:443", "https://demo.example", {"allowed_hosts": "*.example"}),
        ("1a2b.gradio.live", "https://1a2b.gradio.live", {"share": True}),
        ("demo.example:8080", "http://demo.example:8080", {"trusted_proxies": 1}),
        ("demo.example:7860", "http://demo.example:7860", {"host": "0.0.0.0"}),
    ],
)
def test_allowed(host, origin, settings):
    assert status(host, origin, **settings) == 200


@pytest.mark.parametrize(
    ("host", "origin", "settings"),
    [
        ("127.0.0.1:7860", OTHER, {}),
        ("127.0.0.1:7860", "null", {}),
        ("127.0.0.1:7860", "http://localhost.other.example", {}),
        ("127.0.0.1:7860", "http://[", {}),
        ("other.example:7860", "http://other.example:7860", {}),
        ("other.example:7860", None, {"share": True}),
        ("1a2b.gradio.live", "https://3c4d.gradio.live", {"share": True}),
        ("localhost:7860", f"{OTHER}.net", {"cors_origins": OTHER}),
        ("demo.example", OTHER, {"host": "0.0.0.0"}),
        ("other.example", None, {"host": "0.0.0.0", "allowed_hosts": "demo.example"}),
    ],
)
def test_refused(host, origin, settings):
    assert status(host, origin, **settings) == 403


@pytest.mark.parametrize("told", [{"X-Forwarded-Host": "demo.example"}, {"Sec-Fetch-Site": "same-origin"}])
def test_a_proxy_may_replace_the_host(told):
    assert status("127.0.0.1:7860", "https://demo.example", told) == 200


def test_a_space_answers_its_own_page_and_the_hubs(monkeypatch):
    monkeypatch.setenv("SPACE_ID", "owner/name")
    origins = ("https://owner-name.hf.space", "https://huggingface.co", OTHER)
    assert [status("owner-name.hf.space", origin) for origin in origins] == [200, 200, 403]


@pytest.mark.parametrize(("name", "value"), [("cors_origins", "example.com"), ("allowed_hosts", "https://example.com")])
def test_an_entry_that_could_never_match_is_refused(name, value):
    with pytest.raises(BadInput, match=name):
        Settings(**{name: value})


def test_the_guard_stands_before_gradios_own_middleware(server):
    preflight = {"Origin": OTHER, "Access-Control-Request-Method": "POST"}
    response = httpx2.options(f"{server.url}/v1/completions", headers=preflight)
    assert (response.status_code, "cors_origins" in response.text) == (403, True)


def test_in_a_browser_only_a_listed_site_can_call_or_frame_the_server(server, browser):
    ask = """url => fetch(url, { method: "POST", headers: { "Content-Type": "application/json" }, body: "{}" })
        .then(response => response.status, () => "blocked")"""
    outcomes = []
    for site in ("listed.test", "other.test"):
        with browser.new_context(permissions=["local-network-access"]) as context:
            html = f'<iframe src="{server.url}/health"></iframe>'
            context.route(
                f"https://{site}/", lambda route, _, html=html: route.fulfill(content_type="text/html", body=html)
            )
            page = context.new_page()
            page.goto(f"https://{site}/")
            outcomes.append((page.evaluate(ask, f"{server.url}/v1/completions"), "models" in page.frames[1].content()))
    assert outcomes == [(400, True), ("blocked", False)]
