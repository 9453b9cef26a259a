"""Running contenders in alternation, and reporting medians, spread and ratios."""

import json
import os
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx2
import psutil

ROOT = Path(__file__).resolve().parents[1]
PEER_PYTHON = ROOT / ".venv-peers" / "bin" / "python"
PEERS = ROOT / "benchmarks" / "peers"

Figures = Mapping[str, float]


@dataclass(frozen=True)
class Options:
    data: Path | None  # holds speech/ and images/, each with a manifest.tsv
    rounds: int
    threads: int


@dataclass(frozen=True)
class Service:
    url: str
    pid: int
    start_seconds: float

    def megabytes(self) -> float:
        """Proportional set size of the process and its children, so shared libraries count once."""
        parent = psutil.Process(self.pid)
        return float(sum(each.memory_full_info().pss for each in [parent, *parent.children(True)]) / 1e6)


@contextmanager
def service(
    command: Sequence[object], ready: str = "/health", variables: Mapping[str, str] | None = None
) -> Iterator[Service]:
    """A server on a free loopback port, which is passed as `--port`."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    url, began = f"http://127.0.0.1:{port}", time.perf_counter()
    quiet = subprocess.DEVNULL
    arguments = [*map(str, command), "--port", str(port)]
    with subprocess.Popen(arguments, stdout=quiet, stderr=quiet, env={**os.environ, **(variables or {})}) as process:
        try:
            while not _answers(url + ready):
                if process.poll() is not None or time.perf_counter() - began > 900:
                    raise RuntimeError(f"{command} did not start")
                time.sleep(0.1)
            yield Service(url, process.pid, time.perf_counter() - began)
        finally:
            process.terminate()


def quartet(
    threads: int, *flags: object, chat: str = "none", vision: str = "none", speech: str = "none"
) -> list[object]:
    """The command that serves these models."""
    models = ["--chat", chat, "--vision", vision, "--speech", speech]
    return [sys.executable, ROOT / "app.py", "--threads", threads, *models, *flags]


@contextmanager
def peer(script: str, *arguments: object, python: Path = PEER_PYTHON) -> Iterator[Callable[[object], Any]]:
    """A peer that has no server: a script in peers/ that answers each line of JSON with another."""
    command = [*map(str, (python, PEERS / script, *arguments))]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def ask(request: object) -> Any:
            assert process.stdin and process.stdout
            print(json.dumps(request), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        yield ask


def compare(title: str, contenders: Mapping[str, Callable[[], Figures]], rounds: int, baseline: str) -> None:
    """Print a Markdown table: each figure's median and range, and the first figure's ratio to the baseline's."""
    runs: dict[str, list[Figures]] = {name: [] for name in contenders}
    for number in range(rounds):
        # Alternating the order too cancels a machine that is slowly warming up or cooling down.
        for name in list(contenders)[:: -1 if number % 2 else 1]:
            runs[name].append(contenders[name]())
    columns = list(dict.fromkeys(column for figures in runs.values() for column in figures[0]))
    reference = statistics.median(figures[columns[0]] for figures in runs[baseline])
    print(f"\n### {title}\n\n| | {columns[0]} | ratio |" + "".join(f" {column} |" for column in columns[1:]))
    print("|---|" + "--:|" * (len(columns) + 1))
    for name, figures in runs.items():
        first, *rest = ([each[column] for each in figures if column in each] for column in columns)
        cells = [name, _summary(first), f"{statistics.median(first) / reference:.2f}", *map(_summary, rest)]
        print("| " + " | ".join(cells) + " |", flush=True)


def _summary(values: Sequence[float]) -> str:
    if not values:
        return ""
    low, middle, high = (_short(value) for value in (min(values), statistics.median(values), max(values)))
    return middle if low == high else f"{middle} ({low} to {high})"


def _short(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _answers(url: str) -> bool:
    with suppress(httpx2.TransportError):
        return httpx2.get(url).status_code == 200
    return False
