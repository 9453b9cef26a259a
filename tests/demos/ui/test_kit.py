"""The scripts' kit, in someone else's page that has a login and is mounted under a prefix."""

import asyncio
import threading
from contextlib import contextmanager
from pathlib import Path

import gradio as gr
import httpx2
import pytest
import uvicorn
from fastapi import FastAPI
from playwright.sync_api import expect
from starlette.requests import Request

from demos.ui import scripts
from demos.ui.actions import Upload
from demos.ui.runs import Runs
from engines import BadInput, Quartet, Settings
from tests.support import wait_until
from tests.support.server import free_port

PROBE = b"""
import * as calls from "./kit/client.js";
import * as store from "./kit/store.js";
export const start = (block) => Object.assign(window, block, calls, store);
"""
waiting = set()  # the names of the calls to `wait` that are running


async def count(to: int, then_fail: bool = False):
    for number in range(to):
        yield {"number": number, "text": "é\n\u2028" * 30_000}
    if then_fail:
        raise BadInput("No further.")


async def wait(name: str):
    waiting.add(name)
    try:
        await asyncio.Event().wait()
    finally:
        waiting.remove(name)


async def wait_for_stop(request: gr.Request):
    """An event of Gradio's own that has nothing to say."""
    with Runs().begin(request) as run:
        waiting.add("event")
        while not run.stopped:
            await asyncio.sleep(0.05)
        waiting.remove("event")


def size(path: Upload):
    return Path(path).stat().st_size


def browser_id(request: Request):
    return request.headers["X-Quartet-Browser"]


@contextmanager
def host(port, **options):
    actions = {"count": count, "wait": wait, "size": size, "browser_id": browser_id, "crash": lambda: 1 / 0}
    gr.context.Context.id = 0  # as in a new process
    with gr.Blocks(analytics_enabled=False) as blocks:
        scripts.scripted_block("probe", "probe.js", Quartet(Settings()), actions=actions, setup={"a": "${1}"})
        gr.Button("Wait").click(wait_for_stop)
    app = gr.mount_gradio_app(FastAPI(), blocks, "/under/here", ssr_mode=False, **options)
    server = uvicorn.Server(uvicorn.Config(app, port=port, log_level="error", timeout_graceful_shutdown=1))
    thread = threading.Thread(target=server.run)
    thread.start()
    wait_until(lambda: server.started)
    try:
        yield f"http://127.0.0.1:{port}/under/here/"
    finally:
        server.should_exit = True
        thread.join()


@pytest.fixture(scope="module", autouse=True)
def probe():
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(scripts._modules(), "probe.js", PROBE)
        scripts._version.cache_clear()  # an earlier test may have built a page
        yield
    scripts._version.cache_clear()


@pytest.fixture(scope="module")
def url():
    with host(free_port()) as url:
        yield url


def visit(page, url):
    page.goto(url)
    page.wait_for_function("window.client")
    return page


def failure_of(page, call):
    return page.evaluate(
        f"{call}.then(() => 'no failure', (error) => `${{error.constructor.name}}: ${{error.message}}`)"
    )


def test_frames_arrive_whole_and_failures_name_their_cause(page, url):
    assert visit(page, url).evaluate("setup") == {"a": "${1}"}
    frames = page.evaluate("Array.fromAsync(client.stream('count', { to: 3 }))")
    assert frames == [{"number": number, "text": "é\n\u2028" * 30_000} for number in range(3)]
    assert page.evaluate("client.upload(new Blob(['12345'])).then((path) => client.call('size', { path }))") == 5
    assert failure_of(page, "client.call('count', { to: 1, then_fail: true })") == "Error: No further."
    assert "not valid at to" in failure_of(page, "client.call('count', { to: 'many' })")
    assert "no longer has the file" in failure_of(page, f"client.call('size', {{ path: {__file__!r} }})")
    assert "The server failed" in failure_of(page, "client.call('crash')")


def test_aborting_or_closing_the_page_stops_the_work(page, url):
    visit(page, url).evaluate("""() => {
      window.stopping = new AbortController();
      window.aborted = client.call("wait", { name: "aborted" }, { signal: stopping.signal }).catch(({ name }) => name);
      client.call("wait", { name: "left" }).catch(() => {});
    }""")
    page.get_by_role("button", name="Wait").click()
    wait_until(lambda: page.evaluate("true") and waiting == {"aborted", "left", "event"})
    assert page.evaluate("stopping.abort(), aborted") == "AbortError"
    wait_until(lambda: waiting == {"left", "event"})
    page.close()
    wait_until(lambda: not waiting)


def test_a_page_outlives_a_restart_and_is_told_of_a_new_login_or_version(page, monkeypatch):
    port = free_port()
    with host(port) as url:
        first = visit(page, url).evaluate("client.call('browser_id')")
    assert failure_of(page, "client.call('browser_id')").startswith("NoAnswer")
    with host(port):
        assert page.evaluate("client.call('browser_id')") == first
    with host(port, auth=("owner", "secret")):
        assert failure_of(page, "client.call('browser_id')").startswith("SignedOut")
        page.reload()
        page.get_by_label("username").fill("owner")
        page.get_by_label("password").fill("secret")
        page.get_by_role("button", name="Login").click()
        page.wait_for_function("window.client")
        assert page.evaluate("client.call('browser_id')") == first
    monkeypatch.setitem(scripts._modules(), "probe.js", PROBE + b"window.isNew = true;")
    scripts._version.cache_clear()
    with host(port):
        assert "another version" in failure_of(page, "client.call('browser_id')")
        assert visit(page, url).evaluate("isNew")
        assert httpx2.get(f"{url}scripts/earlier/probe.js").status_code == 404
    monkeypatch.undo()
    scripts._version.cache_clear()


COUNT_TO_50 = """() => {
  const count = (record) => ({ id: "a", count: (record?.count ?? 0) + 1 });
  for (let step = 0; step < 50; step++) records.update("a", count);
}"""


def test_two_pages_change_one_record_and_hear_of_each_other(page, url):
    pages = [visit(page, url), visit(page.context.new_page(), url)]
    for each in pages:
        each.evaluate("window.notices = 0, (window.records = new Store('test')).watch(() => notices++)")
    for each in pages:
        each.evaluate(COUNT_TO_50)
    for each in pages:
        each.wait_for_function("notices === 50")
    assert page.evaluate("records.all()") == [{"id": "a", "count": 100}]
    assert page.evaluate("records.remove('a').then(() => records.all())") == []


def test_a_failed_read_is_no_empty_store_and_a_failed_write_is_held(page, url):
    visit(page, url).evaluate("""async () => {
      window.requests = 0;
      navigator.storage.persist = async () => requests++;
      window.records = new Store("test");
      await records.put({ id: "saved" });
      window.transaction = IDBDatabase.prototype.transaction;
      IDBDatabase.prototype.transaction = () => { throw new Error("Broken."); };
      await records.put({ id: "held" });
    }""")
    for call in ("all()", "ids()", "get('saved')", "remove('saved')"):
        assert failure_of(page, f"records.{call}") == "Error: Broken."
    assert page.evaluate("Promise.all([records.hasUnsaved, records.get('held')])") == [True, {"id": "held"}]
    page.evaluate("void (IDBDatabase.prototype.transaction = transaction)")
    assert page.evaluate("records.ids()") == ["saved", "held"]
    assert page.evaluate("records.update('held', (held) => held).then(() => [records.hasUnsaved, requests])") == [
        False,
        1,
    ]
    expect(page.locator("#probe")).not_to_contain_text("could not be started")
