"""What each browser session has running in a tab, so that Stop and a closed page can end it.

Gradio's own `cancels` cannot reach a generator that has not yielded yet, and gives it no chance to keep what
is done. Here Stop cancels the job, and the handler runs to its end as if the answer had finished.
"""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from html import escape
from typing import Any, TypeVar

import gradio as gr
from gradio.context import LocalContext

from demos.web.async_stream import follow
from demos.web.visitors import visitor_of
from engines import QuartetError, Reply, Stream

T = TypeVar("T")

# Seconds between updates of the page: short while the reader waits for the first words, then longer, since each
# update costs Gradio and a browser on the same machine about as much CPU as a token costs the model.
FIRST_FRAME = 0.08
LAST_FRAME = 0.5
WATCH_SECONDS = 0.5


@contextmanager
def shown_errors() -> Iterator[None]:
    """The one place where errors for users become Gradio's. Its toasts render HTML."""
    try:
        yield
    except QuartetError as error:
        raise gr.Error(escape(str(error), quote=False), print_exception=False) from None


def warn_of_cuts(reply: Reply) -> None:
    """For an endpoint whose one output is the text. Gradio sends a warning to the caller beside it."""
    if reply.started and reply.started.dropped_messages:
        gr.Warning(f"The {reply.started.dropped_messages} oldest messages did not fit the context, and were left out.")
    if reply.finished and reply.finished.reason == "length":
        gr.Warning(f"The answer was cut off after {reply.finished.completion_tokens} tokens.")


class Run:
    """The jobs that one action of a visitor has started."""

    def __init__(self, request: gr.Request) -> None:
        self.session = request.session_hash
        self.visitor = visitor_of(request)
        self.stopped = False
        self.first_frame = FIRST_FRAME
        self._streams: list[Stream[Any]] = []

    def follow(self, stream: Stream[T]) -> AsyncIterator[list[T]]:
        self._streams.append(stream)
        if self.stopped:
            stream.cancel()
        return follow(stream, self.first_frame, LAST_FRAME)

    async def results(self, stream: Stream[T]) -> list[T]:
        """All of a job's events. A run that was stopped has fewer, or none."""
        return [event async for events in self.follow(stream) for event in events]

    def stop(self) -> None:
        self.stopped = True
        for stream in self._streams:
            stream.cancel()


class Runs:
    """The runs of one tab. Give `stop` to the tab's Stop button."""

    def __init__(self) -> None:
        self._running: set[Run] = set()

    @contextmanager
    def begin(self, request: gr.Request) -> Iterator[Run]:
        run = Run(request)
        self._running.add(run)
        watching = asyncio.create_task(_stop_when_abandoned(run))
        try:
            with shown_errors():
                yield run
        finally:
            watching.cancel()
            self._running.discard(run)
            run.stop()

    async def stop(self, request: gr.Request) -> None:
        for run in self._running:
            if run.session == request.session_hash:
                run.stop()


async def _stop_when_abandoned(run: Run) -> None:
    """Gradio's `unload` event would tell, but for that each open page holds one of a browser's six connections."""
    page = LocalContext.blocks.get(None)
    event = page._queue.event_ids_to_events.get(LocalContext.event_id.get(None) or "") if page else None
    if event is None:  # the call did not go through the queue
        return
    while event.alive:
        await asyncio.sleep(WATCH_SECONDS)
    run.stop()
