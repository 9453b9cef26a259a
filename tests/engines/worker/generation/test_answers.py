"""A request's tasks share one reading of its prompt."""

from functools import partial
from itertools import count, islice

import pytest

from engines import AnswerOptions, BadInput, Echo, Finished, Message, Reply, Sampling
from engines.protocol.runner import Job
from engines.types.requests import Generate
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
    assert model.decoder.cells_read == len(model.decoder.prompt)


def test_after_a_scored_prompt_even_an_answer_that_ends_at_once_has_a_score():
    model = ScriptedModel("")
    reply = model.reply("", "Hello", Sampling(logprobs=0), echo=True)
    assert (reply.text, [each.chosen.token for each in reply.tokens]) == ("", [model.decoder.vocabulary.eos])


def scored(model, jobs, before_step=lambda: None):
    """Each job is a visitor and a prompt. They run side by side, and each gives the text of its scored tokens."""
    sampling = Sampling(max_tokens=1, logprobs=0)
    requests = [
        Generate((Message("user", text),), sampling, raw=True, options=AnswerOptions(echo=True)) for _, text in jobs
    ]
    running = [model.runner.run(Job(request, visitor)) for request, (visitor, _) in zip(requests, jobs, strict=True)]
    echoes = {}
    while len(echoes) < len(jobs):
        for number, steps in enumerate(running):
            for event in iter(partial(next, steps, None), None):  # until it pauses
                if isinstance(event, Echo):
                    echoes[number] = event
        before_step()
        model.runner.step()
    return ["".join(each.chosen.text for each in echoes[number].tokens) for number in range(len(jobs))]


def test_an_opening_is_scored_once_for_a_visitor_and_afresh_for_another():
    model = ScriptedModel("")
    prompts = [LONG + ending for ending in ("a", "b", "c d", "")]
    opening = len(model.decoder.vocabulary.encode(LONG))
    assert scored(model, [("ann", prompt) for prompt in prompts[:3]]) == prompts[:3]
    assert scored(model, [("ann", LONG)]) == [LONG]
    assert model.decoder.cells_read < opening + 20
    assert scored(model, [("bob", prompt) for prompt in prompts]) == prompts
    assert 2 * opening <= model.decoder.cells_read < 2 * opening + 40


def test_scoring_that_is_preempted_scores_each_token_once():
    model = ScriptedModel("")
    steps = count()
    assert scored(model, [("ann", LONG)], lambda: next(steps) == 1 and model.runner.vacate()) == [LONG]
    assert model.decoder.cells_read > len(model.decoder.vocabulary.encode(LONG))


def test_a_schema_that_nothing_satisfies_says_so(quartet):
    cycle = {"$ref": "#/$defs/a", "$defs": {"a": {"allOf": [{"$ref": "#/$defs/a"}]}}}
    with pytest.raises(BadInput, match="no text can satisfy it"):
        quartet.chat.reply("Hi", Sampling(json_schema=cycle))
