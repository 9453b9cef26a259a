"""What is exported is documented, and what is documented is there."""

import inspect
import re

import pytest

import engines
from tests.support.manual import PAGES

REFERENCE = PAGES["python.md"] + PAGES["lab.md"] + PAGES["voice.md"] + PAGES["documents.md"]
PROSE = re.sub(r"```.*?```", "", REFERENCE, flags=re.DOTALL)
# A table of one engine's methods: its heading names the engine, and each row begins with some methods.
TABLES = re.findall(r"\| `quartet\.(\w+)` \|.*\n\|[-|]+\n((?:\|.*\n)+)", PROSE)


def test_every_export_is_explained():
    assert [name for name in engines.__all__ if not re.search(rf"`{name}[`(]", PROSE)] == []


def test_nothing_else_can_be_imported():
    found = {name for name, value in vars(engines).items() if not name.startswith("_") and not inspect.ismodule(value)}
    assert found == set(engines.__all__)


@pytest.mark.parametrize("engine", ["chat", "vision", "speech", "documents", "voice", "inject"])
def test_documented_methods_take_the_arguments_that_are_shown(quartet, engine):
    first_cells = [row.split("|")[1] for row in dict(TABLES)[engine].splitlines()]
    for name, arguments in re.findall(r"`(\w+)(?:\((.*?)\))?`", " ".join(first_cells)):
        parameters = inspect.signature(getattr(getattr(quartet, engine), name)).parameters
        keywords = re.findall(r"(\w+)=", arguments)
        assert set(keywords) <= set(parameters)
        assert len(re.findall(r"\w+", arguments)) <= len(parameters)
