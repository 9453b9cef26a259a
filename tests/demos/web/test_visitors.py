import gradio as gr
import pytest
from starlette.requests import Request

from demos.web.visitors import add_salts, identify, visitor_of
from engines.internal import address_of


@pytest.mark.parametrize(
    ("forwarded", "proxies", "visitor"),
    [
        ("203.0.113.5", 0, "127.0.0.1"),
        ("", 1, "127.0.0.1"),
        ("198.51.100.1, 203.0.113.5", 1, "203.0.113.5"),
        ("198.51.100.1, 203.0.113.5, 192.0.2.1", 2, "203.0.113.5"),
        # A share link: the visitor's own claim, what the TLS front saw, and what the tunnel's server saw.
        ("198.51.100.1, 203.0.113.5, 172.31.4.9", None, "203.0.113.5"),
        ("203.0.113.5", None, "203.0.113.5"),
        ("192.168.1.7, 10.0.0.1", None, "192.168.1.7"),
        ("2a00:1:2:3:4:5:6:7, 10.0.0.1", None, "2a00:1:2:3::/64"),
        ("::ffff:203.0.113.5", 1, "203.0.113.5"),
    ],
)
def test_the_visitor_is_the_last_address_that_a_proxy_vouches_for(forwarded, proxies, visitor):
    scope = {"type": "http", "client": ("127.0.0.1", 1), "headers": [(b"x-forwarded-for", forwarded.encode())]}
    identify(scope, proxies)
    assert address_of(visitor_of(Request(scope))) == visitor


def visitor(path="/v1/completions", session=None, salts=(None, None), **headers):
    """Of a request that no guard has seen, as under someone else's `launch`."""
    raw = [(name.replace("_", "-").encode(), value.encode()) for name, value in headers.items()]
    request = Request({"type": "http", "path": path, "client": ("203.0.113.5", 1), "headers": raw})
    add_salts(request, *salts)
    return visitor_of(gr.Request(request, session_hash=session) if session else request)


def test_keys_browsers_pages_and_salts_are_visitors_apart_with_one_allowance():
    visitors = [
        visitor(),
        *(visitor(authorization=f"Bearer {each}") for each in "ab"),
        *(visitor(x_api_key=each) for each in "ab"),
        *(visitor(x_quartet_browser=each) for each in "ab"),
        *(visitor("/gradio_api/queue/join", session=each) for each in "ab"),
        *(visitor(salts=each) for each in [("a", None), ("b", None), ("a", "b"), ("#\ud800", None)]),
    ]
    assert len(set(visitors)) == len(visitors)
    assert set(map(address_of, visitors)) == {"203.0.113.5"}


def test_a_visitor_is_the_same_in_every_tab_and_call():
    assert len({visitor("/gradio_api/queue/join", session=each, x_quartet_browser="a") for each in "12"}) == 1
    assert {visitor("/gradio_api/call/chat", session=each) for each in "12"} == {visitor()}


def test_clients_of_an_undeclared_proxy_share_an_allowance_but_no_cache():
    def behind_proxy(forwarded):
        scope = {"type": "http", "client": ("10.0.0.1", 1), "headers": [(b"x-forwarded-for", forwarded.encode())]}
        identify(scope, 0)
        return visitor_of(Request(scope))

    ann, bob, bob_claiming_ann = map(behind_proxy, ("192.0.2.1", "192.0.2.2", "192.0.2.1, 192.0.2.2"))
    assert ann != bob == bob_claiming_ann
    assert address_of(ann) == address_of(bob) == "10.0.0.1"
