"""Only the choice of a key is looked at. No model is started, so none of these addresses is reached."""

import pytest

from engines import ModelSettings, Quartet, Settings

FIRST = "openai:https://first.test/v1#a"
SECOND = "openai:https://second.test/v1#b"


@pytest.mark.parametrize(
    ("own_keys", "sent"),
    [
        ({FIRST: None}, ["shared"]),
        ({FIRST: None, "openai:https://first.test/v1#b": None}, ["shared", "shared"]),
        ({FIRST: None, SECOND: None}, [None, None]),
        ({FIRST: None, "openai:https://first.test:8443/v1": None}, [None, None]),
        ({FIRST: None, "openai:http://first.test/v1": None}, [None, None]),
        ({FIRST: "own", SECOND: None}, ["own", "shared"]),
        ({FIRST: None, SECOND: ""}, ["shared", ""]),
        ({FIRST: None, "owner/local": None}, ["shared", None]),
        ({"openai:http://first.test/v1": None}, [None]),
        ({"openai:http://first.test/v1": "own"}, ["own"]),
        ({"openai:http://127.0.0.1:8080/v1": None}, ["shared"]),
        ({"openai:http://vllm:8000/v1": None}, ["shared"]),
    ],
)
def test_a_key_goes_only_to_its_own_host(monkeypatch, caplog, own_keys, sent):
    monkeypatch.setenv("QUARTET_REMOTE_KEY", "shared")
    models = {name: ModelSettings(remote_key=key) for name, key in own_keys.items()}
    chats = Quartet(Settings(chat=tuple(models), models=models)).pool.of("chat")
    assert [model.spec.options.remote_key for model in chats] == sent
    assert ("is not sent" in caplog.text) == (not any(sent))


def test_the_servers_of_all_roles_count(monkeypatch):
    monkeypatch.setenv("QUARTET_REMOTE_KEY", "shared")
    quartet = Quartet(Settings(chat=FIRST, speech=SECOND))
    assert {model.spec.options.remote_key for model in quartet.pool.models} == {None}
