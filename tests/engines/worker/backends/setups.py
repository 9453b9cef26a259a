"""One way to start each back end. Each is a context manager that takes a folder and gives a model's name."""

import os
import shutil
import subprocess
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

import httpx2
import pytest

from benchmarks.materials import files_of
from tests.support import CHAT, graphs, tiny, wait_until
from tests.support.server import free_port, serving


def legacy_library(folder, name):
    source = Path(__file__).with_name(f"{name}.c")
    subprocess.run(["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", source, "-o", folder / f"{name}.so"], check=True)
    (folder / "model.bmodel").write_text("weights")
    (folder / "qwen.tiktoken").write_text("IQ== 0\nIg== 1\n")
    graphs.train_sentencepiece(folder / "tokenizer.model", ["<reserved_106>", "<reserved_107>"])
    return f"sophgo:{folder / 'model.bmodel'}"


def simulated(kind):
    if not (folder := os.environ.get("SOPHGO_SIMULATOR")):
        pytest.skip("needs Sophgo's simulator: make test-sophgo")
    return Path(folder) / kind


@contextmanager
def second_quartet(folder):
    with serving("--context", 512, chat=CHAT) as server:
        yield f"openai:{server.url}/v1#chat"


@contextmanager
def llama_server_with(name):
    if not shutil.which("llama-server"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("llama-server is not on the PATH")
    model = files_of(name, "chat").weights[0]
    port = free_port()

    def ready():
        with suppress(httpx2.TransportError):
            return httpx2.get(f"http://127.0.0.1:{port}/health").is_success

    command = ["llama-server", "-m", model, "--port", str(port), "-c", "1024", "-np", "2", "-t", "1"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(ready)
            yield f"openai:http://127.0.0.1:{port}#any-name"
        finally:
            process.kill()


SETUPS = {
    "llama.cpp": lambda folder: nullcontext(CHAT),
    "recurrent": lambda folder: nullcontext(tiny.text_gguf(folder / "mamba.gguf", "mamba")),
    "onnx": lambda folder: nullcontext(graphs.modern(folder)),
    "chatglm": lambda folder: nullcontext(graphs.chatglm(folder)),
    "libtpuchat": lambda folder: nullcontext(legacy_library(folder, "libtpuchat")),
    "libqwenc": lambda folder: nullcontext(legacy_library(folder, "libqwenc")),
    "quartet": second_quartet,
    "llama-server": lambda folder: llama_server_with(CHAT),
    "libbmrt": lambda folder: nullcontext(f"sophgo:{simulated('logits')}"),
}
