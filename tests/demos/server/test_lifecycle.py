"""Starting, failing and stopping."""

import signal
import socket
import subprocess
import sys

import httpx2
import openai
import psutil
import pytest

from tests.support import CHAT, ROOT, wait_until
from tests.support.server import free_port, serving

HELLO = {"model": "chat", "messages": [{"role": "user", "content": "Hi"}], "max_tokens": 2}


def gone(process):
    return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_one_failed_model_spares_the_rest_and_no_worker_outlives_the_server(tmp_path, how):
    (tmp_path / "ggml-bad.bin").write_text("not a model")
    with serving(chat=CHAT, speech=tmp_path, env={"GRADIO_TEMP_DIR": str(tmp_path / "uploads")}) as server:
        health = httpx2.get(f"{server.url}/health")
        assert (health.status_code, [model["state"] for model in health.json()["models"]]) == (503, ["ready", "failed"])
        assert str(tmp_path) not in health.text
        with pytest.raises(openai.InternalServerError, match="ggml format"):
            server.client().audio.transcriptions.create(model="speech", file=b"RIFF")
        busy = server.client().chat.completions.create(
            **HELLO | {"max_tokens": 4000}, logit_bias={"30": 100}, stream=True
        )
        with busy:
            workers = server.workers()
            server.process.send_signal(how)
            server.process.wait(30)
        assert workers
        wait_until(lambda: all(map(gone, workers)), 10)
        assert "Traceback" not in server.log.read_text()


def test_a_port_in_use_is_a_plain_message():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        flags = f"--port {taken.getsockname()[1]} --chat none --vision none --speech none".split()
        result = subprocess.run([sys.executable, ROOT / "app.py", *flags], capture_output=True, text=True)
    assert (result.returncode, "Is the port in use?" in result.stderr) == (1, True)


def test_a_spaces_variables_are_followed():
    port = free_port()
    space = {"SPACE_ID": "owner/name", "SYSTEM": "spaces", "CPU_CORES": "1", "GRADIO_SSR_MODE": "true"}
    space |= {"GRADIO_SERVER_NAME": "127.0.0.1", "GRADIO_SERVER_PORT": str(port), "GRADIO_CACHE_EXAMPLES": "true"}
    with serving(chat=CHAT, port=port, env=space) as server:
        assert server.client().chat.completions.create(**HELLO).choices
        assert "Quartet" in httpx2.get(server.url).text
