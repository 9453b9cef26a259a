"""The whole app against itself: start-up, sharing the cores, the browser's share, and growth with the job."""

import re
import shutil
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import psutil
from playwright.sync_api import sync_playwright

from benchmarks.client import STORY, ask, transcribe
from benchmarks.harness import ROOT, Figures, Options, Service, compare, quartet, service
from benchmarks.materials import samples_of
from benchmarks.workloads import PASSAGE, crowd, fresh
from engines.media.audio import wav_bytes
from engines.types.catalogue import DEFAULT_CHAT, DEFAULT_SPEECH, DEFAULT_VISION

PAGE_TOKENS = 400
NEVER_END = {"logit_bias": {"100257": -100}}  # Granite's end token


def timed(*jobs: Callable[[], object], together: bool = False) -> Figures:
    began = time.perf_counter()
    with ThreadPoolExecutor(len(jobs) if together else 1) as pool:
        list(pool.map(lambda job: job(), jobs))
    return {"s": time.perf_counter() - began}


def with_peak(server: Service, job: Callable[[], object]) -> Figures:
    done, sizes = threading.Event(), []

    def watch() -> None:
        while not done.wait(2):
            sizes.append(server.megabytes())

    threading.Thread(target=watch).start()
    try:
        return {**timed(job), "peak MB": max(sizes)}
    finally:
        done.set()


def browser_share(server: Service, rounds: int) -> None:
    """The grammar keeps the answer from ending, and greedy choice makes it the same answer both ways."""
    grammar = "root ::= [^<] root"
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(server.url)
        chat = page.locator("#chat")
        for panel in ("Settings", "More sampling"):
            chat.get_by_text(panel, exact=True).click()
        chat.get_by_label("Longest answer, in tokens", exact=True).fill(str(PAGE_TOKENS))
        chat.get_by_label("Seed").fill("1")
        chat.get_by_label("GBNF grammar").fill(grammar)

        def in_page() -> Figures:
            chat.get_by_role("button", name="New", exact=True).click()
            chat.get_by_label("Message", exact=True).fill(STORY)
            page.wait_for_timeout(1000)
            page.keyboard.press("Enter")
            page.wait_for_function("document.querySelector('#chat .facts')?.textContent.includes('/s')", polling=1000)
            return {"tokens/s": float(re.findall(r"([\d.]+) tokens/s", page.locator("#chat .facts").inner_text())[0])}

        def over_api() -> Figures:
            return {"tokens/s": ask(server.url, STORY, PAGE_TOKENS, temperature=0.5, seed=1, grammar=grammar).rate}

        compare("The page, with Chromium on the same cores", {"API": over_api, "Page": in_page}, rounds, "API")


def run(options: Options) -> None:
    command = quartet(options.threads, chat=DEFAULT_CHAT, vision=DEFAULT_VISION, speech=DEFAULT_SPEECH)
    with service(command):
        pass  # the first start may download and convert
    with service(command) as server, tempfile.TemporaryDirectory() as folder:
        processes = [parent := psutil.Process(server.pid), *parent.children()]
        time.sleep(2)
        idle = sum(process.cpu_percent(3) for process in processes)
        print(
            f"\nReady in {server.start_seconds:.1f} s, in {server.megabytes():,.0f} MB; idle at {idle:.1f}% of a core."
        )
        meeting = samples_of(ROOT / "assets/examples/speech-meeting.mp3")

        def speech(repeats: int) -> Callable[[], object]:
            (path := Path(folder) / f"{repeats}.wav").write_bytes(wav_bytes(np.tile(meeting, repeats)))
            return partial(transcribe, server.url, str(path))

        def story() -> object:
            return ask(server.url, fresh(server.url, STORY), 400, temperature=0.7, seed=1, **NEVER_END)

        def prompt(repeats: int) -> object:
            return ask(server.url, fresh(server.url, PASSAGE * repeats), 1)

        both = story, speech(3)
        sharing = {"In turn": partial(timed, *both), "Together": partial(timed, *both, together=True)}
        compare("Chat and speech", sharing, options.rounds, "In turn")
        browser_share(server, options.rounds)
        prompts = {f"{140 * n:,} tokens": partial(timed, partial(prompt, n)) for n in (2, 20)}
        compare("Ten times the prompt", prompts, 1, "280 tokens")
        visitors = {str(n): partial(timed, partial(crowd, server.url, n, 48)) for n in (2, 20)}
        compare("Ten times the visitors", visitors, 1, "2")
        lengths = {"6 minutes": partial(with_peak, server, speech(9)), "1 hour": partial(with_peak, server, speech(90))}
        compare("Ten times the audio", lengths, 1, "6 minutes")
