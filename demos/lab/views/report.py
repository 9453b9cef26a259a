"""A run as one HTML file, which needs no server, no network and no script."""

from dataclasses import asdict
from html import escape

from demos.lab.setup import LabSetup
from demos.ui.widgets import ASSETS

# The last is a second guard: whatever the findings held, the file could neither run it nor fetch anything.
HEAD = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
"""
STYLE = """
body { max-width: 1100px; margin: 24px auto; padding: 0 16px; font: 14px/1.5 system-ui, sans-serif; }
:root { --color-accent: teal; }
dl { display: grid; grid-template-columns: auto 1fr; gap: 2px 16px; }
dd { margin: 0; white-space: pre-wrap; font-family: monospace; }
pre { overflow-x: auto; }
.live { display: none; }
"""


def report(setup: LabSetup, findings: str, python: str) -> str:
    title = escape(f"{setup.view.capitalize()}: {setup.prompt[:80]}")
    fields = "".join(
        f"<dt>{name.replace('_', ' ')}</dt><dd>{escape(str(value))}</dd>"
        for name, value in asdict(setup).items()
        if setup.view in setup.views_of(name) and value not in ("", None)
    )
    style = STYLE + (ASSETS / "css/findings.css").read_text(encoding="utf-8")
    return (
        f'{HEAD}<title>{title}</title><style>{style}</style><h1>{title}</h1><dl>{fields}</dl><div class="findings">'
        f"{findings}</div><details><summary>Repeat it in Python</summary><pre>{escape(python)}</pre></details></html>"
    )
