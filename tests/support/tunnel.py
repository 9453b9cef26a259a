"""A stand-in for the way from a share link's visitor to the server.

It follows pkg/util/vhost/http.go in https://github.com/huggingface/frp. That is Go's ReverseProxy, which keeps Host,
appends its peer to X-Forwarded-For and passes a body on as it comes. When headers are late, it answers 404 itself.
After an upgrade to a WebSocket, it copies bytes both ways.
"""

import select
import socket
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2

NAME = "stand-in.invalid"
HEADER_SECONDS = 60
FRONT = "10.0.0.1"  # the proxy that ends TLS, and so the tunnel's peer


@contextmanager
def tunnel(server, visitor):
    """A client of the link, whose requests come from the public address `visitor`."""

    class Proxy(BaseHTTPRequestHandler):
        def forwarded_headers(self):
            hops = [*self.headers.get_all("X-Forwarded-For", ()), visitor, FRONT]
            headers = httpx2.Headers(self.headers.items())
            headers["X-Forwarded-For"] = ", ".join(hops)
            return headers

        def do_GET(self):
            headers = self.forwarded_headers()
            headers["Connection"] = "Upgrade" if "Upgrade" in headers else "close"
            lines = [self.requestline, *(f"{name}: {value}" for name, value in headers.items()), "", ""]
            with socket.create_connection(("127.0.0.1", httpx2.URL(server.url).port)) as inner, suppress(OSError):
                inner.sendall("\r\n".join(lines).encode())
                other_end = {inner: self.connection, self.connection: inner}
                while data := (ready := select.select(other_end, (), ())[0][0]).recv(1 << 16):
                    other_end[ready].sendall(data)

        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            headers = self.forwarded_headers()
            url = server.url + self.path
            try:
                with httpx2.stream("POST", url, content=body, headers=headers, timeout=HEADER_SECONDS) as response:
                    self.send_response(response.status_code)
                    self.end_headers()
                    self.wfile.writelines(response.iter_bytes())
            except httpx2.ReadTimeout:
                self.send_error(404)
            except ConnectionError:  # the visitor has hung up
                return

    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        proxy.socket.listen(128)  # a browser opens more connections at once than the default of five
        threading.Thread(target=proxy.serve_forever, args=(0.01,)).start()
        address = f"http://127.0.0.1:{proxy.server_port}"
        try:
            yield httpx2.Client(base_url=address, headers={"Host": NAME, "Origin": f"https://{NAME}"}, timeout=None)
        finally:
            proxy.shutdown()
