"""A stand-in for the Hugging Face Hub on loopback. It serves folders as repositories, and takes Spaces."""

import base64
import hashlib
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repositories = {}  # name: folder
        self.gated, self.cut_short = set(), set()
        self.downloads, self.space, self.secrets = [], {}, {}

    def environment(self, home):
        return {"HF_ENDPOINT": self.url, "HF_HOME": str(home), "HF_HUB_CACHE": str(home / "hub"), "HF_TOKEN": "test"}


@contextmanager
def running_hub():
    with Hub() as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        yield hub
        hub.shutdown()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server
        match = re.match(r"(?:/api/models)?/([^/]+/[^/?]+)(?:/resolve/\w+/(.+))?", self.path)
        name, file = match.groups() if match else (None, None)
        if name not in hub.repositories:
            return self._send(404, b"", {"X-Error-Code": "RepoNotFound"})
        folder = hub.repositories[name]
        commit = hashlib.sha1(str(folder).encode()).hexdigest()
        if not file:
            siblings = [{"rfilename": path.relative_to(folder).as_posix()} for path in folder.rglob("*.*")]
            return self._json({"id": name, "sha": commit, "siblings": siblings})
        if name in hub.gated:
            return self._send(403, b"", {"X-Error-Code": "GatedRepo"})
        data = (folder / file).read_bytes()
        headers = {"X-Repo-Commit": commit, "ETag": hashlib.sha256(data).hexdigest()}
        hub.downloads += [file] if self.command == "GET" else []
        return self._send(200, data[: len(data) // 2] if file in hub.cut_short else data, headers)

    do_HEAD = do_GET

    def do_POST(self):
        hub, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        if "/commit/" in self.path:
            files = (line["value"] for line in map(json.loads, body.splitlines()) if line["key"] == "file")
            hub.space |= {file["path"]: base64.b64decode(file["content"]) for file in files}
            return self._json({"commitOid": "0" * 40, "commitUrl": f"{hub.url}/spaces/owner/name/commit/0"})
        request = json.loads(body)
        if "/preupload/" in self.path:
            return self._json(
                {"files": [f | {"uploadMode": "regular", "shouldIgnore": False} for f in request["files"]]}
            )
        if self.path.endswith("/secrets"):
            hub.secrets[request["key"]] = request["value"]
        return self._json({"url": f"{hub.url}/spaces/owner/name"})

    def log_message(self, *_):
        pass

    def _json(self, value):
        self._send(200, json.dumps(value).encode(), {"Content-Type": "application/json"})

    def _send(self, status, data, headers):
        self.send_response(status)
        size = len(data)
        if self.path.rpartition("/")[2] in self.server.cut_short and self.command == "HEAD":
            size *= 2
        for name, value in (headers | {"Content-Length": size}).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)
