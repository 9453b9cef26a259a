"""What the server tells a worker."""

import os
import queue
import threading
import time
from collections.abc import Iterator

from engines.protocol import wire
from engines.protocol.runner import Runner

GRACE_SECONDS = 1.0  # for freeing handles once the server is gone; a native call may take far longer


class Inbox:
    """Reads the server's messages on its own thread, so a cancel is seen during a native call."""

    def __init__(self, messages: Iterator[object], threads: int) -> None:
        self.arrivals: queue.SimpleQueue[wire.Submit | None] = queue.SimpleQueue()  # None: the server is gone
        self.cancelled: dict[int, threading.Event] = {}  # by job
        self.may_load = threading.Event()
        self.threads = threads
        self.runner: Runner | None = None
        threading.Thread(target=self._read, args=(messages,), daemon=True).start()

    def _read(self, messages: Iterator[object]) -> None:
        for message in messages:
            self._handle(message)
            self._tell_runner()
        for cancelled in list(self.cancelled.values()):
            cancelled.set()
        self.arrivals.put(None)
        self._tell_runner()
        time.sleep(GRACE_SECONDS)
        os._exit(0)

    def _handle(self, message: object) -> None:
        match message:
            case wire.Load():
                self.may_load.set()
            case wire.Submit(number):
                self.cancelled[number] = threading.Event()
                self.arrivals.put(message)
            case wire.Cancel(number) if cancelled := self.cancelled.get(number):
                cancelled.set()
            case wire.Share(threads):
                self.threads = threads

    def _tell_runner(self) -> None:
        if self.runner:
            self.runner.threads = self.threads
            self.runner.wake()
