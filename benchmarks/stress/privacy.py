"""One visitor sends something, and another looks for a trace of it: in `usage`, in /metrics, and in the time taken."""

import re
import secrets
from collections.abc import Callable
from contextlib import ExitStack

from benchmarks.stress import inputs
from benchmarks.stress.connection import Connection, Refused
from benchmarks.stress.fairness import endless_answer, greeting, seconds_to_answer
from benchmarks.stress.files import noise_picture, scanned_pdf
from benchmarks.stress.report import Finding, Options
from benchmarks.stress.sending import Request, answer_to, posted
from benchmarks.stress.server import Server

MOST_SPEED_UP = 2  # a cache that served would give ten times and more

Asker = Callable[[str], int]  # from a prompt to its cached tokens


def run(server: Server, options: Options) -> list[Finding]:
    return [case(server) for name, case in CASES.items() if re.search(options.cases, name)]


def _prefixes(server: Server) -> Finding:
    def asker(address: int = 1, browser: str = "", **more: object) -> Asker:
        sender = Connection(server.url, address)
        if browser:
            sender.http.headers["X-Quartet-Browser"] = browser

        def cached_tokens(prompt: str) -> int:
            usage = answer_to(sender, inputs.chat(prompt, max_tokens=1, **more))["usage"]
            return int(usage["prompt_tokens_details"]["cached_tokens"])

        return cached_tokens

    pairs = {
        "addresses": (asker(1), asker(2)),
        "browsers": (asker(browser="a"), asker(browser="b")),
        "cache_salt": (asker(cache_salt="a"), asker(cache_salt="b")),
        "prompt_cache_key": (asker(prompt_cache_key="a"), asker()),
    }
    told = {name: _tokens_told(*pair) for name, pair in pairs.items()}
    return Finding.worst("Cached tokens that a right guess at another's prompt gains", told, 0)


def _tokens_told(author: Asker, guesser: Asker) -> int:
    secret = f"{secrets.token_hex(3)} is my door code."
    author(secret)
    return guesser(secret) - guesser(f"Is it {secrets.token_hex(3)}?")


def _files(server: Server) -> Finding:
    makers: dict[str, Callable[[], Request]] = {
        "a picture": lambda: inputs.pictures(noise_picture(64)),
        "a scan": lambda: inputs.document("scan.pdf", scanned_pdf(pages=1, lines=6)),
    }
    author, guesser = Connection(server.url, 1), Connection(server.url, 2)
    speed_ups = {}
    for name, make in makers.items():
        answer_to(author, sent := make())
        speed_ups[name] = seconds_to_answer(guesser, make()) / seconds_to_answer(guesser, sent)
    return Finding.worst("Speed-up for a file that another has sent", speed_ups, MOST_SPEED_UP)


def _metrics(server: Server) -> Finding:
    watcher = Connection(server.url, 2)
    before = set(watcher.get("/metrics").text.splitlines())
    answer_to(Connection(server.url, 1), greeting())
    changed = set(watcher.get("/metrics").text.splitlines()) - before
    return Finding("Lines of /metrics that another's request changes", len(changed), 0, "; ".join(changed))


def _allowance(server: Server) -> Finding:
    sender = Connection(server.url, 1)
    with ExitStack() as held:
        for salt in range(inputs.LIMITS.requests_per_visitor):
            held.enter_context(posted(sender, endless_answer(cache_salt=str(salt))))
        answer_to(Connection(server.url, 2), greeting())  # by when the server has taken them all
        try:
            answer_to(sender, greeting(cache_salt="one more"))
            escaped = True
        except Refused as refusal:
            escaped = "requests_per_visitor" not in refusal.message
    return Finding("Requests past an allowance, under invented salts", escaped, 0)


CASES = {"prefixes": _prefixes, "files": _files, "metrics": _metrics, "allowance": _allowance}
