"""With the default models, ids and vectors still belong to the first release's model."""

from contextlib import closing

import numpy as np
import pytest

from engines import Experiment, Message, Quartet, Rows, Sampling, Settings, Tokens
from engines.supervisor.model import Model

GRANITE = "ibm-granite/granite-4.0-350m"
SMOLLM2 = "HuggingFaceTB/SmolLM2-360M-Instruct"

WITH_IDS_OR_VECTORS = {
    "rows": lambda q, model: q.chat.stream([Message("user", (Rows(np.ones((1, 960))),))], model=model),
    "tokens": lambda q, model: q.chat.complete([Tokens((1,))], model=model),
    "logit_bias": lambda q, model: q.chat.stream("Hi", Sampling(logit_bias={1: 1}), model=model),
    "embeddings": lambda q, model: q.chat.embed(["Hi"], model=model),
    "input embeddings": lambda q, model: q.inject.look_up("Hi", model=model),
    "the lab": lambda q, model: q.inject.run(Experiment("", {}), model=model),
}


@pytest.fixture
def start(monkeypatch):
    """Engines whose workers never hear of a model, since only the choice of one is looked at."""
    monkeypatch.setattr(Model, "start", lambda self: setattr(self, "_worker", Deaf()))
    return lambda **settings: closing(Quartet(Settings(**settings)))


class Deaf:
    def send(self, message):
        pass

    def stop(self):
        pass


@pytest.mark.parametrize("ask", WITH_IDS_OR_VECTORS.values(), ids=WITH_IDS_OR_VECTORS)
def test_ids_and_vectors_go_to_the_labs_model_unless_another_is_named(start, ask):
    with start() as quartet:
        assert [ask(quartet, name).model for name in (None, "chat", GRANITE)] == [SMOLLM2, SMOLLM2, GRANITE]
    with start(chat=(GRANITE, "owner/other", SMOLLM2)) as quartet:
        assert ask(quartet, None).model == GRANITE


def test_text_goes_to_the_default_model(start):
    with start() as quartet:
        assert quartet.chat.stream("Hi", Sampling(logprobs=1)).model == quartet.chat.complete("Hi").model == GRANITE
