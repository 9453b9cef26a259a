"""Rough logits are allowed only where they cannot show."""

import pytest

from engines import Lora, Sampling, Tool
from tests.support.scripted import ScriptedModel

NOTE = Tool("note", "Keeps a note", {"type": "object", "properties": {"text": {"type": "string"}}})


def shortlisted(sampling, script="One two.", **options):
    model = ScriptedModel("")
    reply = model.reply(script, sampling=Sampling(max_tokens=60, **sampling), **options)
    return model.decoder.shortlisted, reply


@pytest.mark.parametrize("sampling", [{}, {"temperature": 0, "top_k": 0}, {"top_k": 60, "logit_bias": {7: -100}}])
def test_a_choice_among_the_leaders_takes_the_shortlist(sampling):
    steps, _ = shortlisted(sampling)
    assert set(steps) == {True}


@pytest.mark.parametrize(
    "sampling",
    [
        {"logprobs": 0},
        {"repeatable": True},
        {"lora": [Lora("own")]},
        {"top_k": 0},
        {"top_k": 65},
        {"top_k": 64, "logit_bias": {7: -100}},
        {"logit_bias": {7: 1}},
        {"repeat_penalty": 1.1},
        {"presence_penalty": -0.5},
        {"mirostat": 2},
        {"grammar": 'root ::= "One two."'},
        {"json_schema": {"type": "null"}},
    ],
    ids=str,
)
def test_whatever_reports_or_can_reach_other_logits_takes_the_whole_head(sampling):
    steps, _ = shortlisted(sampling)
    assert set(steps) == {False}


def test_the_whole_head_takes_over_where_a_tool_call_begins():
    script = 'I will. <tool_call>\n{"name": "note", "arguments": {"text": "milk"}}\n</tool_call>'
    steps, reply = shortlisted({}, script, tools=(NOTE,))
    assert [call.name for call in reply.tool_calls] == ["note"]
    assert steps[0]
    assert steps == sorted(steps, reverse=True)
    assert steps.count(False) > steps.count(True)
