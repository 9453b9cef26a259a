"""Reasoning from the prompt to the reply, and messages that are continued, on a scripted model."""

import json
from functools import cache
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download

from engines import BadInput, Message, Sampling, Tool
from engines.types.capabilities import Capability
from tests.support.scripted import ScriptedModel

MESSAGES = "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content | trim }}<|im_end|>{% endfor %}"
ASSISTANT = "<|im_start|>assistant\n"
OPENS = MESSAGES + "{# </think> #}{% if add_generation_prompt %}" + ASSISTANT + "<think>\n{% endif %}"
CHANNELS = (
    "Effort: {{ reasoning_effort or 'medium' }}{% for m in messages %}"
    "{% if '<|channel|>analysis<|message|>' in m.content %}{{ raise_exception('markup') }}{% endif %}"
    "<|start|>{{ m.role }}<|message|>{{ m.content }}<|end|>{% endfor %}<|start|>assistant"
)
TEMPLATES = {
    "plain": MESSAGES + ASSISTANT,
    "opens": OPENS,
    "gpt-oss": CHANNELS,
    "gemma": MESSAGES + ASSISTANT + "{% if not enable_thinking %}<|channel>thought\n<channel|>{% endif %}",
    "mistral": MESSAGES + "{# [/THINK] #}",
}
# What each model writes before its answer, with {} for the reasoning.
LEADS = {
    "smollm3": "<think>\n{}\n</think>\n",
    "opens": "{}\n</think>\n\n",
    "gpt-oss": "<|channel|>analysis<|message|>{}<|end|><|start|>assistant<|channel|>final<|message|>",
    "gemma": "<|channel>thought\n{}\n<channel|>",
    "mistral": "[THINK]{}[/THINK]",
}
NUMBER = Sampling(json_schema={"type": "integer"}, max_tokens=100)


@cache
def model(name, **settings):
    source = TEMPLATES.get(name) or Path(hf_hub_download("HuggingFaceTB/SmolLM3-3B", "chat_template.jinja")).read_text()
    return ScriptedModel(source, **settings)


@pytest.mark.parametrize("name", LEADS)
def test_reasoning_is_split_off_and_stop_strings_wait_for_the_answer(name):
    script = LEADS[name].format("Add. Check.") + "Four, not </think>. Bye"
    reply = model(name).reply(script, sampling=Sampling(stop=(".",)), thinking=name != "mistral" or None)
    assert (reply.reasoning, reply.text, reply.finished.reason) == ("Add. Check.", "Four, not </think>", "stop")
    assert 4 < reply.finished.reasoning_tokens < reply.finished.completion_tokens - 3


@pytest.mark.parametrize("name", ["smollm3", "opens", "gpt-oss", "gemma"])
def test_a_schema_waits_for_the_answer_if_thinking_is_asked_for(name):
    script = "Add them" + LEADS[name].partition("{}")[2] + "4"
    reply = model(name).reply(script, sampling=NUMBER, thinking=True)
    assert (reply.reasoning, reply.text) == ("Add them", "4")


@pytest.mark.parametrize("name", LEADS)
def test_a_schema_alone_gets_its_json_at_once(name):
    reply = model(name).reply(LEADS[name].format("Add them"), sampling=NUMBER)
    assert not reply.reasoning
    assert isinstance(json.loads(reply.text), int)


def test_a_call_follows_reasoning_and_one_inside_it_is_no_call():
    call = '<tool_call>\n{"name": "f", "arguments": {}}\n</tool_call>'
    for choice in ("auto", "required"):
        reply = model("opens").reply(f"{call}</think>\n\n{call}", tools=[Tool("f")], tool_choice=choice, thinking=True)
        assert (reply.reasoning, reply.text, len(reply.tool_calls)) == (call, "", 1)


def test_only_a_model_with_a_switch_says_that_it_has_one():
    switches = {name for name in (*LEADS, "plain") if Capability.REASONING in model(name).runner.info.capabilities}
    assert switches == {"smollm3", "opens", "gpt-oss", "gemma"}


@pytest.mark.parametrize(
    "options", [{"thinking": False}, {"reasoning_effort": "none"}, {"template_arguments": {"enable_thinking": False}}]
)
@pytest.mark.parametrize("name", ["smollm3", "opens"])
def test_thinking_can_be_turned_off(name, options):
    reply = model(name).reply("Four.", **options)
    assert model(name).prompt.rstrip().endswith("<think>\n\n</think>")
    assert (reply.reasoning, reply.text) == ("", "Four.")


@pytest.mark.parametrize(
    ("option", "on", "off"),
    [
        ("thinking", {"thinking": True}, {"thinking": False}),
        ("reasoning_effort", {"reasoning_effort": "low"}, {"reasoning_effort": "none"}),
        ("enable_thinking", *({"template_arguments": {"enable_thinking": value}} for value in (True, False))),
    ],
)
def test_a_model_with_no_switch_refuses_to_think_by_the_options_name(option, on, off):
    with pytest.raises(BadInput, match=f"does not support {option}"):
        model("plain").reply("Four.", **on)
    assert model("plain").reply("Four.", **off).text == "Four."


def test_the_setting_is_a_default():
    quiet = model("smollm3", thinking=False)
    quiet.reply("")
    assert "/no_think" in quiet.prompt
    quiet.reply("", reasoning_effort="low")
    assert "/no_think" not in quiet.prompt


def test_the_effort_reaches_the_template_and_its_own_names_cannot_be_replaced():
    model("gpt-oss").reply("", reasoning_effort="high")
    assert model("gpt-oss").prompt.startswith("Effort: high")
    with pytest.raises(BadInput, match="messages"):
        model("gpt-oss").reply("", template_arguments={"messages": []})


def test_an_earlier_answer_that_still_holds_its_markup_is_accepted():
    earlier = Message("assistant", LEADS["gpt-oss"].format("Add them") + "Four.")
    model("gpt-oss").reply("", [Message("user", "2 + 2?"), earlier, Message("user", "Sure?")])
    assert "<|start|>assistant<|message|>Four.<|end|>" in model("gpt-oss").prompt


def test_a_model_that_never_closes_its_reasoning_still_answers():
    assert model("opens").reply("Four.").text == "Four."


@pytest.mark.parametrize("name", [*LEADS, "plain"])
def test_a_message_is_continued_from_its_last_character(name):
    messages = [Message("user", "Count."), Message("assistant", "One, two, ")]
    reply = model(name).reply(" three", messages, continue_final_message=True)
    assert model(name).prompt.endswith("One, two, ")
    assert (reply.reasoning, reply.text) == ("", " three")


@pytest.mark.parametrize("name", ["smollm3", "opens"])
def test_reasoning_that_was_cut_off_is_continued(name):
    first = model(name).reply(LEADS[name].format("one two three four five"), sampling=Sampling(max_tokens=4))
    rest = "one two three four five".removeprefix(first.reasoning)
    reply = model(name).reply(
        rest + "</think>Six.", [Message("user", "Hi"), first.message], continue_final_message=True
    )
    assert (first.text, first.finished.reason) == ("", "length")
    assert model(name).prompt.endswith(f"<think>\n{first.reasoning}")
    assert (reply.reasoning, reply.text) == (rest, "Six.")


def test_json_is_continued_within_its_schema():
    def continued(start):
        messages = [Message("user", "Hi"), Message("assistant", start)]
        sampling = Sampling(json_schema={"type": "array", "items": {"type": "integer"}})
        return model("plain").reply(" 2]", messages, sampling, continue_final_message=True).text

    assert continued("[1,") == " 2]"
    with pytest.raises(BadInput, match="does not begin"):
        continued("Well,")
