"""A request's tasks share one reading of its prompt."""

from itertools import islice

import numpy as np
import pytest

from engines import BadInput, Finished, Reply, Sampling, Tokens
from engines.worker.generation.output.logprobs import PromptScoring
from tests.support.scripted import ScriptedModel

LONG = "word " * 300


def test_more_answers_than_can_run_at_once_still_read_the_prompt_once():
    model = ScriptedModel("")
    events = list(model.events(" One two.", LONG, n=9))
    assert [Reply(index=index).add(events).text for index in range(9)] == ["One two."] * 9
    answered = sum(event.completion_tokens for event in events if isinstance(event, Finished))
    assert model.decoder.cells_read == len(model.decoder.prompt) - 1 + answered


def test_stopping_ends_every_answer():
    model = ScriptedModel("")
    events = model.events(LONG, n=9)
    assert len({event.index for event in islice(events, 3, 20)}) > 1
    events.close()
    before = model.decoder.cells_read
    model.runner.step()
    assert model.decoder.cells_read == before


def test_an_echo_of_a_conversation_is_its_prompt_with_a_score_for_each_token():
    model = ScriptedModel("")
    echo = model.reply("", LONG, Sampling(logprobs=0), echo=True).echo
    assert echo.text == model.prompt
    assert [each.chosen.token for each in echo.tokens] == model.decoder.prompt
    assert model.decoder.cells_read == len(model.decoder.prompt) + 1


def test_scoring_starts_afresh_when_it_is_preempted():
    vocabulary = ScriptedModel("").decoder.vocabulary
    scoring = PromptScoring([Tokens((5, 6, 7))], "", 0, vocabulary)
    scoring.consume(np.zeros((2, vocabulary.size), np.float32))
    scoring.restart()
    scoring.consume(np.zeros((3, vocabulary.size), np.float32))
    assert [each.chosen.token for each in scoring.scores] == [5, 6, 7]
    assert scoring.done


def test_a_schema_that_nothing_satisfies_says_so(quartet):
    cycle = {"$ref": "#/$defs/a", "$defs": {"a": {"allOf": [{"$ref": "#/$defs/a"}]}}}
    with pytest.raises(BadInput, match="no text can satisfy it"):
        quartet.chat.reply("Hi", Sampling(json_schema=cycle))
