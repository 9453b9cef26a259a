import json
from functools import reduce
from pathlib import Path

import pytest

import engines
from tests.released.signatures import REQUIRED, describe
from tests.support import CHAT

RELEASED = json.loads(Path(__file__).with_name("python_api.json").read_text())

# The one default that has changed. tests/engines/supervisor/test_routing.py shows that its ids and vectors still work.
OLD_CHAT_MODELS = repr(("HuggingFaceTB/SmolLM2-360M-Instruct",))


def assert_still_takes(parameters, released):
    """Every call that fitted `released` means the same to `parameters`."""
    positional = [each for each in released if each[1] != "KEYWORD_ONLY"]
    assert [each[:2] for each in parameters[: len(positional)]] == [each[:2] for each in positional]
    defaults = {name: default for name, _, default in parameters}
    for name, _, default in released:
        now = defaults.pop(name)
        assert default in (now, REQUIRED, OLD_CHAT_MODELS), name
    assert REQUIRED not in defaults.values()


def assert_still_offers(kind, released):
    now = describe(kind)
    assert set(released["bases"]) <= set(now["bases"])
    assert set(released["properties"]) <= set(now["properties"])
    for name, parameters in released["methods"].items():
        assert_still_takes(now["methods"][name], parameters)


@pytest.mark.parametrize("name", RELEASED["exports"])
def test_an_exported_class_keeps_its_fields_and_methods(name):
    assert name in engines.__all__
    assert_still_offers(getattr(engines, name), RELEASED["exports"][name])


@pytest.mark.parametrize("name", RELEASED["engines"])
def test_an_engine_keeps_its_methods(quartet, name):
    assert_still_offers(type(getattr(quartet, name)), RELEASED["engines"][name])


def test_quartet_takes_settings_or_nothing():
    assert engines.Quartet().settings == engines.Quartet(settings=engines.Settings()).settings


def test_what_public_methods_return_keeps_its_attributes(quartet):
    model = quartet.chat.model()
    reply = quartet.chat.reply("Hi", engines.Sampling(max_tokens=2, temperature=0, logprobs=1))
    [found] = [event for event in quartet.inject.look_up("Hi") if not isinstance(event, engines.Progress)]
    attributes = {
        "name pid visitors threads restarts size launch.name launch.role status.state status.detail": model,
        "backend features context width card notice": model.describe(),
        "chosen.token chosen.piece chosen.text chosen.logprob top": reply.choices[0],
        "rows tokens": found,
    }
    for paths, value in attributes.items():
        for path in paths.split():
            assert reduce(getattr, path.split("."), value) is not None
    assert {"logprobs", "prompt_embeds", "json_schema", "temperature"} <= model.info.capabilities
    assert quartet.fleet.of("chat") == [quartet.fleet.find(CHAT, "chat")] == quartet.fleet.models[:1]
