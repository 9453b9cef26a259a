import httpx2
import pytest
from gradio_client import Client

from tests.released import NAMES

# By api_name: the arguments in order, and how many of them must be given.
ENDPOINTS = {
    "/chat": ("message history system temperature max_tokens model", 1),
    "/transcribe": ("audio language translate prompt response_format", 1),
    "/vision": ("image question detail", 1),
    "/inject": ("prompt slots files weight raw model", 2),
}
METRICS = (
    "model_ready requests_in_flight requests_total tokens_total first_token_seconds "
    "worker_memory_bytes worker_restarts_total"
)


@pytest.mark.parametrize("path", NAMES["routes"].split())
def test_routes_answer_or_refuse_an_empty_request_themselves(server, path):
    if path in ("/health", "/metrics", "/v1/models"):
        assert httpx2.get(server.url + path).status_code == 200
    else:
        response = httpx2.post(server.url + path, json={})
        assert (response.status_code, response.json()["error"]["type"]) == (400, "invalid_request_error")


def test_metrics_keep_their_names(server):
    text = httpx2.get(f"{server.url}/metrics").text
    assert [name for name in METRICS.split() if f"# TYPE quartet_{name} " not in text] == []


def test_gradio_endpoints_keep_their_arguments(server):
    endpoints = Client(server.url, verbose=False, analytics_enabled=False).view_api(return_format="dict")
    for name, (released, required) in ENDPOINTS.items():
        arguments = endpoints["named_endpoints"][name]["parameters"]
        assert " ".join(each["parameter_name"] for each in arguments).startswith(released)
        assert all(each["parameter_has_default"] for each in arguments[required:])
