"""The server under stress, and what its processes use."""

import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.harness import ROOT, Service, service
from benchmarks.stress.connection import Connection

REST_SECONDS = 0.2


class Server:
    """Quartet on loopback, with every process that it has started."""

    def __init__(self, running: Service, temporary: Path) -> None:
        self.url = running.url
        self._process = psutil.Process(running.pid)
        self._temporary = temporary
        self._visitor = Connection(running.url, visitor=0)

    def processes(self) -> list[psutil.Process]:
        return [self._process, *self._process.children()]

    def model_workers(self) -> list[psutil.Process]:
        """The oldest first."""
        workers = []
        for child in self._process.children():
            with suppress(psutil.NoSuchProcess):
                if any(argument.endswith("worker.main") for argument in child.cmdline()):
                    workers.append(child)
        return sorted(workers, key=psutil.Process.create_time)

    def busiest_worker(self) -> psutil.Process:
        return max(self.model_workers(), key=lambda process: process.cpu_percent(REST_SECONDS))

    def cpu_seconds(self) -> float:
        """Of all its processes so far, those that have ended included."""
        seconds = 0.0
        for process in self.processes():
            with suppress(psutil.NoSuchProcess):
                used = process.cpu_times()
                seconds += used.user + used.system + used.children_user + used.children_system
        return seconds

    def wait_for_rest(self, seconds: float = 60) -> float:
        """How long it took until the server used next to no CPU."""
        began = time.perf_counter()
        while (waited := time.perf_counter() - began) < seconds:
            before = self.cpu_seconds()
            time.sleep(REST_SECONDS)
            if self.cpu_seconds() - before < REST_SECONDS / 5:
                break
        return waited

    def restarts(self) -> int:
        families = text_string_to_metric_families(self._visitor.get("/metrics").text)
        [restarts] = [family for family in families if family.name == "quartet_worker_restarts"]
        return round(sum(sample.value for sample in restarts.samples))

    def temporary_megabytes(self) -> float:
        size = 0
        for path in self._temporary.rglob("*"):
            with suppress(FileNotFoundError):
                size += path.stat().st_size
        return size / 1e6


@contextmanager
def serving(*flags: object) -> Iterator[Server]:
    """On the default models, unless the flags name others."""
    command = [sys.executable, ROOT / "app.py", "--config", Path(__file__).with_name("server.toml"), *flags]
    with tempfile.TemporaryDirectory() as folder, service(command, variables={"TMPDIR": folder}) as running:
        yield Server(running, Path(folder))
