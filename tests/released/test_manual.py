import json
import re
import shlex
import shutil
from dataclasses import fields, is_dataclass

import pytest

import engines
from app import parse_arguments
from demos.conversations.saved import read_conversation
from tests.released import MANUAL, NAMES
from tests.support import ROOT
from tests.support.manual import PAGES, assert_prints_what_its_comments_say, examples
from tests.support.server import free_port

_, *_sections = re.split(r"(?m)^## (\S+\.md)$", (MANUAL / "examples.md").read_text(encoding="utf-8"))
RELEASED = dict(zip(_sections[::2], _sections[1::2], strict=True))


def released(language, *, unless_in=()):
    return [pytest.param(*each, id=each[0]) for each in examples(RELEASED, language) if each not in unless_in]


def members(kind):
    return {*dir(kind), *(field.name for field in (fields(kind) if is_dataclass(kind) else ()))}


# Those that today's manual still has are run with it.
@pytest.mark.parametrize(("page_name", "code"), released("python", unless_in=examples(PAGES, "python")))
def test_python_examples(request, tmp_path, page_name, code):
    shutil.copy(ROOT / "deploy/wheel/init.py", tmp_path / "quartet.py")
    code = code.replace("demo.launch()", f"demo.launch(server_port={free_port()}, prevent_thread_lock=True)")
    assert_prints_what_its_comments_say(
        request, page_name, code, PYTHONPATH=str(tmp_path), GRADIO_ANALYTICS_ENABLED="False"
    )


@pytest.mark.parametrize(("page_name", "code"), released("toml"))
def test_config_examples(tmp_path, page_name, code):
    (path := tmp_path / "quartet.toml").write_text(code)
    assert engines.load_settings({"config": path}, {}) != engines.Settings()


@pytest.mark.parametrize(("page_name", "code"), released("sh"))
def test_commands(page_name, code):
    for line in code.splitlines():
        assert parse_arguments(shlex.split(line, comments=True)[2:]).command


def test_the_example_of_a_conversation():
    [(_, code)] = examples(RELEASED, "json")
    assert [message.content for message in read_conversation(json.loads(code)).messages][-1] == "At nine."


def test_exports():
    assert {*NAMES["exports"].split(), *NAMES["exports_in_recipes"].split()} <= set(engines.__all__)


def test_the_engines_methods(quartet):
    for engine, methods in NAMES["engines"].items():
        assert set(methods.split()) <= members(getattr(quartet, engine))


def test_fields_settings_and_limits():
    shown = NAMES["members"] | {"Limits": NAMES["limits"], "ModelSettings": NAMES["model_settings"]}
    for kind, names in shown.items():
        assert set(names.split()) <= members(getattr(engines, kind))
