"""Speaking over an answer in Chromium, with its echo in the microphone: how soon it falls silent, and for what."""

import base64
import io
import shutil
import statistics

import numpy as np
import soundfile
from playwright.sync_api import Page, sync_playwright

from benchmarks.conversation import record
from benchmarks.harness import ROOT, Figures, Options, compare, quartet, service
from engines import Sound
from engines.types.catalogue import DEFAULT_CHAT, DEFAULT_SPEECH

ANSWER = 'root ::= "The river runs down from the mountains, and through three towns to the sea. " root'
QUESTION = "Tell me about the river."
INTERRUPTIONS = ("Wait, I have another question.", "Stop.", "No, I meant the lake.", "How long is it?", "Hold on.")
BACKCHANNELS = ("Okay.", "Uh-huh.", "Yeah.")
PLAYED_SECONDS = 2.5  # of each answer, before anything is said over it
VERDICT_MS = 2500  # after a sound that should not interrupt
PAGE = "the page"

NOTE_PAUSES = """() => {
  room.isAllowed = true;
  room.pauses = [];
  const suspend = AudioContext.prototype.suspend;
  AudioContext.prototype.suspend = function () {
    return suspend.call(this).then(() => room.pauses.push(performance.now()));
  };
}"""
SAY = "async (wav) => { await room.say(wav); return performance.now(); }"


def cough() -> bytes:
    """Two bursts of noise that die away. It is a stand-in."""
    burst = np.random.default_rng(0).normal(size=Sound.RATE // 4) * np.logspace(0, -2, Sound.RATE // 4)
    return (6000 * np.tile(np.convolve(burst, np.ones(8) / 3, "same"), 2)).astype(np.int16).tobytes()


def say(page: Page, pcm: bytes) -> float:
    """From its first audible sample. Returns when that was, in the page's milliseconds."""
    samples = np.frombuffer(pcm, np.int16)
    file = io.BytesIO()
    soundfile.write(file, samples[np.argmax(np.abs(samples) > np.abs(samples).max() / 50) :], Sound.RATE, format="WAV")
    return float(page.evaluate(SAY, base64.b64encode(file.getvalue()).decode()))


def converse(page: Page, question: bytes, interruptions: list[bytes], others: list[bytes]) -> Figures:
    chat = page.locator("#chat")
    questions = chat.locator(".message.user")

    def wait_for_answer(number: int) -> None:
        questions.nth(number).wait_for()
        page.evaluate("room.played = 0")
        page.wait_for_function(f"room.played >= {PLAYED_SECONDS}", polling=100)

    before = questions.count()
    chat.get_by_role("button", name="Talk", exact=True).click()
    page.wait_for_function("room.socket?.readyState === WebSocket.OPEN")
    page.evaluate("room.pauses = []")
    say(page, question)
    wait_for_answer(before)
    echo_pauses = page.evaluate("room.pauses.length")
    for sound in others:
        say(page, sound)
        page.wait_for_timeout(VERDICT_MS)
    wrongly_stopped = questions.count() - before - 1
    delays = []
    for sound in interruptions:
        asked = questions.count()
        page.evaluate("room.pauses = []")
        began = say(page, sound)
        wait_for_answer(asked)
        first, *later = page.evaluate("room.pauses")
        delays.append(first - began)
        echo_pauses += len(later)
    chat.get_by_role("button", name="End talk").click()
    return {
        "median ms to silence": statistics.median(delays),
        "worst": max(delays),
        f"stopped by {len(others)} coughs and backchannels": wrongly_stopped,
        f"pauses for echo in {len(delays) + 1} answers": echo_pauses,
    }


def run(options: Options) -> None:
    question, *spoken = record([QUESTION, *INTERRUPTIONS, *BACKCHANNELS])
    interruptions, others = spoken[: len(INTERRUPTIONS)], [cough(), *spoken[len(INTERRUPTIONS) :]]
    command = quartet(options.threads, chat=DEFAULT_CHAT, speech=DEFAULT_SPEECH)
    fake = ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"]
    with service(command) as server, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=fake).new_page()
        page.set_default_timeout(120_000)
        page.goto(server.url)
        chat = page.locator("#chat")
        for panel in ("Settings", "More sampling"):
            chat.get_by_text(panel, exact=True).click()
        chat.get_by_label("Longest answer, in tokens", exact=True).fill("100")
        chat.get_by_label("GBNF grammar").fill(ANSWER)
        page.evaluate((ROOT / "tests/support/room.js").read_text())
        page.evaluate(NOTE_PAUSES)
        compare("Interruption", {PAGE: lambda: converse(page, question, interruptions, others)}, options.rounds, PAGE)
