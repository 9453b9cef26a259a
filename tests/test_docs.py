"""The manual's examples run, and its tables match the code."""

import re
import shlex
from dataclasses import asdict, fields

import pytest

from app import parse_arguments
from demos.api import api_routes
from engines import Limits, ModelSettings, Quartet, Settings
from engines.config import load_settings
from tests.support import ROOT
from tests.support.manual import PAGES, assert_prints_what_its_comments_say, examples


def blocks(language):
    found = examples(PAGES, language)
    return [pytest.param(*each, id=each[0]) for each in found if each[0] != "library.md"]  # run against the wheel


def anchors(text):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"(?m)^#+ (.*)", text.lower())
    return [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize(("page_name", "code"), blocks("python"))
def test_python_examples_print_what_their_comments_say(request, page_name, code):
    assert_prints_what_its_comments_say(request, page_name, code)


@pytest.mark.parametrize(("page_name", "code"), blocks("toml"))
def test_the_config_example_loads(tmp_path, page_name, code):
    (path := tmp_path / "quartet.toml").write_text(code)
    assert load_settings({"config": path}, {}) != Settings()


@pytest.mark.parametrize("name", sorted(PAGES))
def test_commands_parse_and_links_lead_somewhere(name):
    text, makefile = PAGES[name], (ROOT / "Makefile").read_text()
    for arguments in re.findall(r"python app\.py([^`\n]*)", text):
        assert parse_arguments(shlex.split(arguments, comments=True)).command
    for target in re.findall(r"(?m)(?:^|`)make ([\w-]+)", text):
        assert f"\n{target}:" in makefile
    folder = ROOT if name == "README.md" else ROOT / "docs"
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", text):
        target = folder / (file or name)
        assert target.exists()
        assert not anchor or anchor in anchors(PAGES[target.name])


def test_every_limit_setting_and_route_is_documented():
    for name, value in asdict(Limits()).items():
        assert f"| `{name}` | {value:,} |" in PAGES["limits.md"]
    for setting in (*fields(Settings), *fields(ModelSettings)):
        assert f"`{setting.name}`" in PAGES["settings.md"]
    for route in api_routes(Quartet()):
        assert route.path.partition("/{")[0] in PAGES["api.md"]
