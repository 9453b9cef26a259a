import httpx2
import pytest
from gradio_client import Client

REQUIRED = ...
# By api_name: the arguments in order, with their defaults.
ENDPOINTS = {
    "/chat": {"message": REQUIRED, "history": [], "system": "", "temperature": 0.5, "max_tokens": 512, "model": "chat"},
    "/transcribe": {"audio": REQUIRED, "language": "", "translate": False, "prompt": "", "response_format": "text"},
    "/vision": {"image": REQUIRED, "question": "Describe this picture.", "detail": "auto"},
    "/inject": {"prompt": REQUIRED, "slots": REQUIRED, "files": [], "weight": 0.5, "raw": False, "model": ""},
}
METRICS = (
    "model_ready requests_in_flight requests_total tokens_total first_token_seconds "
    "worker_memory_bytes worker_restarts_total"
)


@pytest.mark.parametrize("path", ["/health", "/metrics", "/v1/models", "/v1/models/chat"])
def test_routes_that_describe(server, path):
    assert httpx2.get(server.url + path).status_code == 200


@pytest.mark.parametrize(
    "path",
    ["chat/completions", "completions", "embeddings", "input_embeddings", "audio/transcriptions", "audio/translations"],
)
def test_routes_that_work_refuse_an_empty_request_themselves(server, path):
    response = httpx2.post(f"{server.url}/v1/{path}", json={})
    assert (response.status_code, response.json()["error"]["type"]) == (400, "invalid_request_error")


def test_metrics_keep_their_names(server):
    text = httpx2.get(f"{server.url}/metrics").text
    assert [name for name in METRICS.split() if f"# TYPE quartet_{name} " not in text] == []


def test_gradio_endpoints_keep_their_arguments(server):
    endpoints = Client(server.url, verbose=False, analytics_enabled=False).view_api(return_format="dict")
    for name, released in ENDPOINTS.items():
        arguments = [
            (each["parameter_name"], each["parameter_default"] if each["parameter_has_default"] else REQUIRED)
            for each in endpoints["named_endpoints"][name]["parameters"]
        ]
        assert arguments[: len(released)] == list(released.items())
        assert all(default is not REQUIRED for _, default in arguments[len(released) :])
