"""deploy/nginx.conf, in a real nginx."""

import os
import shutil
import subprocess
from contextlib import ExitStack

import httpx2
import pytest
from gradio_client import Client

from tests.support import CHAT, ROOT, wait_until
from tests.support.server import Server, free_port, serving

HELLO = {"model": "chat", "messages": [{"role": "user", "content": "Hi"}], "max_tokens": 2}


def test_two_replicas_behind_nginx(tmp_path):
    if not (nginx := shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("nginx is not installed")
    with ExitStack() as running:
        replicas = [running.enter_context(serving(chat=CHAT, env={"QUARTET_TRUSTED_PROXIES": "1"})) for _ in range(2)]
        site, address = (ROOT / "deploy/nginx.conf").read_text(), f"127.0.0.1:{free_port()}"
        for port, replica in zip((7861, 7862), replicas, strict=True):
            site = site.replace(f"127.0.0.1:{port};", replica.url.removeprefix("http://") + ";")
        scratch = "".join(f"{kind}_temp_path t;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        http = f"access_log off; {scratch}\n{site.replace('8080', address)}"
        (tmp_path / "nginx.conf").write_text(f"daemon off; pid pid; events {{}} http {{ {http} }}")
        process = running.enter_context(subprocess.Popen([nginx, "-p", tmp_path, "-c", "nginx.conf", "-e", "log"]))
        running.callback(process.terminate)
        front = Server(f"http://{address}", process, tmp_path / "log")
        wait_until(front.health)

        def replica_of(browser):
            return browser.get("/config").json()["app_id"]

        seen = set()
        for _ in range(20):
            with httpx2.Client(base_url=front.url) as browser:
                browser.get("/health", headers={"Accept": "text/html"})
                seen.add(own := replica_of(browser))
                assert replica_of(browser) == own
        assert len(seen) == 2
        endless = HELLO | {"max_tokens": 4000, "logit_bias": {"30": 100}, "stream": True}
        with front.client().chat.completions.create(**endless) as stream:
            next(stream)
            assert sum(replica.metric("quartet_requests_in_flight") for replica in replicas) == 1
        with front.client().realtime.connect(model="chat") as connection:
            assert connection.recv().type == "session.created"
        assert Client(front.url, verbose=False, analytics_enabled=False).predict("Hi", max_tokens=2, api_name="/chat")
