"""The connection to a remote server. Its failures become errors that show neither its address nor its key."""

import json
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import aclosing, asynccontextmanager, contextmanager
from typing import Any
from urllib.parse import urlsplit

import httpx2

from engines.types.errors import BadInput, Busy, ContextOverflow, QuartetError, Unavailable
from engines.types.limits import MEGABYTE

CONNECT_SECONDS = 10
MAX_EVENT_BYTES = 100 * MEGABYTE  # the log-probabilities of a whole prompt come as one event
MAX_MESSAGE_CHARS = 400


class Server:
    """A server that speaks OpenAI's protocol, and the name of the model to ask it for."""

    def __init__(self, target: str, key: str | None, timeout: float) -> None:
        url, _, self.model = target.partition("#")
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise Unavailable("A remote model is named as openai:http://HOST:PORT/v1#MODEL.")
        self._host = parts.hostname
        self._key = key
        self._timeout = timeout
        self._client = httpx2.AsyncClient(
            base_url=url if parts.path.strip("/") else url.rstrip("/") + "/v1",
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=httpx2.Timeout(timeout, connect=min(timeout, CONNECT_SECONDS)),
            # llama-server closes a connection after a stream without saying so, and a request sent on it is lost.
            limits=httpx2.Limits(max_keepalive_connections=0),
        )

    async def call(self, method: str, path: str, **content: Any) -> Any:
        async with self._open(method, path, content) as response:
            return json.loads(await response.aread())

    async def stream(self, path: str, body: dict[str, Any]) -> AsyncIterator[Any]:
        """Server-sent events. The first is awaited here, so that a refusal is raised before anything is relayed.

        Closing the iterator drops the connection, which is how the server learns to stop.
        """
        events = self._events(path, body)
        first: Any = await anext(events, {})

        async def all_events() -> AsyncIterator[Any]:
            async with aclosing(events):
                yield first
                async for event in events:
                    yield event

        return all_events()

    async def _events(self, path: str, body: dict[str, Any]) -> AsyncGenerator[Any, None]:
        async with self._open("POST", path, {"json": body}) as response:
            async for event in httpx2.EventSource(response, MAX_EVENT_BYTES):
                if event.data.strip() in ("", "[DONE]"):
                    continue
                payload = json.loads(event.data)
                if event.event == "error" or payload.get("error"):
                    error = _error_of(event.data)
                    raise self._refusal(_status_of(error), error)
                yield payload

    @asynccontextmanager
    async def _open(self, method: str, path: str, content: dict[str, Any]) -> AsyncIterator[httpx2.Response]:
        with self._explained():
            async with self._client.stream(method, path, **content) as response:
                if not response.is_success:
                    raise self._refusal(response.status_code, _error_of(await response.aread()))
                yield response

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (httpx2.ConnectError, httpx2.ConnectTimeout):
            raise Unavailable("The remote server cannot be reached.") from None
        except httpx2.TimeoutException:
            raise Unavailable(f"The remote server was silent for {self._timeout:g} s (remote_timeout).") from None
        except (httpx2.SSEError, json.JSONDecodeError):
            raise Unavailable("The remote server does not answer in OpenAI's protocol.") from None
        except httpx2.HTTPError:
            raise Unavailable("The connection to the remote server was lost.") from None

    def _refusal(self, status: int, error: dict[str, Any]) -> QuartetError:
        # What a server says of keys and allowances names the operator's account, so it is not passed on.
        if status in (401, 403):
            return Unavailable("The remote server refused the key. Set `remote_key` for this model.")
        if status == 402 or "insufficient_quota" in (error.get("code"), error.get("type")):
            return Unavailable("The quota on the remote server is used up. Waiting will not help.")
        if status == 429:
            return Busy("The remote server is busy. Try again soon.")
        message = self._redacted(str(error.get("message") or ""))
        if not message:
            return Unavailable(f"The remote server failed with status {status}.")
        if status not in (400, 413, 422):
            return Unavailable(f"The remote server failed: {message}")
        return ContextOverflow(message) if "context" in message.lower() else BadInput(message)

    def _redacted(self, message: str) -> str:
        if self._key:
            message = message.replace(self._key, "the key")
        return message.replace(self._host, "the remote server")[:MAX_MESSAGE_CHARS]


def _error_of(body: str | bytes) -> dict[str, Any]:
    """An error's fields, wherever the server puts them. A proxy's page of HTML has none."""
    try:
        reply = json.loads(body)
    except ValueError:
        return {}
    match reply:
        case {"error": dict(error)}:
            return error
        case {"error": str(message)} | {"detail": message}:
            return {"message": message}
    return reply if isinstance(reply, dict) else {}


def _status_of(error: dict[str, Any]) -> int:
    """The status that an error inside a stream would have had, had it come before the headers."""
    match error:
        case {"code": int(status)}:
            return status
        case {"type": "invalid_request_error"}:
            return 400
        case {"type": "rate_limit_error"}:
            return 429
    return 500
