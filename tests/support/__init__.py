"""What the tests share: the small real models, and ways to wait."""

import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
ASSETS = ROOT / "assets"

CHAT = "HuggingFaceTB/SmolLM2-135M-Instruct"
VISION = "HuggingFaceTB/SmolVLM-256M-Instruct"
SPEECH = "openai/whisper-tiny"


def wait_until(condition, seconds=60):
    """The time limit only turns a hang into a failure; no test measures speed."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)
    return result
