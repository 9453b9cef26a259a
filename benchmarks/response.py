"""How soon the app reacts: Stop in the middle of long work, and live captions."""

import shutil
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from PIL import Image
from playwright.sync_api import sync_playwright

from benchmarks.harness import ROOT, Figures, Options, compare, quartet, service
from benchmarks.materials import samples_of
from benchmarks.workloads import PASSAGE, fresh
from engines import Message, Quartet, Settings, Stream, Transcript
from engines.media.audio import wav_bytes
from engines.types.catalogue import DEFAULT_SPEECH

STOPS = 9
REST_SECONDS = 0.1
SHOWN_WORDS = """[...document.querySelectorAll("#transcript :is(.segment > span, .tentative)")]
    .flatMap((part) => part.textContent.replace("Listening…", "").match(/\\S+/g) ?? []).length"""


def stop(pid: int | None, start: Callable[[], Stream[Any]], random: np.random.Generator) -> Figures:
    """From a cancel, at a random moment of the work, until the worker uses no more CPU."""
    stream, worker = start(), psutil.Process(pid)
    time.sleep(random.uniform(1, 3))
    stream.cancel()
    began = time.perf_counter()
    while worker.cpu_percent(REST_SECONDS) > 20:
        pass
    return {"s to rest": time.perf_counter() - began - REST_SECONDS}


def captions(url: str, microphone: Path, word_ends: list[float]) -> Figures:
    """At each moment, how long ago the first word that is not yet on the page was said."""
    fake = ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"]
    fake += [f"--use-file-for-fake-audio-capture={microphone}"]
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=fake).new_page()
        page.goto(url)
        page.get_by_role("button", name="Live captions").click()
        began, lags = time.perf_counter(), []
        while (shown := page.evaluate(SHOWN_WORDS)) < len(word_ends):
            lags.append(max(0, time.perf_counter() - began - word_ends[shown]))
            page.wait_for_timeout(250)
    return {"median lag, s": statistics.median(lags), "worst lag, s": max(lags)}


def run(options: Options) -> None:
    meeting = samples_of(ROOT / "assets/examples/speech-meeting.mp3")
    random, long = np.random.default_rng(0), wav_bytes(np.tile(meeting, 9))
    with Quartet(Settings(threads=options.threads)) as engines, tempfile.TemporaryDirectory() as folder:
        engines.wait()

        def tiles() -> Stream[Any]:
            Image.fromarray(random.integers(0, 256, (1024, 1024, 3), np.uint8)).save(path := Path(folder, "noise.png"))
            return engines.vision.stream([Message("user", (engines.vision.load(path, "high"), "What is it?"))])

        jobs = {
            "Reading a prompt": (engines.chat, lambda: engines.chat.stream(fresh("", PASSAGE * 20))),
            "Transcribing": (engines.speech, lambda: engines.speech.transcribe(long)),
            "Encoding tiles": (engines.vision, tiles),
        }
        stops = {name: partial(stop, engine.model().pid, start, random) for name, (engine, start) in jobs.items()}
        compare("Stop", stops, STOPS, "Reading a prompt")

        (microphone := Path(folder, "meeting.wav")).write_bytes(wav_bytes(meeting))
        segments = Transcript().add(engines.speech.transcribe(microphone)).segments
        word_ends = [word.end for segment in segments for word in segment.words]
        with service(quartet(options.threads, speech=DEFAULT_SPEECH)) as server:
            live = {"Quartet": partial(captions, server.url, microphone, word_ends)}
            compare("Live captions, with Chromium on the same cores", live, options.rounds, "Quartet")
