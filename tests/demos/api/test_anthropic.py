"""Anthropic's Messages, through its own client and held to its types."""

import base64
import json

import anthropic
import httpx2
import pytest
from anthropic.types import Message, ModelInfo, RawMessageStreamEvent
from pydantic import TypeAdapter

from demos.api.anthropic import MessagesBody
from demos.api.anthropic.builder import MessageBuilder
from engines import BadInput, Delta, Finished, Started, ToolCallDelta
from tests.demos.api.shared import FORECAST, NOTE, QUESTION, WEATHER
from tests.support import CHAT, EXAMPLES, VISION

HOSTED = "claude-sonnet-5"
TOOL = {"name": WEATHER["name"], "description": WEATHER["description"], "input_schema": WEATHER["parameters"]}
GREEDY = {"model": HOSTED, "extra_body": {"temperature": 0}}


def client_of(server):
    return anthropic.Anthropic(base_url=server.url, api_key="none", max_retries=0)


def user(*content):
    return {"role": "user", "content": [text(each) if isinstance(each, str) else each for each in content]}


def text(words):
    return {"type": "text", "text": words}


def test_a_streamed_tool_loop_takes_the_tokens_that_were_counted(granite):
    client = client_of(granite)
    request = {"model": HOSTED, "tools": [TOOL], "messages": [user(QUESTION)]}
    with client.messages.stream(**request, max_tokens=100) as stream:
        first = stream.get_final_message()
    [call] = first.content
    assert (first.stop_reason, call.name, call.input) == ("tool_use", "get_weather", {"city": "Paris"})
    assert "granite" in first.model

    result = {"type": "tool_result", "tool_use_id": call.id, "content": FORECAST}
    request["messages"] += [{"role": "assistant", "content": first.content}, user(result)]
    with client.messages.stream(**request, max_tokens=100) as stream:
        assert "17" in "".join(stream.text_stream)
        last = stream.get_final_message()
    assert last.stop_reason == "end_turn"
    counted = client.messages.count_tokens(**request).input_tokens
    assert counted == last.usage.input_tokens + last.usage.cache_read_input_tokens


def test_a_begun_answer_is_continued_to_its_stop_sequence(server):
    messages = [user("Count to five."), {"role": "assistant", "content": "1, 2, 3,"}]
    raw = client_of(server).messages.with_raw_response
    answer = Message.model_validate(raw.create(**GREEDY, messages=messages, stop_sequences=[","], max_tokens=9).json())
    assert (answer.content[0].text, answer.stop_reason, answer.stop_sequence) == (" 4", "stop_sequence", ",")


def test_under_a_hosted_name_a_picture_goes_to_the_model_that_sees(server):
    data = base64.b64encode((EXAMPLES / "cat.jpg").read_bytes()).decode()
    picture = {"type": "image", "source": {"type": "base64", "media_type": "image/jpeg", "data": data}}
    answer = client_of(server).messages.create(
        **GREEDY, messages=[user(picture, "What animal is this?")], max_tokens=12
    )
    assert answer.model == VISION
    assert "cat" in answer.content[0].text.lower()


def test_a_document(granite):
    source = {"type": "text", "media_type": "text/plain", "data": NOTE.decode()}
    messages = [user({"type": "document", "title": "Notes", "source": source}, "What is the door code?")]
    client = client_of(granite)
    answer = client.messages.create(**GREEDY, messages=messages, max_tokens=20)
    assert "4711" in answer.content[0].text
    assert answer.sources["passages"][0]["filename"] == "Notes"
    counts = [client.messages.count_tokens(model=HOSTED, messages=each) for each in (messages, [user("What?")])]
    assert counts[0].input_tokens > counts[1].input_tokens + 15


def test_models_as_its_client_reads_them(server):
    client = client_of(server)
    assert CHAT in [ModelInfo.model_validate(model.to_dict()).id for model in client.models.list()]
    assert client.models.retrieve(HOSTED).display_name == CHAT


@pytest.mark.parametrize(
    ("call", "kind"),
    [
        (lambda client: client.messages.create(model="caht", messages=[user("Hi")], max_tokens=1), "not_found_error"),
        (lambda client: client.messages.create(model="chat", messages=[], max_tokens=1), "invalid_request_error"),
        (lambda client: client.messages.count_tokens(model="chat", messages=[user("a")] * 2001), "request_too_large"),
        (lambda client: client.models.retrieve("caht"), "not_found_error"),
        (lambda client: client.messages.batches.list(), "not_found_error"),
        (lambda client: client.models.list(extra_headers={"Origin": "https://other.test"}), "permission_error"),
    ],
)
def test_errors_have_its_shape(server, call, kind):
    with pytest.raises(anthropic.APIStatusError) as refusal:
        call(client_of(server))
    assert (refusal.value.body["type"], refusal.value.body["error"]["type"]) == ("error", kind)


def test_an_error_in_mid_stream_is_raised_by_its_client(server):
    nothing_fits = {"type": "json_schema", "schema": {"type": "boolean", "not": {"type": "boolean"}}}
    request = {"messages": [user("Hi")], "max_tokens": 9, "output_config": {"format": nothing_fits}, "stream": True}
    events = client_of(server).messages.create(**GREEDY, **request)
    assert next(events).type == "message_start"
    with pytest.raises(anthropic.APIStatusError, match="checked only afterwards") as failure:
        list(events)
    assert failure.value.body["type"] == "error"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"container": "c"}, "container"),
        ({"mcp_servers": [{"name": "a"}]}, "mcp_servers"),
        ({"tools": [{"type": "web_search_20250305", "name": "web_search"}]}, "web_search_20250305"),
        ({"tool_choice": {"type": "tool", "name": "absent"}}, "absent"),
        ({"messages": [user({"type": "image", "source": {"type": "url", "url": "a"}})]}, "'url'"),
        ({"messages": [user({"type": "document", "source": {"type": "file", "file_id": "a"}})]}, "'file'"),
        ({"messages": [user({"type": "document", "citations": {"enabled": True}})]}, "citations"),
        ({"messages": [user({"type": "server_tool_use"})]}, "server_tool_use"),
        ({"messages": [{"role": "user", "content": 5}]}, "content must be"),
    ],
)
def test_what_needs_stored_state_or_a_hosted_tool_is_refused_by_name(change, cause):
    body = MessagesBody(**{"messages": [user("Hi")]} | change)
    with pytest.raises(BadInput, match=cause):
        _ = body.answer_sampling(), body.answer_options(), body.chat_messages()


def test_thinking_is_refused_for_a_model_that_has_none_unless_the_model_may_choose(server):
    def status(kind):
        body = {"messages": [user("Hi")], "max_tokens": 1, "thinking": {"type": kind, "budget_tokens": 1024}}
        return httpx2.post(f"{server.url}/v1/messages", json=body, timeout=500).status_code

    assert list(map(status, ("enabled", "adaptive", "disabled"))) == [400, 200, 200]


def test_thinking_text_and_calls_are_blocks_that_go_back_in_as_one_message():
    builder = MessageBuilder("m", ())
    calls = (
        ToolCallDelta(0, "a", "now", '{"x"'),
        ToolCallDelta(0, arguments=": 1}"),
        ToolCallDelta(1, "b", "now", "{"),
    )
    deltas = [Delta("", reasoning="H"), Delta("Wait", reasoning="m."), Delta("", tool_calls=calls)]
    events = json.loads(json.dumps(builder.add([Started(3), *deltas, Finished("length", 3, 9)])))
    TypeAdapter(list[RawMessageStreamEvent]).validate_python(events)
    edges = [(event["type"], event["index"]) for event in events if "index" in event and "delta" not in event]
    assert edges == [(f"content_block_{edge}", index) for index in range(4) for edge in ("start", "stop")]
    message = Message.model_validate(builder.message())
    assert (message.stop_reason, events[0]["message"]["content"]) == ("max_tokens", [])

    failed = {"type": "tool_result", "tool_use_id": "a", "content": [text("No clock.")], "is_error": True}
    messages = [{"role": "assistant", "content": builder.message()["content"]}, user(failed, "Again", "please")]
    system, answer, result, question = MessagesBody(system=[text("A"), text("B")], messages=messages).chat_messages()
    assert (answer["reasoning_content"], answer["content"]) == ("Hm.", ["Wait"])
    assert [call["function"]["arguments"] for call in answer["tool_calls"]] == [{"x": 1}, {}]
    assert ["".join(each["content"]) for each in (system, result, question)] == [
        *("A\n\nB", "Error: No clock.", "Again\n\nplease")
    ]
