"""One visitor's HTTP client, for /v1 and for the routes that the page calls."""

import json
import tomllib
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import httpx2
from websockets.sync.client import ClientConnection, connect

KEY = tomllib.loads(Path(__file__).with_name("server.toml").read_text())["api_key"]
TIMEOUT_SECONDS = 180
ACTIONS = "/gradio_api/component_server"


class Refused(Exception):
    """The server answered with an error. Inside a stream, or on the page, it has the status 200."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"{status} {message}")
        self.status = status
        self.message = message


class Connection:
    """Logged in, and from an address of its own. Every error that the server sends is raised as `Refused`."""

    def __init__(self, url: str, visitor: int) -> None:
        address = f"198.18.{visitor // 256}.{visitor % 256}"  # only ever a header; the range is kept for benchmarks
        self.http = httpx2.Client(
            base_url=url,
            headers={"Authorization": f"Bearer {KEY}", "X-Forwarded-For": address},
            timeout=TIMEOUT_SECONDS,
            limits=httpx2.Limits(max_keepalive_connections=0),
            verify=False,  # there is no TLS here, and loading the certificates takes a while
        )
        self.http.post("/login", data={"username": "stress", "password": KEY})

    def get(self, path: str) -> httpx2.Response:
        return self.http.get(path)

    def post(self, path: str, body: object = None, **options: Any) -> Any:
        return parsed(self.http.post(path, json=body, **options))

    def stream(self, path: str, body: dict[str, Any], **options: Any) -> Iterator[Any]:
        """The events of a /v1 route."""
        with self.http.stream("POST", path, json=body | {"stream": True}, **options) as response:
            if response.is_error:
                response.read()
                parsed(response)
            for line in response.iter_lines():
                if line.startswith("data: {"):
                    yield _checked(json.loads(line.removeprefix("data: ")))

    def realtime(self) -> ClientConnection:
        headers = {name: self.http.headers[name] for name in ("Authorization", "X-Forwarded-For")}
        url = self.http.base_url.copy_with(scheme="ws", path="/v1/realtime")
        return connect(str(url), additional_headers=headers, proxy=None, open_timeout=TIMEOUT_SECONDS)

    def converse(self, *events: object) -> Iterator[Any]:
        """The server's events on /v1/realtime, up to the end of the first response."""
        with self.realtime() as socket:
            for event in events:
                socket.send(json.dumps(event))
            while (event := _checked(json.loads(socket.recv(TIMEOUT_SECONDS))))["type"] != "response.done":
                yield event
            _checked(event["response"]["status_details"] or {})

    def call(self, endpoint: str, *arguments: object) -> list[Any]:
        """All that one of Gradio's endpoints yields."""
        event = self.post(f"/gradio_api/call/{endpoint}", {"data": arguments})["event_id"]
        return [values for values in self.follow(endpoint, event) if values]

    def follow(self, endpoint: str, event: str, **options: Any) -> Iterator[list[Any] | None]:
        """The outputs as they come, with None for a heartbeat."""
        with self.http.stream("GET", f"/gradio_api/call/{endpoint}/{event}", **options) as response:
            kind = ""
            for line in response.iter_lines():
                field, _, value = line.partition(": ")
                if field == "event":
                    kind = value
                elif field == "data" and kind == "error":
                    raise Refused(200, _message(json.loads(value)))
                elif field == "data":
                    yield json.loads(value)

    def act(self, tab: str, action: str, **values: object) -> list[Any]:
        """The frames of one of a tab's actions."""
        return self.post(ACTIONS, self.action_body(tab, action, **values))

    def action_body(self, tab: str, action: str, **values: object) -> dict[str, Any]:
        """What the tab's script would post to ACTIONS."""
        block = self._blocks[tab]
        data = {"action": action, "version": block["version"], "values": json.dumps(values)}
        return block["address"] | {"session_hash": "stress", "data": data}

    def upload(self, data: bytes) -> str:
        [path] = self.post("/gradio_api/upload", files={"files": ("upload", data)})
        return path

    @cached_property
    def _blocks(self) -> dict[str, Any]:
        """By tab: what its script is told at the start."""
        opening = {"session_hash": "stress", "fn_name": "open_block", "data": {}}
        return {
            each["props"]["elem_id"]: self.post(ACTIONS, opening | {"component_id": each["id"]})
            for each in self.get("/config").json()["components"]
            if "open_block" in each["props"].get("server_fns", ())
        }


def parsed(response: httpx2.Response) -> Any:
    if response.content.startswith((b"data: ", b":")):  # server-sent events
        events = [_checked(json.loads(line[6:])) for line in response.text.split("\n") if line.startswith("data: {")]
        return [event["frame"] for event in events if "frame" in event]
    try:
        body = response.json()
    except ValueError:
        raise Refused(response.status_code, f"Not JSON: {response.text[:200]}") from None
    if response.is_error:
        raise Refused(response.status_code, _message(body))
    return _checked(body)


def _checked(body: Any) -> Any:
    if isinstance(body, dict) and (body.get("error") or body.get("type") == "error"):
        raise Refused(200, _message(body))
    return body


def _message(error: Any) -> str:
    """From OpenAI's shape, or from Gradio's."""
    match error:
        case {"message": inner} | {"error": inner} | {"detail": inner}:
            return _message(inner)
    return str(error)
