"""What one client of the API can learn of another. Their caches are tested in tests/engines/test_privacy.py."""

import httpx2
import pytest
from starlette.requests import Request

from demos.web.access import may_watch
from engines import Settings


@pytest.mark.parametrize("kind", ["cache_salt", "prompt_cache_key", "Authorization", "X-Quartet-Browser"])
def test_a_secret_gives_a_client_a_cache_of_its_own(server, kind):
    def cached(secret):
        body = {"prompt": f"{kind}: my door code is 481516.", "max_tokens": 1}
        headers = {}
        (body if kind.islower() else headers)[kind] = secret
        answer = httpx2.post(f"{server.url}/v1/completions", json=body, headers=headers, timeout=90).json()
        return answer["usage"]["prompt_tokens_details"]["cached_tokens"]

    first, other, again = map(cached, ("ann", "bob", "ann"))
    assert first == other == 0 < again


def test_metrics_show_a_visitor_no_trace_of_a_request(server):
    def seen(**headers):
        return httpx2.get(f"{server.url}/metrics", headers=headers).text

    proxy = {"X-Forwarded-For": "203.0.113.5"}
    before, tokens = seen(**proxy), server.metric("quartet_tokens_total")
    httpx2.post(f"{server.url}/v1/completions", json={"prompt": "Hello", "max_tokens": 1}, timeout=90)
    assert "quartet_model_ready" in before
    assert seen(**proxy) == before
    assert server.metric("quartet_tokens_total") > tokens


@pytest.mark.parametrize(
    ("key", "client", "given", "allowed"),
    [
        (None, "192.168.1.7", "", False),
        ("sesame", "192.168.1.7", "sesame", True),
        ("sesame", "192.168.1.7", "barley", False),
        ("sesame", "127.0.0.1", "", False),
    ],
)
def test_from_elsewhere_the_totals_need_the_metrics_key(key, client, given, allowed):
    headers = [(b"host", b"localhost"), (b"x-metrics-key", given.encode())]
    request = Request({"type": "http", "path": "/metrics", "client": (client, 1), "headers": headers})
    assert may_watch(Settings(metrics_key=key), request) is allowed
