"""Running contenders in alternation, and reporting medians, spread and ratios."""

import json
import os
import socket
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx2
import psutil

ROOT = Path(__file__).resolve().parents[1]
PEER_PYTHON = ROOT / ".venv-peers" / "bin" / "python"
OPENVINO_PYTHON = ROOT / ".venv-openvino" / "bin" / "python"
PEERS = ROOT / "benchmarks" / "peers"
LLAMA_SERVER = PEER_PYTHON.with_name("llama-server")
SETTLE_SECONDS = 0.2  # the last contender's threads spin on for a while

Figures = Mapping[str, float]


@dataclass(frozen=True)
class Options:
    data: Path | None  # holds speech/ and images/, each with a manifest.tsv
    rounds: int
    threads: int


class NeedsData(Exception):
    """What is left of a suite needs `--data`."""


@dataclass(frozen=True)
class Service:
    url: str
    pid: int
    start_seconds: float

    def megabytes(self) -> float:
        return resident_megabytes(self.pid)


@dataclass(frozen=True)
class Peer:
    """A peer that has no server: a script in peers/ that answers each line of JSON with another."""

    process: subprocess.Popen[str]

    @property
    def pid(self) -> int:
        return self.process.pid

    def __call__(self, request: object) -> Any:
        assert self.process.stdin and self.process.stdout
        print(json.dumps(request), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())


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


@contextmanager
def services(commands: Mapping[str, Sequence[object]]) -> Iterator[dict[str, Service]]:
    with ExitStack() as stack:
        yield {name: stack.enter_context(service(command)) for name, command in commands.items()}


def quartet(
    threads: int, *flags: object, chat: str = "none", vision: str = "none", speech: str = "none"
) -> list[object]:
    """The command that serves these models."""
    models = ["--chat", chat, "--vision", vision, "--speech", speech]
    return [sys.executable, ROOT / "app.py", "--threads", threads, *models, *flags]


@contextmanager
def model_settings(name: str, **settings: object) -> Iterator[list[object]]:
    """The flags that give one of Quartet's models these settings."""
    lines = [f"{key} = {json.dumps(value)}" for key, value in settings.items()]
    with TemporaryDirectory() as folder:
        config = Path(folder, "quartet.toml")
        config.write_text("\n".join([f"[models.{json.dumps(name)}]", *lines]))
        yield ["--config", config]


def llama_server(weights: Path, threads: int, *flags: object) -> list[object]:
    """The command that serves this file. Left alone it would set memory aside for the model's whole trained context."""
    return [LLAMA_SERVER, "--model", weights, "--threads", threads, "--ctx-size", 8192, "--offline", *flags]


@contextmanager
def peer(script: str, *arguments: object, python: Path = PEER_PYTHON) -> Iterator[Peer]:
    command = [*map(str, (python, PEERS / script, *arguments))]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        yield Peer(process)


def resident_megabytes(pid: int) -> float:
    """Of a process and its children. A mapped file counts once, and in full even if a rival has mapped it too."""
    parent = psutil.Process(pid)
    anonymous = 0
    files: defaultdict[str, int] = defaultdict(int)
    for process in [parent, *parent.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            for mapping in process.memory_maps():
                anonymous += mapping.anonymous
                files[mapping.path] = max(files[mapping.path], mapping.rss - mapping.anonymous)
    return (anonymous + sum(files.values())) / 1e6


def each_server(servers: Mapping[str, Service], work: Callable[[str], Figures]) -> dict[str, Callable[[], Figures]]:
    """Contenders that do the same work, each at its own server's URL."""
    return {name: partial(work, server.url) for name, server in servers.items()}


def compare_memory(processes: Mapping[str, Service | Peer], baseline: str) -> None:
    sizes = {name: partial(dict, MB=resident_megabytes(process.pid)) for name, process in processes.items()}
    compare("Memory after use", sizes, 1, baseline)


def compare(
    title: str, contenders: Mapping[str, Callable[[], Figures]], rounds: int, baseline: str, rivals: Sequence[str] = ()
) -> None:
    """Run the contenders in turn, and print their table."""
    runs: dict[str, list[Figures]] = {name: [] for name in contenders}
    for number in range(rounds):
        # Alternating the order too cancels a machine that is slowly warming up or cooling down.
        for name in list(contenders)[:: -1 if number % 2 else 1]:
            time.sleep(SETTLE_SECONDS)
            runs[name].append(contenders[name]())
    print_table(title, runs, baseline, rivals)


def print_table(title: str, runs: Mapping[str, Sequence[Figures]], baseline: str, rivals: Sequence[str] = ()) -> None:
    """Markdown: each figure's median and range over the rounds.

    The first figure is also divided, round by round, by the baseline's, and by that of the highest of `rivals`.
    """
    first, *rest = dict.fromkeys(column for rounds in runs.values() for column in rounds[0])
    leading = {name: [figures[first] for figures in rounds] for name, rounds in runs.items()}
    references = {f"x {baseline}": leading[baseline]}
    if len(rivals) > 1:
        references["x the best peer"] = max((leading[name] for name in rivals), key=statistics.median)
    headings = [first, *references, *rest]
    print(f"\n### {title}\n\n| | {' | '.join(headings)} |\n|---|{'--:|' * len(headings)}")
    for name, rounds in runs.items():
        ratios = [_ratios(leading[name], reference) for reference in references.values()]
        others = [[figures[column] for figures in rounds if column in figures] for column in rest]
        cells = map(_summary, [leading[name], *ratios, *others])
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def _ratios(values: Sequence[float], references: Sequence[float]) -> list[float]:
    return [value / reference for value, reference in zip(values, references, strict=True) if reference]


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
