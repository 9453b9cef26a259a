"""A stand-in for the way from a share link's visitor to the server.

It follows pkg/util/vhost/http.go in https://github.com/huggingface/frp. That is Go's ReverseProxy, which keeps Host,
appends its peer to X-Forwarded-For and passes a body on as it comes. When headers are late, it answers 404 itself.
"""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2

NAME = "stand-in.invalid"
HEADER_SECONDS = 60
FRONT = "10.0.0.1"  # the proxy that ends TLS, and so the tunnel's peer


@contextmanager
def tunnel(server, visitor):
    """A client of the link, whose requests come from the public address `visitor`."""

    class Proxy(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            hops = [*self.headers.get_all("X-Forwarded-For", ()), visitor, FRONT]
            headers = httpx2.Headers(self.headers.items())
            headers["X-Forwarded-For"] = ", ".join(hops)
            url = server.url + self.path
            try:
                with httpx2.stream("POST", url, content=body, headers=headers, timeout=HEADER_SECONDS) as response:
                    self.send_response(response.status_code)
                    self.end_headers()
                    self.wfile.writelines(response.iter_bytes())
            except httpx2.ReadTimeout:
                self.send_error(404)

    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, args=(0.01,)).start()
        address = f"http://127.0.0.1:{proxy.server_port}"
        try:
            yield httpx2.Client(base_url=address, headers={"Host": NAME, "Origin": f"https://{NAME}"}, timeout=None)
        finally:
            proxy.shutdown()
