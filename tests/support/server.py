"""The real app, as a process on a loopback port."""

import asyncio
import os
import socket
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx2
import openai
import psutil
from gradio_client import Client, handle_file
from prometheus_client.parser import text_string_to_metric_families

from tests.support import EXAMPLES, ROOT, wait_until


def run_async(coroutine):
    """On a thread of its own, since Playwright keeps an event loop running on the main one."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, coroutine).result()


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@dataclass
class Server:
    url: str
    process: subprocess.Popen
    log: Path

    def client(self, key="none"):
        return openai.OpenAI(base_url=f"{self.url}/v1", api_key=key, max_retries=0)

    def health(self):
        """None until the port answers."""
        assert self.process.poll() is None, self.log.read_text()
        with suppress(httpx2.TransportError):
            return httpx2.get(f"{self.url}/health").json()

    def settled(self):
        health = self.health()
        return health and all(model["state"] != "loading" for model in health["models"])

    def metric(self, name, **labels):
        """Summed over the models."""
        families = text_string_to_metric_families(httpx2.get(f"{self.url}/metrics").text)
        samples = (sample for family in families for sample in family.samples if sample.name == name)
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())

    def workers(self):
        return psutil.Process(self.process.pid).children(recursive=True)


@contextmanager
def serving(*flags, chat="none", vision="none", speech="none", port=None, env=None, command=None, wait=True):
    """Yields once every model has loaded or failed, or with `wait=False` once the port answers."""
    port = port or free_port()
    command = command or [sys.executable, ROOT / "app.py"]
    arguments = [] if "GRADIO_SERVER_PORT" in (env or {}) else ["--port", port]
    models = {"--chat": chat, "--vision": vision, "--speech": speech}
    # A test that wants one of these names it with a flag.
    env = {
        "QUARTET_EMBEDDING": "none",
        "QUARTET_RERANKER": "none",
        "QUARTET_SPEAKERS": "none",
        "QUARTET_VOICE": "none",
    } | (env or {})
    arguments += [*(word for flag, model in models.items() if model for word in (flag, model)), *flags]
    with tempfile.TemporaryDirectory() as folder, (Path(folder) / "server.log").open("w") as log:
        process = subprocess.Popen(
            [*map(str, [*command, *arguments])],
            cwd=folder,
            env={**os.environ, "PYTHONUNBUFFERED": "1", **(env or {})},
            stdout=log,
            stderr=subprocess.STDOUT,
        )
        server = Server(f"http://127.0.0.1:{port}", process, Path(log.name))
        try:
            wait_until(server.settled if wait else server.health, 500)
            yield server
        finally:
            process.terminate()
            process.wait(30)
            print(server.log.read_text())


def begin_request(server, path, length, headers=None, start=b""):
    """The socket of a POST whose body has not all been sent."""
    lines = [f"POST {path} HTTP/1.1", "Host: 127.0.0.1", f"Content-Length: {length}"]
    lines += [f"{name}: {value}" for name, value in (headers or {}).items()]
    connection = socket.create_connection(("127.0.0.1", httpx2.URL(server.url).port), timeout=90)
    connection.sendall("\r\n".join([*lines, "", ""]).encode() + start)
    return connection


def assert_four_tabs_answer(url):
    tabs = Client(url, verbose=False, analytics_enabled=False)
    assert tabs.view_api(return_format="dict")["named_endpoints"].keys() == {
        "/chat",
        "/transcribe",
        "/vision",
        "/inject",
    }
    assert "Paris" in tabs.predict("What is the capital of France?", temperature=0, max_tokens=12, api_name="/chat")
    assert "station" in tabs.predict(handle_file(EXAMPLES / "speech.wav"), api_name="/transcribe")
    assert "cat" in tabs.predict(handle_file(EXAMPLES / "cat.jpg"), "What animal is this?", api_name="/vision").lower()
    assert "Tokyo" in tabs.predict("What is the capital of {a}?", "a = Japan", api_name="/inject")[0]
