"""A worker process: prepare one model, load it, and run its jobs in rotation."""

import logging
import mmap
import os
import queue
import sys
import threading
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import IO

from engines.protocol import wire
from engines.protocol.heartbeat import PAGE_BYTES, heartbeat
from engines.protocol.runner import Job, JobSteps, Runner
from engines.types.errors import QuartetError, Unavailable
from engines.types.model import WorkerSpec
from engines.types.requests import Generate
from engines.worker.inbox import Inbox
from engines.worker.startup import Send, start
from engines.worker.turns import Rotation

log = logging.getLogger("quartet.worker")

IDLE_SECONDS = 0.25  # between the heartbeats of a worker that has no jobs


def serve(runner: Runner, inbox: Inbox, send: Send) -> None:
    active: dict[int, JobSteps] = {}
    rotation = Rotation(runner.batched_jobs)
    while True:
        while not active or not inbox.arrivals.empty():
            submitted = _next_arrival(inbox)
            if submitted is None:
                return
            active[submitted.job] = _steps_of(runner, submitted, inbox.cancelled[submitted.job])
            rotation.add(submitted.job, submitted.visitor)
        cancelled = [number for number in active if inbox.cancelled[number].is_set()]  # these wait for no turn
        for number in chain(cancelled, rotation.round()):
            heartbeat.record(number)
            if end := _advance(number, active[number], inbox.cancelled[number], send):
                del active[number]
                del inbox.cancelled[number]
                rotation.remove(number)
                send(end)
        if rotation.was_cut_short:
            runner.wake()
        heartbeat.record()
        runner.step()


def _next_arrival(inbox: Inbox) -> wire.Submit | None:
    while True:
        heartbeat.record()
        with suppress(queue.Empty):
            return inbox.arrivals.get(timeout=IDLE_SECONDS)


def _steps_of(runner: Runner, submitted: wire.Submit, cancelled: threading.Event) -> JobSteps:
    request = wire.unpack(submitted.request)
    if submitted.adapter:
        runner = runner.adapted(submitted.adapter)
    if isinstance(request, wire.Describe):
        yield runner.info
        return
    if isinstance(request, Generate):
        request = replace(request, sampling=request.sampling.over(runner.info.sampling))
    request.check(runner.info.capabilities)
    yield from runner.run(Job(request, submitted.visitor, cancelled))


def _advance(number: int, steps: JobSteps, cancelled: threading.Event, send: Send) -> wire.End | None:
    """Run a job until it pauses or ends."""
    try:
        if not cancelled.is_set():
            for event in steps:
                if event is None:
                    return None
                send(wire.Event(number, event))
                heartbeat.record(number)
        steps.close()
    except Exception as error:
        return wire.End(number, _for_users(error, "The model could not serve this request"))
    return wire.End(number)


def _for_users(error: Exception, summary: str) -> QuartetError:
    if isinstance(error, QuartetError):
        return error
    log.error(summary, exc_info=error)
    return Unavailable(f"{summary} ({type(error).__name__}). The server's log has the details.")


def _run(incoming: IO[bytes], outgoing: IO[bytes], page: mmap.mmap) -> None:
    send = partial(wire.send, outgoing)
    messages = wire.receive(incoming)
    spec = next(messages, None)
    if not isinstance(spec, WorkerSpec):
        return
    inbox = Inbox(messages, spec.threads)
    try:
        inbox.runner = start(spec, inbox, send, page)
    except Exception as error:
        send(_for_users(error, "The model could not be loaded"))
        return
    with closing(inbox.runner) as runner:
        runner.threads = inbox.threads
        send(runner.info)
        serve(runner, inbox, send)


def main() -> None:
    # Native libraries print to standard output, so the replies move to a descriptor of their own.
    outgoing = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    logging.basicConfig(format="%(levelname)s %(message)s")
    for name in ("quartet", "native", "engines"):
        logging.getLogger(name).setLevel(logging.DEBUG)
    with suppress(BrokenPipeError):
        _run(sys.stdin.buffer, outgoing, mmap.mmap(int(sys.argv[1]), PAGE_BYTES))
    # The inbox thread holds standard input's lock, which a normal exit would wait for.
    os._exit(0)


if __name__ == "__main__":
    main()
