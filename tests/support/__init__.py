"""What the tests share: the small real models, and ways to wait."""

import time
from pathlib import Path

import psutil

from engines import ModelSettings, Quartet, Sampling, Settings

ROOT = Path(__file__).resolve().parents[2]
EXAMPLES = ROOT / "assets/examples"

CHAT = "HuggingFaceTB/SmolLM2-135M-Instruct"
VISION = "HuggingFaceTB/SmolVLM-256M-Instruct"
SPEECH = "openai/whisper-tiny"
KERNELS = Settings().cache_dir / "kernels"


def wait_until(condition, seconds=60):
    """The time limit only turns a hang into a failure; no test measures speed."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)
    return result


def chat_only(model, options=None, **settings):
    """A Quartet with one text model, for a `with` block."""
    models = {str(model): options or ModelSettings()}
    return Quartet(Settings(chat=(str(model),), vision=None, speech=None, models=models, **settings))


def spare_cache(folder):
    """A cache with no weights in it. It shares the usual one's kernels, which are slow to compile."""
    KERNELS.mkdir(parents=True, exist_ok=True)
    folder.mkdir(parents=True, exist_ok=True)
    if not (link := folder / "kernels").exists():
        link.symlink_to(KERNELS)
    return folder


def greedy(tokens=16, **more):
    return Sampling(temperature=0, max_tokens=tokens, **more)


def wait_for_rest(pid, cpu_seconds=15):
    """Return once a process uses no CPU. Give it work that would take more than `cpu_seconds` if it went on.

    Its own time is counted, since the tests beside it can stretch the clock's several times over.
    """
    process = psutil.Process(pid)
    before = process.cpu_times().user
    wait_until(lambda: process.cpu_percent(0.3) < 10, 300)
    assert process.cpu_times().user - before < cpu_seconds
