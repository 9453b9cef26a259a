import os
import shutil

import pytest

from tests.support import EXAMPLES
from tests.support.firefox import ENTER, launched


@pytest.fixture
def firefox(tmp_path):
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if not program:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Firefox is not on the PATH")
    with launched(program, tmp_path) as browser:
        yield browser


def test_one_pass_through_the_four_tabs(server, firefox):
    firefox.goto(server.url)
    firefox.click("#chat summary", "Settings")
    firefox.click("#chat [aria-label='Longest answer, in tokens']")
    firefox.type("\ue003" * 4 + "12")  # backspaces
    firefox.click("#chat .composer textarea")
    firefox.type(f"What is the capital of France?{ENTER}")
    firefox.find("#chat .facts", "first token in")
    firefox.goto(server.url)
    firefox.find("#chat .message.bot", "Paris")

    firefox.click("[role=tab]", "Speech")
    firefox.click("#speech button", "A short note")
    firefox.find("#speech", "station")

    firefox.click("[role=tab]", "Vision")
    firefox.choose_file("#vision .composer", EXAMPLES / "cat.jpg")
    firefox.click("#vision .composer textarea")
    firefox.type(f"What animal is this?{ENTER}")
    firefox.find("#vision .facts", "first token in")
    firefox.find("#vision .body", "cat")

    firefox.click("[role=tab]", "Embedding lab")
    firefox.click("button", "Blend two countries")
    firefox.find("#findings .answers", "Tokyo")
    assert not firefox.errors
