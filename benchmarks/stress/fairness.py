"""Others hold one queue or gate, within their limits, and a newcomer sends a small request through it."""

import io
import itertools
import math
import re
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass

import httpx2
import numpy as np
import soundfile

from benchmarks.stress import inputs
from benchmarks.stress.connection import Connection, Refused
from benchmarks.stress.files import blank_picture, noise_picture, packed_zeros, rows_part, scanned_pdf
from benchmarks.stress.report import FIRST_TOKEN_SECONDS, NEWCOMER_SECONDS, Finding, Options, number
from benchmarks.stress.sending import Request, answer_to, json_request, posted
from benchmarks.stress.server import Server
from benchmarks.stress.visitor import SPEECH
from benchmarks.stress.watch import BYSTANDER, first_token_seconds

NEWCOMER = 998  # a visitor's number
HEAD_START_SECONDS = 3.0
PATIENCE_SECONDS = 15
QUESTIONS = 2  # of the bystander

_serials = itertools.count()  # so that no request finds an earlier one in a cache


@dataclass(frozen=True)
class Case:
    addresses: int
    each: int  # requests from one address
    costly: Callable[[], Request]
    small: Callable[[], Request]


def endless_answer(**more: object) -> Request:
    return inputs.chat(f"{next(_serials)}: tell a story.", grammar="root ::= [a-z ] root", max_tokens=4000, **more)


def greeting(**more: object) -> Request:
    return inputs.chat(f"{next(_serials)}: say hello.", max_tokens=1, **more)


def note() -> Request:
    return inputs.document("note.txt", f"The code is {next(_serials)}.".encode())


def long_scan() -> Request:
    return inputs.document("scan.pdf", scanned_pdf(pages=10))


def _embeddings(texts: list[str]) -> Request:
    return json_request("/v1/embeddings", {"model": "embedding", "input": texts})


def _recording(repeats: int) -> Request:
    samples, rate = soundfile.read(io.BytesIO(SPEECH), dtype="int16")
    soundfile.write(file := io.BytesIO(), np.concatenate([samples] * repeats), rate, format="WAV")
    return inputs.upload("/v1/audio/transcriptions", "file", file.getvalue())


CASES = {
    "long answers in every slot": Case(8, 1, endless_answer, greeting),
    "a full queue": Case(3, 24, endless_answer, greeting),
    "long prompts that fill the KV pool": Case(3, 1, lambda: inputs.chat(inputs.words(4060)), greeting),
    "repeatable answers": Case(4, 2, lambda: endless_answer(repeatable=True), lambda: greeting(repeatable=True)),
    "steering vectors": Case(
        2, 2, inputs.LAB["lab: 64 long steering examples"], lambda: json_request("/v1/lens", {"input": "The sky is"})
    ),
    "scans": Case(4, 2, long_scan, note),
    "pictures to decode": Case(
        2,
        4,
        lambda: inputs.pictures(blank_picture("I;16", inputs.HUGE)),
        lambda: inputs.chat([rows_part(packed_zeros((1, inputs.WIDTH), np.float32))], max_tokens=1),
    ),
    "pictures to encode": Case(
        3, 4, lambda: inputs.pictures(noise_picture(1024), detail="high"), lambda: inputs.pictures(noise_picture(64))
    ),
    "recordings": Case(3, 8, lambda: _recording(20), lambda: _recording(1)),
    "embeddings": Case(3, 8, lambda: _embeddings([inputs.words(250)] * 256), lambda: _embeddings(["A cat."] * 16)),
}


def run(server: Server, options: Options) -> list[Finding]:
    print("| Others hold | Addresses x requests | Newcomer, s | Bystander's chat, s |\n|---|---|--:|--:|")
    newcomers, bystanders = {}, {}
    for name, case in CASES.items():
        if re.search(options.cases, name):
            newcomers[name], bystanders[name] = _waits(server, case)
            figures = f"{number(newcomers[name])} | {number(bystanders[name])}"
            print(f"| {name} | {case.addresses} x {case.each} | {figures} |", flush=True)
    return [
        Finding.worst("A newcomer's small request, s", newcomers, NEWCOMER_SECONDS),
        Finding.worst("A bystander's worst first token, s", bystanders, FIRST_TOKEN_SECONDS),
    ]


def _waits(server: Server, case: Case) -> tuple[float, float]:
    """The newcomer's until the end of the answer, which is later than its start, and the bystander's."""
    costly, small = case.costly(), case.small()
    holders = [Connection(server.url, address) for address in range(1, case.addresses + 1)]
    newcomer, bystander = Connection(server.url, NEWCOMER), Connection(server.url, BYSTANDER)
    answer_to(newcomer, case.small())  # which loads what waits until it is needed
    server.wait_for_rest()
    with ExitStack() as held:
        for holder in holders * case.each:
            held.enter_context(posted(holder, costly))
        time.sleep(HEAD_START_SECONDS)
        return seconds_to_answer(newcomer, small), max(first_token_seconds(bystander) for _ in range(QUESTIONS))


def seconds_to_answer(sender: Connection, request: Request) -> float:
    """Infinite if it is refused, or takes too long."""
    began = time.perf_counter()
    try:
        answer_to(sender, request, timeout=PATIENCE_SECONDS)
    except (Refused, httpx2.TransportError) as error:
        print(f"- {request.path}: {error!r}")
        return math.inf
    return time.perf_counter() - began
