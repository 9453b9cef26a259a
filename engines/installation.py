"""Where Quartet's own files are, and how to run one of its modules as a process.

A checkout has `engines` and `native` at the top level. An installed package has them under `quartet`.
"""

import os
import site
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]  # holds app.py
PREFIX = __name__.removesuffix("engines.installation")  # of every module's name: "quartet." once installed


def module_command(module: str, *arguments: str) -> list[str]:
    """`module` is named as in a checkout. The process needs `python_path`, and ignores its working folder."""
    return [sys.executable, "-P", "-m", PREFIX + module, *arguments]


def python_path() -> str:
    """The value of PYTHONPATH under which another process imports this same copy of Quartet."""
    home = str(ROOT.parent if PREFIX else ROOT)
    # Named in PYTHONPATH, site-packages would come before the standard library.
    folders = [] if home in site.getsitepackages() else [home]
    return os.pathsep.join(filter(None, [*folders, os.environ.get("PYTHONPATH")]))
