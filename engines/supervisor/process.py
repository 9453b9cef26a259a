"""The server's handle on one worker process."""

import logging
import mmap
import os
import queue
import subprocess
import tempfile
import threading
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import IO

import psutil

from engines.installation import module_command, python_path
from engines.models.names import display_name
from engines.protocol import wire
from engines.protocol.heartbeat import PAGE_BYTES, read_step
from engines.supervisor.recovery import Exit
from engines.supervisor.watchdog import Activity, Vitals
from engines.types.model import WorkerSpec
from engines.types.settings import Settings

log = logging.getLogger("quartet.native")

ENVIRONMENT = {
    # About 0.1 ms of spinning at a barrier, which covers most waits. Where another program is busy, two threads share
    # a core, and every barrier costs the whole spin.
    "GOMP_SPINCOUNT": "3000",
    # Large allocations ask for huge pages, which spares the TLB while weights stream past.
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
    # numpy's own pool would compete with ggml's.
    "OPENBLAS_NUM_THREADS": "1",
    # On an abort ggml would attach a debugger, which takes seconds and pushes the cause out of the last lines.
    "GGML_NO_BACKTRACE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
}
_ACTIVITIES: dict[str, Activity] = {
    psutil.STATUS_RUNNING: Activity.RUNNABLE,
    psutil.STATUS_DISK_SLEEP: Activity.RUNNABLE,
    psutil.STATUS_STOPPED: Activity.STOPPED,
}


def worker_environment(settings: Settings) -> dict[str, str]:
    own_build = ("LLAMA_CPP_LIB_PATH", "MTMD_CPP_LIB") if settings.llama_lib else ()
    return {
        **ENVIRONMENT,
        **os.environ,
        **dict.fromkeys(own_build, str(settings.llama_lib)),
        "PYTHONPATH": python_path(),
    }


def _shared_file() -> IO[bytes]:
    """In memory where the system can do that, so that a worker also starts when the disk is full."""
    return os.fdopen(os.memfd_create("heartbeat"), "r+b") if hasattr(os, "memfd_create") else tempfile.TemporaryFile()


class WorkerProcess:
    """A running worker. It exits when its standard input closes, so it cannot outlive a killed server."""

    def __init__(self, spec: WorkerSpec, environment: Mapping[str, str]) -> None:
        with _shared_file() as page:
            page.truncate(PAGE_BYTES)
            self._page = mmap.mmap(page.fileno(), PAGE_BYTES)
            self._process = subprocess.Popen(
                module_command("engines.worker.main", str(page.fileno())),
                pass_fds=[page.fileno()],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=environment,
                start_new_session=True,  # Ctrl-C is for the server, which then stops its workers
            )
        self.pid = self._process.pid
        self._name = display_name(spec.name)  # a remote model's full name holds its address
        self._last_lines: deque[str] = deque(maxlen=8)
        # Sending goes through a queue so that no caller ever waits on a full pipe.
        self._outbox: queue.SimpleQueue[object | None] = queue.SimpleQueue()
        self.send(spec)
        threading.Thread(target=self._write, args=(self._process.stdin,), daemon=True).start()
        self._logger = threading.Thread(target=self._log, args=(self._process.stderr,), daemon=True)
        self._logger.start()

    @property
    def memory(self) -> int:
        """Resident bytes."""
        try:
            return int(psutil.Process(self.pid).memory_info().rss)
        except psutil.Error:  # it has ended
            return 0

    def vitals(self) -> Vitals | None:
        """None once it has ended."""
        if self._process.poll() is not None:
            return None
        try:
            process = psutil.Process(self.pid)
            times = process.cpu_times()
            activity = _ACTIVITIES.get(process.status(), Activity.ASLEEP)
        except psutil.Error:
            return None
        return Vitals(read_step(self._page), times.user + times.system, activity)

    def kill(self) -> None:
        self._process.kill()

    def send(self, message: object) -> None:
        self._outbox.put(message)

    def messages(self) -> Iterator[object]:
        assert self._process.stdout
        with self._process.stdout as pipe:
            yield from wire.receive(pipe)

    def stop(self) -> None:
        self._outbox.put(None)
        try:
            self._process.wait(timeout=3)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()

    def post_mortem(self) -> Exit:
        """Call it once the messages have ended. The worker's last lines go to the log."""
        self.stop()
        self._logger.join(timeout=1)
        ending = Exit(self._process.returncode)
        log.warning("The worker of %s ended (%s) after:\n%s", self._name, ending, "\n".join(self._last_lines))
        return ending

    def _write(self, pipe: IO[bytes]) -> None:
        with suppress(OSError), pipe:
            for message in iter(self._outbox.get, None):
                wire.send(pipe, message)

    def _log(self, pipe: IO[bytes]) -> None:
        level = logging.DEBUG
        with pipe:
            for raw in pipe:
                line = raw.decode(errors="replace").rstrip()
                self._last_lines.append(line)
                # A Python traceback keeps the level of the line that announced it.
                if not line.startswith((" ", "Traceback")) and not line.partition(":")[0].endswith("Error"):
                    level = logging.ERROR if line.startswith("ERROR ") else logging.DEBUG
                log.log(level, "%s: %s", self._name, line)
