"""Quartet on 64-bit Arm Linux, under qemu: `make test-arm`. The inputs are small, since emulation is slow."""

import os
import subprocess

import pytest

from tests.support import CHAT, ROOT, SPEECH, VISION

pytestmark = [pytest.mark.arm, pytest.mark.timeout(3 * 3600)]

PROGRAM = """
import platform
from engines import Quartet, Sampling, Settings, Transcript

assert platform.machine() == "aarch64"
with Quartet(Settings(**{models!r})) as quartet:
    print({call}.text)
"""
MODELS = {"chat": CHAT, "vision": VISION, "speech": SPEECH}
JOBS = {
    "chat": ("quartet.chat.reply('What is the capital of France?', Sampling(temperature=0, max_tokens=8))", "paris"),
    "speech": ("Transcript().add(quartet.speech.transcribe('assets/examples/speech.wav'))", "station"),
    "vision": ("quartet.vision.ask('assets/examples/cat.jpg', 'What animal is this?', detail='low')", "cat"),
}


@pytest.mark.parametrize("role", JOBS)
def test_it_answers(quartet, role):
    converted_here = quartet.pool.find(None, role)  # the cache is shared, and converting under qemu is slow
    converted_here.start(load=False)
    converted_here.wait()

    call, expected = JOBS[role]
    program = PROGRAM.format(models=dict.fromkeys(MODELS, "none") | {role: MODELS[role]}, call=call)
    answer = subprocess.check_output([os.environ["ARM_PYTHON"], "-c", program], cwd=ROOT, text=True)
    print(answer)
    assert expected in answer.lower()
