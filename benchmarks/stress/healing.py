"""A worker is killed as often as it starts, until the server backs off. Then it is left alone."""

import math
import re
import time
from collections.abc import Callable
from contextlib import suppress

import psutil

from benchmarks.stress.connection import Connection, Refused
from benchmarks.stress.fairness import endless_answer, greeting, long_scan, note
from benchmarks.stress.report import HANG_SECONDS, Finding, Options
from benchmarks.stress.sending import Request, answer_to, posted
from benchmarks.stress.server import Server
from engines.supervisor.recovery import PATIENCE

POLL_SECONDS = 0.1
SAYS_WHEN = re.compile(r"again in \d+ s")

# A request that keeps the worker busy, and so shows which it is, and a small one.
CASES = {"the chat model": (endless_answer, greeting), "the document reader": (long_scan, note)}


def run(server: Server, options: Options) -> list[Finding]:
    findings = []
    for name, (costly, small) in CASES.items():
        if re.search(options.cases, name):
            findings += _fail_and_heal(server, name, costly(), small)
    return findings


def _fail_and_heal(server: Server, name: str, costly: Request, small: Callable[[], Request]) -> list[Finding]:
    sender = Connection(server.url, 1)
    answer_to(sender, small())
    server.wait_for_rest()
    with posted(sender, costly):
        time.sleep(1)
        worker = server.busiest_worker()
        known = set(server.model_workers())
        worker.kill()
    for _ in range(PATIENCE - 1):
        _seconds_until(lambda: set(server.model_workers()) - known)
        for successor in set(server.model_workers()) - known:
            known.add(successor)
            with suppress(psutil.NoSuchProcess):
                successor.kill()
    time.sleep(1)
    status = sender.get("/health").status_code
    refusal = _refusal(sender, small())
    healed = _seconds_until(lambda: not _refusal(sender, small()) and sender.get("/health").is_success)
    return [
        Finding(f"/health is not 503 while {name} is failing", status != 503, 0),
        Finding("Its refusal does not say when to try again", not SAYS_WHEN.search(refusal), 0, refusal),
        Finding("Until it answers again by itself, s", healed, HANG_SECONDS),
    ]


def _refusal(sender: Connection, request: Request) -> str:
    """Empty if it is answered."""
    try:
        answer_to(sender, request)
    except Refused as refusal:
        return refusal.message
    return ""


def _seconds_until(condition: Callable[[], object]) -> float:
    """Infinite past twice the target."""
    began = time.perf_counter()
    while not condition():
        if time.perf_counter() - began > 2 * HANG_SECONDS:
            return math.inf
        time.sleep(POLL_SECONDS)
    return time.perf_counter() - began
