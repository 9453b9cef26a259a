"""What a bystander waits for, and the server's memory, while something else goes on."""

import itertools
import math
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

import httpx2
import psutil

from benchmarks.stress.connection import Connection, Refused
from benchmarks.stress.server import Server

BYSTANDER = 999  # a visitor's number
QUESTION_PAUSE_SECONDS = 0.3
HEALTH_PAUSE_SECONDS = 0.1
MEMORY_PAUSE_SECONDS = 0.03

_serials = itertools.count()


@dataclass
class Watched:
    first_tokens: list[float] = field(default_factory=list)  # seconds; infinite where none came
    health_checks: list[float] = field(default_factory=list)  # seconds
    megabytes: list[float] = field(default_factory=list)  # resident, summed over the processes


def first_token_seconds(bystander: Connection) -> float:
    """For a short question to the default chat model, which finds no more than its template in the cache."""
    question = {"role": "user", "content": f"{next(_serials)}: say hello."}
    began = time.perf_counter()
    try:
        bystander.post("/v1/chat/completions", {"messages": [question], "max_tokens": 1})
    except (Refused, httpx2.TransportError):
        return math.inf
    return time.perf_counter() - began


def health_seconds(bystander: Connection) -> float:
    began = time.perf_counter()
    bystander.get("/health")
    return time.perf_counter() - began


@contextmanager
def watching(server: Server) -> Iterator[Watched]:
    """The figures are whole once the block has ended. The first of `megabytes` is from before it began."""
    bystander = Connection(server.url, BYSTANDER)
    memory = _memory_readings(server)
    watched = Watched(megabytes=[next(memory)])
    done = threading.Event()

    def repeat(measure: Callable[[], float], figures: list[float], pause: float) -> None:
        figures.append(measure())
        while not done.wait(pause):
            figures.append(measure())

    with ThreadPoolExecutor(3) as threads:
        watchers = [
            threads.submit(
                repeat, lambda: first_token_seconds(bystander), watched.first_tokens, QUESTION_PAUSE_SECONDS
            ),
            threads.submit(repeat, lambda: health_seconds(bystander), watched.health_checks, HEALTH_PAUSE_SECONDS),
            threads.submit(repeat, lambda: next(memory), watched.megabytes, MEMORY_PAUSE_SECONDS),
        ]
        try:
            yield watched
        finally:
            done.set()
    for watcher in watchers:
        watcher.result()


def _memory_readings(server: Server) -> Iterator[float]:
    while True:
        processes = server.processes()  # listing them costs far more than reading them
        for _ in range(8):
            resident = 0
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    resident += process.memory_info().rss
            yield resident / 1e6
