"""Tools, reasoning, n, echo and files on the two completion routes, held to the openai package's types."""

import json

import pytest
from openai.lib.streaming.chat import ChatCompletionStreamState
from openai.types import Completion
from openai.types.chat import ChatCompletion, ChatCompletionChunk

from demos.api.choices import ChatShape
from engines import Delta, Reply, ToolCallDelta
from tests.demos.api.shared import FORECAST, NOTE, QUESTION, WEATHER, data_url, events_of, post

TOOLS = [{"type": "function", "function": WEATHER}]


def ask(server, content, *later, **body):
    """The completion, gathered by openai's own accumulator if it is streamed."""
    response = post(server, "chat/completions", messages=[{"role": "user", "content": content}, *later], **body)
    assert response.status_code == 200, response.text
    if not body.get("stream"):
        return ChatCompletion.model_validate(response.json())
    state = ChatCompletionStreamState()
    for _, chunk in events_of(response):
        state.handle_chunk(ChatCompletionChunk.model_validate(chunk))
    return state.current_completion_snapshot


def calls_of(choice):
    return [(call.function.name, json.loads(call.function.arguments)) for call in choice.message.tool_calls or ()]


@pytest.mark.parametrize("stream", [False, True])
def test_parallel_calls_and_their_results(granite, stream):
    question = "What is the weather in Paris and in Rome?"
    [choice] = ask(granite, question, tools=TOOLS, stream=stream).choices
    assert calls_of(choice) == [("get_weather", {"city": "Paris"}), ("get_weather", {"city": "Rome"})]
    assert (choice.finish_reason, choice.message.content or None) == ("tool_calls", None)
    results = [
        {"role": "tool", "tool_call_id": call.id, "content": forecast}
        for call, forecast in zip(choice.message.tool_calls, (FORECAST, "29 degrees"), strict=True)
    ]
    [answer] = ask(granite, question, choice.message.model_dump(), *results, tools=TOOLS, stream=stream).choices
    assert answer.finish_reason == "stop"
    assert "17" in answer.message.content
    assert "29" in answer.message.content


@pytest.mark.parametrize(
    ("question", "choice", "calls"),
    [
        (QUESTION, "none", 0),
        ("Hello!", "auto", 0),
        ("Hello!", "required", 1),
        ("Hello!", {"type": "function", "function": {"name": "get_weather"}}, 1),
        ("Hello!", {"type": "allowed_tools", "allowed_tools": {"mode": "required", "tools": TOOLS}}, 1),
        ("What is the weather in Paris and in Rome?", "auto", 1),
    ],
)
def test_tool_choice_with_one_call_at_most(granite, question, choice, calls):
    limit = 40 if calls else 6
    completion = ask(granite, question, tools=TOOLS, tool_choice=choice, parallel_tool_calls=False, max_tokens=limit)
    assert [name for name, _ in calls_of(completion.choices[0])] == ["get_weather"] * calls


@pytest.mark.parametrize("stream", [False, True])
def test_reasoning_comes_apart_from_the_content(server, stream):
    [choice] = ask(server, "Hi", grammar='root ::= "<think>Hm.</think>Yes"', stream=stream).choices
    assert (choice.message.reasoning_content, choice.message.content) == ("Hm.", "Yes")


def test_a_chunk_has_one_entry_for_each_call_and_reasoning_apart():
    events = [
        Delta("", reasoning="Hm.", tool_calls=(ToolCallDelta(0, arguments="1"),)),
        Delta("", tool_calls=(ToolCallDelta(0, arguments="}"), ToolCallDelta(1, "b", "now"))),
        Delta("another answer", tool_calls=(ToolCallDelta(0, arguments="2"),), index=1),
    ]
    assert ChatShape().chunk(Reply().add(events), events)["delta"] == {
        "content": "",
        "reasoning_content": "Hm.",
        "tool_calls": [
            {"index": 0, "function": {"arguments": "1}"}},
            {"index": 1, "id": "b", "type": "function", "function": {"name": "now", "arguments": ""}},
        ],
    }


@pytest.mark.parametrize("stream", [False, True])
def test_n_answers_count_the_prompt_once(server, stream):
    request = {"max_tokens": 5, "temperature": 2, "seed": 1, "stream": stream}
    request |= {"stream_options": {"include_usage": True}}
    one = ask(server, "Write a long story.", **request)
    three = ask(server, "Write a long story.", **request, n=3)
    assert [(choice.index, choice.finish_reason) for choice in three.choices] == [(n, "length") for n in range(3)]
    assert len({choice.message.content for choice in three.choices}) > 1
    assert (three.usage.prompt_tokens, three.usage.completion_tokens) == (one.usage.prompt_tokens, 15)


def test_continue_final_message_gives_only_what_follows(server):
    start = {"role": "assistant", "content": "The capital of France is"}
    flags = {"continue_final_message": True, "add_generation_prompt": False}
    [choice] = ask(server, "What is the capital of France?", start, **flags, max_tokens=1).choices
    assert choice.message.content == " Paris"


def test_chat_template_kwargs_reach_the_template(granite):
    documents = [{"title": "Notes", "text": NOTE.decode()}]  # a variable of Granite's template
    [choice] = ask(granite, "What is the door code?", chat_template_kwargs={"documents": documents}).choices
    assert "4711" in choice.message.content


def test_echo_scores_the_prompt_as_generation_would(server):
    request = {"logprobs": 1, "max_tokens": 2}
    written = Completion.model_validate(post(server, "completions", prompt="1, 2, 3,", **request).json()).choices[0]
    scored = post(server, "completions", prompt="1, 2, 3, 4", echo=True, **request | {"max_tokens": 0}).json()
    [choice] = scored["choices"]
    logprobs = choice["logprobs"]
    assert choice["text"] == "".join(logprobs["tokens"]) == "1, 2, 3, 4"
    assert (logprobs["token_logprobs"][0], logprobs["top_logprobs"][0]) == (None, None)
    assert logprobs["token_logprobs"][-2:] == pytest.approx(written.logprobs.token_logprobs, abs=0.1)
    assert (logprobs["text_offset"][-1], scored["usage"]["completion_tokens"]) == (9, 0)


def test_a_streamed_echo_comes_before_each_answer(server):
    texts = ["", ""]
    for _, chunk in events_of(
        post(server, "completions", prompt="1, 2, 3,", echo=True, n=2, max_tokens=2, stream=True)
    ):
        [choice] = chunk["choices"]
        texts[choice["index"]] += choice["text"]
    assert texts == ["1, 2, 3, 4"] * 2


def test_a_file_is_read_and_its_passages_are_named(granite):
    file = {"type": "file", "file": {"filename": "notes.txt", "file_data": data_url("text/plain", NOTE)}}
    completion = ask(granite, [file, {"type": "text", "text": "What is the door code?"}])
    assert "4711" in completion.choices[0].message.content
    assert completion.sources["whole"]
    assert [passage["filename"] for passage in completion.sources["passages"]] == ["notes.txt"]
    quote = completion.sources["quote"]
    assert (quote["filename"], quote["label"], completion.sources["unsupported"]) == ("notes.txt", "line 2", [])
    assert "4711" in quote["text"]


def test_a_stream_has_the_quote_first_and_the_unsupported_figures_last(granite):
    file = {"type": "file", "file": {"filename": "notes.txt", "file_data": data_url("text/plain", NOTE)}}
    messages = [{"role": "user", "content": [file, {"type": "text", "text": "What is the door code?"}]}]
    fields = {"grammar": 'root ::= "4711 or 4712"', "use_files": [0], "summary": False}
    chunks = [
        chunk for _, chunk in events_of(post(granite, "chat/completions", messages=messages, stream=True, **fields))
    ]
    *_, last = (number for number, chunk in enumerate(chunks) if "sources" in chunk)
    assert "4711" in chunks[0]["sources"]["quote"]["text"]
    assert chunks[last]["sources"]["unsupported"] == ["4712"]
    assert not any(chunk["choices"][0]["delta"]["content"] for chunk in chunks[last + 1 :])


@pytest.mark.parametrize(
    ("data", "cause"), [("https://example.com/a.pdf", "Nothing is fetched"), (data_url("text/plain", b""), "empty")]
)
def test_a_file_that_cannot_be_read_is_refused(server, data, cause):
    content = [{"type": "file", "file": {"file_data": data}}]
    response = post(server, "chat/completions", messages=[{"role": "user", "content": content}], stream=True)
    assert response.status_code == 400
    assert cause in response.text
