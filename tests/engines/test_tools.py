"""Tools, several answers and echoes, on real models."""

import json
import math

import pytest

from engines import AnswerOptions, BadInput, Delta, Finished, Message, Reply, Sampling, Tool, ToolCall
from engines.types.catalogue import DEFAULT_CHAT
from tests.support import chat_only, greedy

CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
WEATHER = Tool("get_weather", "The weather now in a city", CITY)


def test_a_tool_loop_reads_only_what_is_new_and_drafts_its_calls():
    options = AnswerOptions(tools=[WEATHER])
    messages = [Message("user", "What is the weather in Oslo and in Lima?")]
    with chat_only(DEFAULT_CHAT) as quartet:
        first = quartet.chat.reply(messages, greedy(80), options=options)
        assert [json.loads(call.arguments) for call in first.tool_calls] == [{"city": "Oslo"}, {"city": "Lima"}]
        messages.append(first.message)
        for call, result in zip(first.tool_calls, ("7 C", "21 C"), strict=True):
            messages.append(Message("tool", result, tool_call_id=call.id))
        second = quartet.chat.reply(messages, greedy(40), options=options)
    assert (first.finished.reason, second.finished.reason) == ("tool_calls", "stop")
    assert second.text.index("7") < second.text.index("21")
    assert first.finished.accepted_draft_tokens > 0
    assert second.finished.cached_tokens == first.finished.prompt_tokens + first.finished.completion_tokens - 1


def test_a_model_whose_template_has_no_tools_calls_one_through_the_plain_prompt(quartet):
    options = AnswerOptions(tools=[WEATHER], tool_choice=WEATHER)
    [call] = quartet.chat.reply("What is the weather in Oslo?", greedy(60), options=options).tool_calls
    assert (call.name, json.loads(call.arguments)) == ("get_weather", {"city": "Oslo"})


def test_several_answers_differ_and_count_their_prompt_once(quartet):
    sampling = Sampling(max_tokens=6, temperature=1.5, seed=1)
    events = list(quartet.chat.complete("Once upon a time", sampling, options=AnswerOptions(n=6)))
    assert len({Reply(index=index).add(events).text for index in range(6)}) > 3
    assert sorted(event.prompt_tokens for event in events if isinstance(event, Finished)) == [0, 0, 0, 0, 0, 4]


def test_an_echo_scores_a_prompt_as_the_model_scored_it_when_writing(quartet):
    start = "The capital of France"
    written = Reply().add(quartet.chat.complete(start, greedy(12, logprobs=1)))
    reply = Reply().add(
        quartet.chat.complete(start + written.text, greedy(1, logprobs=1), options=AnswerOptions(echo=True))
    )
    scores = [each.chosen for each in reply.echo.tokens]
    assert reply.echo.text == start + written.text == "".join(score.text for score in scores)
    assert math.isnan(scores[0].logprob)
    wanted = [each.chosen.logprob for each in written.tokens]
    assert [score.logprob for score in scores[4:]] == pytest.approx(wanted, abs=0.25)


def test_a_message_is_continued(quartet):
    messages = [Message("user", "What is the capital of France?"), Message("assistant", "The capital of France is")]
    reply = quartet.chat.reply(messages, greedy(2), options=AnswerOptions(continue_final_message=True))
    assert reply.text.startswith(" Paris")


def test_a_bare_prompt_is_never_split(quartet):
    sampling = greedy(30, grammar='root ::= "<think>a</think>b"')
    reply = quartet.chat.reply("Hi", sampling)
    assert (reply.reasoning, reply.text) == ("a", "b")
    assert Reply().add(quartet.chat.complete("Hi", sampling)).text == "<think>a</think>b"


def test_a_large_max_tokens_is_a_ceiling(quartet):
    assert quartet.chat.reply("Hi", greedy(10**9, grammar='root ::= "yes"')).text == "yes"


def test_the_schema_true_allows_any_json(quartet):
    deltas = [event for event in quartet.chat.stream("Hi", greedy(1, json_schema=True)) if isinstance(event, Delta)]
    assert deltas[0].text[0] in '{["-0123456789tfn'


@pytest.mark.parametrize(
    ("sampling", "options", "cause"),
    [
        ({"json_schema": 5}, {}, "must be an object or true, not 5"),
        ({"json_schema": False}, {}, "allows no answer"),
        ({"grammar": 'root ::= "a"'}, {"tools": [WEATHER]}, "not both"),
        ({}, {"continue_final_message": True}, "from the assistant"),
        ({}, {"tool_choice": "required"}, "no tools"),
        ({}, {"tools": [WEATHER], "tool_choice": Tool("other")}, "one of the tools"),
        ({}, {"tools": [WEATHER, WEATHER]}, "Two tools"),
        ({}, {"tools": [Tool("a", "\ud800")]}, "surrogate"),
        ({}, {"n": 17}, "from 1 to 16"),
        ({}, {"reasoning_effort": "some"}, "reasoning_effort"),
    ],
)
def test_what_cannot_be_done_is_refused_by_name(quartet, sampling, options, cause):
    with pytest.raises(BadInput, match=cause):
        quartet.chat.reply("Hi", greedy(**sampling), options=AnswerOptions(**options))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Tool("two words"), "name"),
        (lambda: Tool("f", parameters={"type": "string"}), "object"),
        (lambda: Tool("f", parameters={"default": math.nan}), "plain JSON"),
        (lambda: ToolCall("f", {"a": 1}), "as text"),
        (lambda: Message("user", "", (ToolCall("f"),)), "assistant"),
    ],
)
def test_a_bad_value_is_refused_when_it_is_made(make, cause):
    with pytest.raises(BadInput, match=cause):
        make()
