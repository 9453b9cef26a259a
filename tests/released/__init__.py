"""What a release has promised: the examples and names in its manual, and what its users have stored.

`manual/` and `stored/` are records of the releases. Add to them. Take something out only with an upgrade step in
CHANGELOG.md.
"""

import tomllib
from pathlib import Path

STORED = Path(__file__).with_name("stored")
MANUAL = Path(__file__).with_name("manual")
NAMES = tomllib.loads((MANUAL / "names.toml").read_text(encoding="utf-8"))


def assert_holds(actual, stored):
    """`actual` may have gained keys, and has lost nothing."""
    if isinstance(stored, dict):
        for key, value in stored.items():
            assert_holds(actual[key], value)
    elif isinstance(stored, list):
        for ours, theirs in zip(actual, stored, strict=True):
            assert_holds(ours, theirs)
    else:
        assert actual == stored
