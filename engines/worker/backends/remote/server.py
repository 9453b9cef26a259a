"""The connection to a remote server. Its failures become errors that do not show its address."""

import json
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any
from urllib.parse import urlsplit

import httpx2

from engines.types.errors import BadInput, Busy, ContextOverflow, QuartetError, Unavailable

CONNECT_SECONDS = 10


class Server:
    def __init__(self, target: str, key: str | None, timeout: float) -> None:
        url, _, self.model = target.partition("#")
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise Unavailable("A remote model is named as openai:http://HOST:PORT/v1#MODEL.")
        self._host, self._timeout = parts.hostname, timeout
        self._client = httpx2.AsyncClient(
            base_url=url if parts.path.strip("/") else url.rstrip("/") + "/v1",
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=httpx2.Timeout(timeout, connect=min(timeout, CONNECT_SECONDS)),
        )

    async def call(self, method: str, path: str, **content: Any) -> Any:
        async with self._open(method, path, content) as response:
            return json.loads(await response.aread())

    async def events(self, path: str, body: dict[str, Any]) -> AsyncIterator[Any]:
        """Server-sent events. Closing the iterator drops the connection, which is how the server learns to stop."""
        async with self._open("POST", path, {"json": body}) as response:
            async for line in _lines(response):
                kind, _, data = line.partition(b":")
                if kind in (b"data", b"error") and data.strip() != b"[DONE]":
                    event = json.loads(data)
                    if kind == b"error" or event.get("error"):
                        raise self._refusal(500, data)
                    yield event

    @asynccontextmanager
    async def _open(self, method: str, path: str, content: dict[str, Any]) -> AsyncIterator[httpx2.Response]:
        with self._explained():
            async with self._client.stream(method, path, **content) as response:
                if not response.is_success:
                    raise self._refusal(response.status_code, await response.aread())
                yield response

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (httpx2.ConnectError, httpx2.ConnectTimeout):
            raise Unavailable("The remote server cannot be reached.") from None
        except httpx2.TimeoutException:
            raise Unavailable(f"The remote server was silent for {self._timeout:g} s (remote_timeout).") from None
        except httpx2.HTTPError:
            raise Unavailable("The connection to the remote server was lost.") from None
        except json.JSONDecodeError:
            raise Unavailable("The remote server does not answer in OpenAI's protocol.") from None

    def _refusal(self, status: int, body: bytes) -> QuartetError:
        if status in (401, 403):
            return Unavailable("The remote server refused the key. Set `remote_key` for this model.")
        if status == 429:
            return Busy("The remote server is busy. Try again soon.")
        if status not in (400, 413, 422):
            return Unavailable(f"The remote server failed with status {status}.")
        reply = json.loads(body)
        error = reply.get("error") or reply
        message = str(error.get("message", error) if isinstance(error, dict) else error)[:300]
        message = message.replace(self._host, "the remote server")
        return (ContextOverflow if "context" in message.lower() else BadInput)(message)


async def _lines(response: httpx2.Response) -> AsyncIterator[bytes]:
    """The library's own also splits at U+2028 and its kin, which an answer may hold."""
    rest = b""
    async for chunk in response.aiter_bytes():
        *lines, rest = (rest + chunk).split(b"\n")
        for line in lines:
            yield line
