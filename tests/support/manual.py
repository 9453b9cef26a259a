"""The manual's pages, and running its examples."""

import os
import re
import subprocess
import sys

from tests.support import ROOT

PAGES = {path.name: path.read_text() for path in (ROOT / "README.md", *(ROOT / "docs").glob("*.md"))}


def examples(pages, language):
    """Pairs of a page's name and a block of its code."""
    pattern = re.compile(rf"```{language}\n(.*?)```", re.DOTALL)
    return [(name, code) for name, text in sorted(pages.items()) for code in pattern.findall(text)]


def assert_prints_what_its_comments_say(request, page, code, **environment):
    if "127.0.0.1:7860" in code:
        server = request.getfixturevalue("granite" if page == "clients.md" else "server")
        code = code.replace("http://127.0.0.1:7860", server.url)
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, env=os.environ | environment, text=True)
    assert re.search(".*".join(re.findall(r"print\(.*  # (.*)", code)), printed, re.DOTALL | re.IGNORECASE)
