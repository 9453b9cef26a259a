"""Runs the scripts' own tests, which need node and no browser."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest


@pytest.mark.parametrize("file", sorted(Path(__file__).parent.glob("*.test.js")), ids=lambda file: file.name)
def test_script(file):
    if not shutil.which("node"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("node is not on the PATH")
    run = subprocess.run(["node", "--test", file], capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
