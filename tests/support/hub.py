"""A stand-in for the Hugging Face Hub on loopback. It serves folders as repositories, and takes a Space and datasets.

As the Hub does, it keeps binary files in large-file storage, and refuses a commit that holds one inline.
"""

import base64
import hashlib
import json
import re
import struct
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

from tests.support import spare_cache

REPO = r"([^/]+/[^/]+)"
XET_CHUNK = 64 * 1024  # bytes


@dataclass
class Space:
    exists: bool = False
    files: dict = field(default_factory=dict)
    large: set = field(default_factory=set)  # the paths that are in large-file storage
    secrets: dict = field(default_factory=dict)
    hardware: str = "cpu-basic"
    visibility: str = "public"
    ever_public: set = field(default_factory=set)  # the paths that were there while it was public
    stage: str = "NO_APP_FILE"
    build: tuple = ("BUILDING", "RUNNING")  # the stages that follow a commit, one for each time it is asked
    coming: list = field(default_factory=list)
    log: str = ""
    health: dict = field(default_factory=lambda: {"models": []})  # what the running app answers

    def update(self, **changes):
        vars(self).update(changes)
        if self.visibility == "public":
            self.ever_public |= self.files.keys()


@dataclass
class Dataset:
    private: bool = True
    writable: bool = True
    files: dict = field(default_factory=dict)


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repositories = {}  # name, or name@revision: folder
        self.gated = {}  # name: the tokens that may download it
        self.cut_short = set()
        self.xet_status = None  # what its Xet storage answers; None serves files by plain HTTP
        self.requests = []
        self.downloads = []
        self.storage = {}  # SHA-256: bytes
        self.space = Space()
        self.datasets = {}
        self.is_down = False
        self.unpaid = set()  # the hardware and visibilities that the account's plan lacks

    def environment(self, home):
        return {
            "HF_ENDPOINT": self.url,
            "HF_HOME": str(home),
            "HF_HUB_CACHE": str(home / "hub"),
            "HF_TOKEN": "test",
            "HF_HUB_DISABLE_XET": "0" if self.xet_status else "1",
        }


@contextmanager
def running_hub():
    with Hub() as hub:
        threading.Thread(target=hub.serve_forever, args=(0.05,), daemon=True).start()
        yield hub
        hub.shutdown()


ROUTES = []


def route(method, pattern):
    def register(handler):
        ROUTES.append((method, re.compile(pattern), handler))
        return handler

    return register


def commit_of(folder):
    return hashlib.sha1(str(folder).encode()).hexdigest()


def _is_binary(data):
    return b"\0" in data[:512]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.hub = self.server
        self.space = self.hub.space
        self.body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        path = self.path.partition("?")[0]
        self.hub.requests.append(path)
        if self.hub.is_down:
            return self._send(503)
        for method, pattern, handler in ROUTES:
            match = pattern.fullmatch(path)
            if match and method == self.command.replace("HEAD", "GET"):
                return handler(self, *(unquote(group or "") for group in match.groups()))
        return self._refuse(404, "RepoNotFound")

    do_DELETE = do_HEAD = do_POST = do_PUT = do_GET

    @route("GET", rf"/api/models/{REPO}(?:/revision/(.+))?")
    def model(self, name, revision):
        if name not in self.hub.repositories:
            return self._refuse(404, "RepoNotFound")
        folder = self.hub.repositories.get(f"{name}@{revision}" if revision else name)
        if not folder:
            return self._refuse(404, "RevisionNotFound")
        paths = (path for path in folder.rglob("*") if path.is_file())
        siblings = [{"rfilename": path.relative_to(folder).as_posix(), "size": path.stat().st_size} for path in paths]
        gated = name in self.hub.gated and "auto"
        return self._json({"id": name, "sha": commit_of(folder), "siblings": siblings, "gated": gated})

    @route("GET", rf"/{REPO}/resolve/(\w+)/(.+)")
    def file(self, name, commit, file):
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        if token not in self.hub.gated.get(name, [token]):
            return self._refuse(403, "GatedRepo")
        folder = next(folder for folder in self.hub.repositories.values() if commit_of(folder) == commit)
        data = (folder / file).read_bytes()
        digest = hashlib.sha256(data).hexdigest()
        headers = {"X-Repo-Commit": commit, "ETag": digest}
        if self.hub.xet_status and _is_binary(data):
            self.hub.storage[digest] = data
            headers |= {"X-Xet-Hash": digest, "X-Xet-Refresh-Route": f"{self.hub.url}/xet/token"}
        if self.command == "GET":
            self.hub.downloads.append(file)
            if file in self.hub.cut_short:
                data = data[: len(data) // 2]
        return self._send(200, data, headers)

    @route("GET", "/xet/token")
    def xet_token(self):
        expiry = int(time.time()) + 3600
        values = {"casUrl": self.hub.url, "accessToken": "test", "exp": expiry}
        headers = {"X-Xet-Cas-Url": self.hub.url, "X-Xet-Access-Token": "test", "X-Xet-Token-Expiration": expiry}
        self._send(200, json.dumps(values).encode(), headers)

    @route("GET", r"/v1/reconstructions/(\w+)")
    def xet_reconstruction(self, digest):
        """Each file is one block of uncompressed chunks."""
        size = len(self.hub.storage[digest])
        if self.hub.xet_status != 200:
            return self._send(self.hub.xet_status)
        if not self.headers.get("Range", "bytes=0-").startswith("bytes=0-"):
            return self._send(416)
        chunks = {"start": 0, "end": -(-size // XET_CHUNK)}
        stored = {"start": 0, "end": size + 8 * chunks["end"] - 1}
        block = {"range": chunks, "url": f"{self.hub.url}/xet/block/{digest}", "url_range": stored}
        terms = [{"hash": digest, "unpacked_length": size, "range": chunks}]
        return self._json({"offset_into_first_range": 0, "terms": terms, "fetch_info": {digest: [block]}})

    @route("GET", r"/xet/block/(\w+)")
    def xet_block(self, digest):
        data = self.hub.storage[digest]
        chunks = (data[start : start + XET_CHUNK] for start in range(0, len(data), XET_CHUNK))
        # A chunk's header: a version, its stored size, a compression scheme, and its plain size.
        self._send(206, b"".join(struct.pack("<II", len(chunk) << 8, len(chunk) << 8) + chunk for chunk in chunks))

    @route("POST", "/api/repos/create")
    def create_repository(self):
        asked = json.loads(self.body)
        if asked.get("type") == "dataset":
            name = f"{asked['organization']}/{asked['name']}"
            self.hub.datasets.setdefault(name, Dataset(private=asked.get("visibility") == "private"))
            return self._json({"url": f"{self.hub.url}/datasets/{name}"})
        if self.space.exists:
            return self._send(409)
        return self._change(
            exists=True, hardware=asked.get("hardware", "cpu-basic"), visibility=asked.get("visibility", "public")
        )

    @route("DELETE", "/api/repos/delete")
    def delete_space(self):
        self._change(exists=False)

    @route("POST", rf"/api/spaces/{REPO}/hardware")
    def request_hardware(self, _):
        self._change(hardware=json.loads(self.body)["flavor"])

    @route("PUT", rf"/api/spaces/{REPO}/settings")
    def set_visibility(self, _):
        self._change(visibility=json.loads(self.body)["visibility"])

    @route("GET", rf"/api/spaces/{REPO}")
    def space_info(self, name):
        space = self.space
        if not space.exists:
            return self._refuse(404, "RepoNotFound")
        if space.coming:
            space.stage = space.coming.pop(0)
        runtime = {"stage": space.stage, "hardware": {"requested": space.hardware}}
        siblings = [{"rfilename": path} for path in space.files]
        access = {
            "host": f"{self.hub.url}/app",
            "private": space.visibility != "public",
            "visibility": space.visibility,
        }
        return self._json({"id": name, "runtime": runtime, "siblings": siblings, **access})

    @route("POST", "/startup-report")
    def zero_gpu_start(self):
        self._send(200)

    @route("GET", "/app/health")
    def health(self):
        self._json(self.space.health)

    @route("GET", rf"/api/spaces/{REPO}/logs/\w+")
    def log(self, _):
        events = "".join(f"data: {json.dumps({'data': line})}\n\n" for line in self.space.log.splitlines(True))
        self._send(200, events.encode(), {"Content-Type": "text/event-stream"})

    @route("GET", rf"/api/spaces/{REPO}/secrets")
    def list_secrets(self, _):
        self._json({key: {} for key in self.space.secrets})

    @route("POST", rf"/api/spaces/{REPO}/secrets")
    def add_secret(self, _):
        secret = json.loads(self.body)
        self.space.secrets[secret["key"]] = secret["value"]
        self._json({})

    @route("POST", "/api/validate-yaml")
    def validate_card(self):
        self._json({})

    @route("POST", rf"/api/(?:spaces|datasets)/{REPO}/preupload/main")
    def preupload(self, _):
        files = json.loads(self.body)["files"]
        for file in files:
            file["uploadMode"] = "lfs" if _is_binary(base64.b64decode(file["sample"])) else "regular"
            file["shouldIgnore"] = False
        self._json({"files": files})

    @route("POST", rf"/spaces/{REPO}\.git/info/lfs/objects/batch")
    def plan_uploads(self, _):
        objects = json.loads(self.body)["objects"]
        for entry in objects:
            entry["actions"] = {"upload": {"href": f"{self.hub.url}/storage/{entry['oid']}"}}
        self._json({"objects": objects})

    @route("PUT", r"/storage/(\w+)")
    def upload(self, _):
        self.hub.storage[hashlib.sha256(self.body).hexdigest()] = self.body
        self._send(200)

    @route("POST", rf"/api/spaces/{REPO}/commit/main")
    def commit(self, name):
        files = dict(self.space.files)
        for line in map(json.loads, self.body.splitlines()):
            entry = line["value"]
            if line["key"] == "file":
                files[entry["path"]] = base64.b64decode(entry["content"])
                if _is_binary(files[entry["path"]]):
                    return self._refuse(400, "BinaryFile")
            elif line["key"] == "lfsFile":
                files[entry["path"]] = self.hub.storage[entry["oid"]]
                self.space.large.add(entry["path"])
            elif line["key"] == "deletedFile":
                del files[entry["path"]]
        self.space.update(files=files)
        self.space.coming = list(self.space.build)
        return self._json({"commitOid": "0" * 40, "commitUrl": f"{self.hub.url}/spaces/{name}/commit/0"})

    @route("GET", rf"/api/datasets/{REPO}(?:/revision/main)?")
    def dataset_info(self, name):
        if not (dataset := self.hub.datasets.get(name)):
            return self._refuse(404, "RepoNotFound")
        siblings = [{"rfilename": path} for path in dataset.files]
        return self._json(
            {"id": name, "sha": commit_of(dataset.files), "private": dataset.private, "siblings": siblings}
        )

    @route("GET", rf"/api/datasets/{REPO}/auth-check/write")
    def may_write(self, name):
        self._send(200 if self.hub.datasets[name].writable else 403)

    @route("GET", rf"/datasets/{REPO}/resolve/(\w+)/(.+)")
    def dataset_file(self, name, commit, file):
        data = self.hub.datasets[name].files[file]
        self._send(200, data, {"X-Repo-Commit": commit, "ETag": hashlib.sha256(data).hexdigest()})

    @route("POST", rf"/api/datasets/{REPO}/commit/main")
    def commit_to_dataset(self, name):
        added = [line["value"] for line in map(json.loads, self.body.splitlines()) if line["key"] == "file"]
        self.hub.datasets[name].files |= {entry["path"]: base64.b64decode(entry["content"]) for entry in added}
        self._json({"commitOid": "0" * 40, "commitUrl": f"{self.hub.url}/datasets/{name}/commit/0"})

    def log_message(self, *_):
        pass

    def _change(self, **changes):
        if refused := self.hub.unpaid & set(changes.values()):
            return self._send(402, headers={"X-Error-Message": f"{refused.pop()} requires a subscription."})
        self.space.update(**changes)
        return self._json({"url": f"{self.hub.url}/spaces/owner/name", "stage": self.space.stage})

    def _refuse(self, status, code):
        self._send(status, headers={"X-Error-Code": code})

    def _json(self, value):
        self._send(200, json.dumps(value).encode(), {"Content-Type": "application/json"})

    def _send(self, status, data=b"", headers=None):
        self.send_response(status)
        for name, value in {**(headers or {}), "Content-Length": len(data)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)


@contextmanager
def hub_of(folders, tmp_path, monkeypatch):
    """Serves each folder as `test/NAME`, and points the environment at that hub and at empty caches."""
    with running_hub() as hub:
        hub.repositories = {f"test/{folder.name}": folder for folder in folders.iterdir()}
        for name, value in hub.environment(tmp_path / "home").items():
            monkeypatch.setenv(name, value)
        monkeypatch.setenv("XDG_CACHE_HOME", str(spare_cache(tmp_path / "quartet").parent))
        yield hub
