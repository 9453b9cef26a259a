"""One address does its worst over /v1/realtime, within the limits and past them, while a bystander is served."""

import json
import logging
import re
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from socket import SHUT_RDWR

from websockets.exceptions import InvalidStatus
from websockets.frames import Frame, Opcode
from websockets.sync.client import ClientConnection

from benchmarks.stress.connection import Connection
from benchmarks.stress.report import FIRST_TOKEN_SECONDS, HEALTH_SECONDS, REQUEST_MB, Finding, Options
from benchmarks.stress.server import Server
from benchmarks.stress.visitor import RIGHT, Visitor, spoken_event
from benchmarks.stress.watch import BYSTANDER, watching

SOCKETS = 4  # that one address may have
FLOOD_SECONDS = 5
BURST_BYTES = 1_000_000
REST_AFTER_SECONDS = 5  # of the hang-up

# What each socket sends, over and over. It never reads.
FLOODS: dict[str, Callable[[], list[object]]] = {
    "minutes of speech at once": lambda: [spoken_event(repeats=25)],
    "responses that are never read": lambda: [{"type": "response.create", "response": {"conversation": "none"}}],
    "responses that are cancelled": lambda: [{"type": "response.create"}, {"type": "response.cancel"}],
    "long instructions": lambda: [{"type": "session.update", "session": {"instructions": "word " * 90_000}}],
    "a million values": lambda: [{"type": "response.create", "response": {"input": [0] * 999_000}}],
    "a message of 17 MB": lambda: ["a" * 17_000_000],
}


def run(server: Server, options: Options) -> list[Finding]:
    logging.getLogger("websockets.client").disabled = True  # it would print a traceback for each hang-up
    bystander = Visitor(server.url, BYSTANDER)
    outcomes = [bystander.outcome(bystander.converse)]  # which also loads the voice
    restarts = server.restarts()
    first_tokens, health_checks, growth, rests = {}, {}, {}, {}
    for number, (name, events) in enumerate(FLOODS.items(), 1):
        if not re.search(options.cases, name):
            continue
        messages = list(map(json.dumps, events()))
        with watching(server) as watched:
            _flood(Connection(server.url, number), messages)
        outcomes.append(bystander.outcome(bystander.converse))
        first_tokens[name] = max(watched.first_tokens)
        health_checks[name] = max(watched.health_checks)
        growth[name] = max(watched.megabytes) - watched.megabytes[0]
        rests[name] = server.wait_for_rest(2 * REST_AFTER_SECONDS)
    return [
        Finding("Sockets that one address can open", _most_sockets(Connection(server.url, 100)), SOCKETS),
        Finding.worst("A bystander's first token, s", first_tokens, FIRST_TOKEN_SECONDS),
        Finding.worst("/health, s", health_checks, HEALTH_SECONDS),
        Finding.worst("Memory, MB", growth, REQUEST_MB),
        Finding.worst("Until the server rests, s", rests, REST_AFTER_SECONDS),
        Finding("A bystander's spoken turns that went wrong", sum(outcome != RIGHT for outcome in outcomes), 0),
        Finding("Workers restarted", server.restarts() - restarts, 0),
    ]


def _flood(sender: Connection, messages: list[str]) -> None:
    """The frames are made beforehand, or making them would hold up the bystander's threads."""
    frames = b"".join(Frame(Opcode.TEXT, message.encode()).serialize(mask=True) for message in messages)
    frames *= 1 + BURST_BYTES // len(frames)

    def send(socket: ClientConnection) -> None:
        with suppress(OSError):
            while True:
                socket.socket.sendall(frames)

    sockets = [sender.realtime() for _ in range(SOCKETS)]
    with ThreadPoolExecutor(SOCKETS) as threads:
        threads.map(send, sockets)
        time.sleep(FLOOD_SECONDS)
        for socket in sockets:
            with suppress(OSError):
                socket.socket.shutdown(SHUT_RDWR)  # a closing handshake would wait behind the flood
    for socket in sockets:
        socket.socket.close()


def _most_sockets(sender: Connection) -> int:
    opened = 0
    with ExitStack() as sockets, suppress(InvalidStatus):
        while opened < 10 * SOCKETS:
            sockets.enter_context(sender.realtime())
            opened += 1
    return opened
