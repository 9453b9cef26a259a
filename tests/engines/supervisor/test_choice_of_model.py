"""Which model a request goes to, and what it is told when its rows are another model's."""

from contextlib import closing

import numpy as np
import pytest

from engines import BadInput, Experiment, Message, Quartet, Rows, Sampling, Settings, Steering, Tokens, UnknownModel
from engines.internal import save_rows
from engines.supervisor.model import Model
from tests.support import CHAT, tiny

GRANITE = "ibm-granite/granite-4.0-350m"
SMOLLM2 = "HuggingFaceTB/SmolLM2-360M-Instruct"

REQUESTS = {
    "text": lambda q, model: q.chat.stream("Hi", model=model),
    "rows": lambda q, model: q.chat.stream([Message("user", (Rows(np.ones((1, 960))),))], model=model),
    "tokens": lambda q, model: q.chat.complete([Tokens((1,))], model=model),
    "logit_bias": lambda q, model: q.chat.stream("Hi", Sampling(logit_bias={1: 1}), model=model),
    "input embeddings": lambda q, model: q.inject.look_up("Hi", model=model),
    "the lab": lambda q, model: q.inject.run(Experiment("", {}), model=model),
}
WAYS_TO_GIVE_ROWS = {
    "a message": lambda q, row: q.chat.reply([Message("user", (Rows(row[None]),))]),
    "steering": lambda q, row: q.chat.reply("Hi", Sampling(steering=[Steering(row, 1)])),
    "a file": lambda q, row: q.inject.load(save_rows(row)),
    "a vector's file": lambda q, row: q.inject.load_steering(save_rows(row), 1),
    "an upload": lambda q, row: list(q.inject.read([save_rows(row)])),
    "a slot": lambda q, row: list(q.inject.run(Experiment("{a}", {"a": 'file("a")'}, {"a": save_rows(row)}))),
}


class Deaf:
    def send(self, message):
        pass

    def stop(self):
        pass


@pytest.fixture
def unloaded(monkeypatch):
    """Engines whose workers never hear of a model, since only the choice of one is looked at."""
    monkeypatch.setattr(Model, "start", lambda self, **_: setattr(self, "_worker", Deaf()))
    return lambda **settings: closing(Quartet(Settings(**settings)))


@pytest.mark.parametrize("ask", REQUESTS.values(), ids=REQUESTS)
def test_chat_is_the_first_model_whatever_is_asked(unloaded, ask):
    with unloaded() as quartet:
        assert [ask(quartet, name).model for name in (None, "chat", SMOLLM2)] == [GRANITE, GRANITE, SMOLLM2]


def test_texts_are_embedded_by_the_embedding_model_and_by_no_other_unasked(unloaded):
    with unloaded() as quartet:
        assert quartet.chat.embed(["Hi"]).model == quartet.settings.embedding
        assert quartet.chat.embed(["Hi"], model="chat").model == GRANITE
        with pytest.raises(BadInput, match="not token ids"):
            quartet.chat.embed([Tokens((1,))])
    with unloaded(embedding=None) as quartet, pytest.raises(UnknownModel, match="no embedding model"):
        quartet.chat.embed(["Hi"])


def test_the_labs_model_is_fetched_at_start_only_if_it_chats(unloaded):
    with unloaded(tabs=["chat", "lab"]) as quartet:
        assert [model.name for model in quartet.pool.essential] == [GRANITE]
    with unloaded(tabs=["chat"], chat=(SMOLLM2, GRANITE)) as quartet:
        assert [model.name for model in quartet.pool.essential] == [SMOLLM2, GRANITE]


@pytest.fixture(scope="module")
def three_models(tmp_path_factory):
    """The first is loaded, the second only fetched, and the third not even that."""
    second = tiny.text_gguf(tmp_path_factory.mktemp("second") / "second.gguf", "llama")
    with Quartet(Settings(chat=(CHAT, str(second), SMOLLM2), tabs=["lab"], vision=None)) as quartet:
        quartet.wait()
        yield quartet


@pytest.mark.parametrize("give", WAYS_TO_GIVE_ROWS.values(), ids=WAYS_TO_GIVE_ROWS)
def test_rows_of_the_wrong_width_are_refused_with_the_model_that_they_fit(three_models, give):
    for width, ending in ((tiny.WIDTH, "second.gguf: name it"), (960, f"{SMOLLM2}: name it"), (7, r"576\.$")):
        with pytest.raises(BadInput, match=f"width {width}.*{ending}"):
            give(three_models, np.ones(width, np.float32))
