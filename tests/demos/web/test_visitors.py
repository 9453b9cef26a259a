import pytest
from starlette.requests import Request

from demos.web.visitors import identify, visitor_of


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
    assert visitor_of(Request(scope)) == visitor
