"""The chat model's worker is frozen in the middle of one answer, and another request arrives behind it."""

import math
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil

from benchmarks.stress.connection import Connection, Refused
from benchmarks.stress.crowd import judged
from benchmarks.stress.report import HANG_SECONDS, HEALTH_SECONDS, Finding, Options
from benchmarks.stress.server import Server
from benchmarks.stress.visitor import RIGHT, Visitor

STORY = {
    "messages": [{"role": "user", "content": "Tell a story."}],
    "grammar": "root ::= [a-z ] root",  # which keeps the answer from ending early
    "max_tokens": 500,
}


def run(server: Server, options: Options) -> list[Finding]:
    server.wait_for_rest()
    newcomer = Visitor(server.url, 2)
    answer = Connection(server.url, 1).stream("/v1/chat/completions", STORY)
    next(chunk for chunk in answer if chunk["choices"][0]["delta"].get("content"))
    worker = server.busiest_worker()
    worker.suspend()
    frozen_at = time.perf_counter()
    admitted = math.inf
    health_checks = []
    try:
        with ThreadPoolExecutor(2) as threads:
            interrupted = threads.submit(_ending_of, answer)
            waiting = threads.submit(newcomer.outcome, newcomer.chat)
            while not waiting.done():
                response = newcomer.server.get("/health")
                health_checks.append(response.elapsed.total_seconds())
                if response.status_code == 503:
                    admitted = min(admitted, time.perf_counter() - frozen_at)
                time.sleep(0.1)
            answered = time.perf_counter() - frozen_at
    finally:
        with suppress(psutil.NoSuchProcess):  # it is still there only if the server never noticed
            worker.resume()
    return [
        *judged([("the interrupted answer", interrupted.result()), ("the request behind it", waiting.result())]),
        Finding("Until /health says 503, s", admitted, HANG_SECONDS),
        Finding("Until the request behind it is answered, s", answered, HANG_SECONDS),
        Finding("Worst /health, s", max(health_checks), HEALTH_SECONDS),
    ]


def _ending_of(answer: Iterator[object]) -> str:
    """The right end is an error that names the cause."""
    try:
        list(answer)
    except Refused as error:
        return RIGHT if "stopped" in error.message else f"refused: {error}"
    return "wrong: it ended without an error"
