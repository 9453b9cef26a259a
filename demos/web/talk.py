"""What the page's Talk and /v1/realtime share: a socket that feeds a Listener, and an answer with its sound."""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from typing import Generic, TypeVar

import numpy as np
from starlette.websockets import WebSocket, WebSocketDisconnect

from demos.web import Json
from demos.web.async_stream import follow
from engines import Narration, Sound
from engines.internal import Listener

T = TypeVar("T")

LISTEN_ROUTE = "/listen"  # the page's socket
BACKLOG_CHARS = 4_000_000  # that either side may have left unread, before the other waits for it
MESSAGE_CHARS = 1000  # counted for each message beside its own, so that empty ones fill the backlog too
REST_SECONDS = 0.002  # after each message, so that a flood of small ones leaves the event loop to others
LAPSE_SECONDS = 1.5  # with no message, after which a pause that may be the end of a turn is taken for it
WORD_STEP = 0.1  # seconds


class TalkSocket:
    """An accepted WebSocket. Events are sent in order, and whoever sends one never waits."""

    def __init__(self, socket: WebSocket) -> None:
        self._socket = socket
        self._outbox: asyncio.Queue[str] = asyncio.Queue()
        self._backlog = 0  # characters
        self._inbox: asyncio.Queue[str | bytes] = asyncio.Queue()
        self._unhandled = 0  # characters or bytes

    def send(self, event: Json) -> None:
        text = json.dumps(event)
        self._backlog += len(text)
        self._outbox.put_nowait(text)

    async def catch_up(self) -> None:
        """Wait, if the client is far behind in reading."""
        if self._backlog > BACKLOG_CHARS:
            await self._outbox.join()

    async def serve(self, listener: Listener, handle: Callable[[str | bytes], Awaitable[None]]) -> None:
        """Give each message to `handle`, until the client leaves."""
        await self._socket.accept(next(iter(self._socket.scope["subprotocols"]), None))
        work = (self._send_all(), self._receive_all(), self._handle_all(listener, handle))
        tasks = list(map(asyncio.create_task, work))
        try:
            ended, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            ended.pop().result()
        finally:
            for task in tasks:
                task.cancel()
            listener.clear()

    async def _receive_all(self) -> None:
        """It reads on while a message waits for a model, since pings and a hang-up queue behind the audio."""
        while (message := await self._socket.receive())["type"] == "websocket.receive":
            data = message.get("text") or message.get("bytes") or ""
            self._unhandled += len(data) + MESSAGE_CHARS
            self._inbox.put_nowait(data)
            if self._unhandled > BACKLOG_CHARS:
                await self._inbox.join()

    async def _handle_all(self, listener: Listener, handle: Callable[[str | bytes], Awaitable[None]]) -> None:
        while True:
            try:
                async with asyncio.timeout(LAPSE_SECONDS if listener.is_waiting else None):
                    message = await self._inbox.get()
            except TimeoutError:
                await listener.conclude()
                continue
            await handle(message)
            await self.catch_up()
            self._unhandled -= len(message) + MESSAGE_CHARS
            self._inbox.task_done()
            await asyncio.sleep(REST_SECONDS)

    async def _send_all(self) -> None:
        """It ends once the client has left. Behind a full backlog, nothing else would learn of that."""
        with suppress(WebSocketDisconnect, RuntimeError):
            while True:
                text = await self._outbox.get()
                await self._socket.send_text(text)
                self._backlog -= len(text)
                self._outbox.task_done()


class SpokenAnswer(Generic[T]):
    """An answer's updates, with its sounds among them. Work starts at once, and they wait here for their reader.

    `new_text` gives what an update adds to the text. With no `narration` there are no sounds.
    """

    def __init__(self, updates: AsyncIterator[T], new_text: Callable[[T], str], narration: Narration | None) -> None:
        self._queue: asyncio.Queue[T | Sound | asyncio.Task[None]] = asyncio.Queue()  # a task is there once it ends
        self._narration = narration
        self._tasks = [asyncio.create_task(self._write(updates, new_text))]
        if narration:
            self._tasks.append(asyncio.create_task(self._speak(narration)))
        for task in self._tasks:
            task.add_done_callback(self._on_end)

    def cancel(self) -> None:
        for task in self._tasks:
            task.cancel()
        if self._narration:
            self._narration.cancel()

    async def __aiter__(self) -> AsyncIterator[T | Sound]:
        for _ in self._tasks:
            while not isinstance(item := await self._queue.get(), asyncio.Task):
                yield item
            item.result()

    def _on_end(self, task: asyncio.Task[None]) -> None:
        if not task.cancelled():
            task.exception()  # or asyncio would log the failure of an answer that was dropped unread
        self._queue.put_nowait(task)

    async def _write(self, updates: AsyncIterator[T], new_text: Callable[[T], str]) -> None:
        async for update in updates:
            if self._narration and (text := new_text(update)):
                self._narration.write(text)
            self._queue.put_nowait(update)
        if self._narration:
            self._narration.finish()

    async def _speak(self, narration: Narration) -> None:
        async for events in follow(narration):
            for event in events:
                if isinstance(event, Sound):
                    self._queue.put_nowait(event)


def timed_text(sound: Sound, offset: float) -> list[tuple[float, str]]:
    """A sound's text in pieces, each with the second by which it has been said. The sound starts at `offset`."""
    pieces = []
    start = 0
    for seconds in [*np.arange(0, sound.seconds, WORD_STEP).tolist(), sound.seconds]:
        end = sound.said_by(seconds) - sound.start
        if end > start:
            pieces.append((round(offset + seconds, 3), sound.text[start:end]))
            start = end
    return pieces
