"""The guard serves what is declared, and nothing else."""

import gradio as gr
import httpx2
import pytest
from starlette.responses import JSONResponse
from starlette.testclient import TestClient
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from demos.server.gradio_routes import action_routes, page_routes
from demos.server.guard import Guard
from demos.server.launch import greeting
from demos.web.access import ANYONE, KEY
from demos.web.routes import Route, SizeLimit, as_app
from engines import Limits, Settings, Unavailable

LEFT_OUT = """deep_link dev file monitoring process_recording proxy pwa_icon queue runs theme.css token undo-vibe-edit
    user vibe-code vibe-edit vibe-starter-queries run-history"""
SIGNED = {"Authorization": "Bearer sesame"}


def plain_error(error):
    return {"why": str(error)}


def client_of(*routes):
    return TestClient(Guard(routes, Settings(api_key="sesame", limits=Limits(body_mb=1)), lambda: None))


def test_a_route_has_its_own_credential_size_limit_and_error_shape():
    async def count(request):
        return JSONResponse([request.path_params["name"], len(await request.body())])

    client = client_of(Route("POST", "/count/{name}", KEY, SizeLimit.BODY, plain_error, as_app(count)))
    assert client.post("/count/a/", content=b"abc", headers=SIGNED).json() == ["a", 3]
    assert client.post("/count/a").json() == {"why": "This route needs a valid API key."}
    assert "body_mb" in client.post("/count/a", content=bytes(1_100_000), headers=SIGNED).json()["why"]
    assert client.get("/count/a", headers=SIGNED).headers["Allow"] == "POST"
    assert client.post("/count/a/b", headers=SIGNED).status_code == 404


@pytest.mark.parametrize(("seconds", "header"), [(8, "8"), (None, None)])
def test_a_model_that_will_be_tried_again_says_when(seconds, header):
    async def fail(request):
        raise Unavailable("Not now.", retry_after=seconds)

    response = client_of(Route("GET", "/", ANYONE, SizeLimit.NO_BODY, plain_error, as_app(fail))).get("/")
    assert (response.status_code, response.headers.get("Retry-After")) == (503, header)


def test_of_all_gradios_routes_only_the_declared_can_be_reached():
    """A declared path must not also fit a route that was left out. A new release's new routes show here."""
    reached = JSONResponse("reached")
    declared = [*page_routes(reached), *action_routes(reached, Limits())]
    opened = [Route(route.method, route.path, ANYONE, route.size, route.errors, reached) for route in declared]
    client = client_of(*opened)
    paths = gr.Blocks(analytics_enabled=False).app.openapi()["paths"]
    refused = {
        path.removeprefix("/gradio_api").strip("/").partition("/")[0].partition("=")[0]
        for path, methods in paths.items()
        for method in methods
        if client.request(method, path.replace("{", "").replace("}", "")).status_code != 200
    }
    assert refused == set(LEFT_OUT.split())


@pytest.mark.parametrize("path", ["/docs", "/gradio_api/token", "/gradio_api/runs", "/monitoring", "/other"])
def test_what_declares_nothing_is_refused(server, path):
    assert httpx2.get(server.url + path).status_code == 404


@pytest.mark.parametrize(("origin", "status"), [(None, 404), ("https://other.example", 403)])
def test_websockets_are_refused_too(server, origin, status):
    with pytest.raises(InvalidStatus) as refusal:
        connect(f"{server.url.replace('http', 'ws')}/other", origin=origin)
    assert refusal.value.response.status_code == status


def test_gradios_routes_refuse_in_the_shape_that_its_page_shows(server):
    response = httpx2.post(f"{server.url}/gradio_api/queue/join", content="{")
    assert "not valid JSON" in response.json()["detail"]
    assert httpx2.head(f"{server.url}/config").status_code == 405


@pytest.mark.parametrize(
    ("settings", "warning"),
    [({"host": "0.0.0.0"}, "ANYONE who can reach this port"), ({"host": "::", "api_key": "k"}, "Only people with")],
)
def test_the_owner_is_told_who_can_reach_the_port(settings, warning):
    assert warning in greeting(Settings(**settings), "http://localhost:7860/", None)
    assert "\n" not in greeting(Settings(), "http://localhost:7860/", None)
