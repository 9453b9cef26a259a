"""/v1/responses, held to the openai package's types."""

import json

import pytest
from openai.types.responses import Response, ResponseStreamEvent
from pydantic import BaseModel, TypeAdapter

from demos.api.responses.builder import ResponseBuilder
from demos.api.responses.request import ResponseBody
from engines import AnswerOptions, Delta, Finished, ToolCallDelta, Unavailable
from engines.types.events import Started
from tests.demos.api.shared import FORECAST, NOTE, QUESTION, WEATHER, data_url, events_of, post
from tests.support import CHAT, EXAMPLES

FRANCE = "What is the capital of France?"
EVENTS = TypeAdapter(list[ResponseStreamEvent])


def respond(server, **body):
    response = post(server, "responses", **body)
    assert response.status_code == 200, response.text
    return Response.model_validate(response.json())


def asking(*parts):
    return [{"role": "user", "content": list(parts)}]


def test_a_stream_is_numbered_named_and_joins_to_the_response(server):
    request = {"input": FRANCE, "instructions": "Be brief.", "include": ["message.output_text.logprobs"]}
    whole = respond(server, **request)
    names, payloads = zip(*events_of(post(server, "responses", **request, stream=True)), strict=True)
    events = EVENTS.validate_python(payloads)
    assert [(event.sequence_number, event.type) for event in events] == list(enumerate(names))
    assert [name.removeprefix("response.") for name in dict.fromkeys(names)] == [
        *("created", "in_progress", "output_item.added", "content_part.added", "output_text.delta"),
        *("output_text.done", "content_part.done", "output_item.done", "completed"),
    ]
    streamed = "".join(event.delta for event in events if event.type == "response.output_text.delta")
    assert streamed == events[-1].response.output_text == whole.output_text
    assert "".join(entry.token for entry in whole.output[0].content[0].logprobs) == streamed
    assert "Paris" in streamed
    assert (whole.model, whole.status) == (CHAT, "completed")


def test_an_answer_that_reaches_its_limit_is_incomplete(server):
    response = respond(server, input=FRANCE, max_output_tokens=2)
    assert (response.status, response.output[0].status) == ("incomplete", "incomplete")
    assert (response.incomplete_details.reason, response.usage.output_tokens) == ("max_output_tokens", 2)


def test_a_tool_loop_through_the_clients_own_stream_reader(granite):
    request = {"model": "chat", "tools": [{"type": "function", **WEATHER}], "temperature": 0}
    items = [{"role": "user", "content": QUESTION}]
    with granite.client().responses.stream(**request, input=items) as stream:
        [call] = stream.get_final_response().output
    assert (call.name, json.loads(call.arguments)) == ("get_weather", {"city": "Paris"})
    items += [call.model_dump(), {"type": "function_call_output", "call_id": call.call_id, "output": FORECAST}]
    assert "17" in respond(granite, **request, input=items).output_text


def test_a_json_schema(granite):
    class Capital(BaseModel):
        city: str

    response = granite.client().responses.parse(model="chat", input=FRANCE, text_format=Capital, temperature=0)
    assert response.output_parsed == Capital(city="Paris")


def test_an_image(server):
    url = data_url("image/jpeg", (EXAMPLES / "cat.jpg").read_bytes())
    items = asking({"type": "input_image", "image_url": url}, {"type": "input_text", "text": "What animal is this?"})
    assert "cat" in respond(server, model="vision", input=items, max_output_tokens=12).output_text.lower()


def test_a_file(granite):
    file = {"type": "input_file", "filename": "notes.txt", "file_data": data_url("text/plain", NOTE)}
    response = respond(granite, input=asking(file, {"type": "input_text", "text": "What is the door code?"}))
    assert "4711" in response.output_text
    assert response.sources["whole"]


def test_an_overlong_conversation_is_refused_unless_it_may_be_truncated(server):
    items = [{"role": role, "content": "word " * 5000} for role in ("user", "assistant")] + asking(FRANCE)
    assert post(server, "responses", input=items, stream=True).json()["error"]["code"] == "context_length_exceeded"
    assert "Paris" in respond(server, input=items, truncation="auto", max_output_tokens=12).output_text


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"previous_response_id": "resp_1"}, "previous_response_id is not supported. This server stores nothing"),
        ({"conversation": {"id": "conv_1"}}, "conversation is not"),
        ({"prompt": {"id": "pmpt_1"}}, "prompt is not"),
        ({"background": True}, "background is not"),
        ({"store": True}, "store is not"),
        ({"input": [{"type": "item_reference", "id": "msg_1"}]}, "item_reference is not"),
        ({"input": asking({"type": "input_file", "file_id": "file-1"})}, "file_id"),
        ({"input": [{"type": "web_search_call"}]}, "web_search_call"),
        ({"tools": [{"type": "web_search"}]}, "web_search"),
        ({"tools": [{"type": "shell", "environment": {"type": "container_auto"}}]}, "shell"),
        ({"text": {"format": {"type": "yaml"}}}, "text.format"),
    ],
)
def test_refusals_name_the_cause(server, change, cause):
    response = post(server, "responses", **{"input": "Hi"} | change)
    assert response.status_code == 400
    assert cause in response.json()["error"]["message"]


def test_reasoning_text_and_calls_are_items_that_go_back_in_as_one_message():
    builder = ResponseBuilder(ResponseBody(input="Hi"), AnswerOptions(), "m")
    calls = (ToolCallDelta(0, "a", "now", "{"), ToolCallDelta(0, arguments="}"), ToolCallDelta(1, "b", "now", "{}"))
    deltas = [Delta("", reasoning="H"), Delta("Wait", reasoning="m."), Delta("", tool_calls=calls)]
    events = EVENTS.validate_python(builder.add([Started(3), *deltas, Finished("tool_calls", 3, 9)]))
    output = builder.response()["output"]
    assert [event.item.to_dict() for event in events if event.type == "response.output_item.done"] == output
    assert [item["type"] for item in output] == ["reasoning", "message", "function_call", "function_call"]
    [message] = ResponseBody(input=output).chat_messages()
    assert (message["reasoning_content"], message["content"]) == ("Hm.", ["Wait"])
    assert message["tool_calls"] == [{"id": id, "function": {"name": "now", "arguments": "{}"}} for id in "ab"]


@pytest.mark.parametrize(
    ("tool", "name", "arguments", "fields"),
    [
        ({"type": "custom", "name": "edit"}, "edit", {"input": "a\nb"}, {"type": "custom_tool_call", "input": "a\nb"}),
        (
            {"type": "namespace", "name": "sky", "description": "", "tools": [{"type": "function", **WEATHER}]},
            "sky.get_weather",
            {"city": "Oslo"},
            {"type": "function_call", "namespace": "sky", "name": "get_weather"},
        ),
        ({"type": "shell"}, "shell", {"commands": ["ls"]}, {"type": "shell_call", "action": {"commands": ["ls"]}}),
        ({"type": "local_shell"}, "local_shell", {"type": "exec", "command": ["ls"], "env": {}}, {}),
        ({"type": "apply_patch"}, "apply_patch", {"type": "create_file", "path": "a", "diff": "+b"}, {}),
    ],
)
def test_each_kind_of_tool_that_a_client_runs_is_a_function_to_the_model(tool, name, arguments, fields):
    body = ResponseBody(input="Hi", tools=[tool])
    options = body.answer_options()
    [offered] = options.tools
    assert (offered.name, offered.parameters["required"]) == (name, list(arguments))
    builder = ResponseBuilder(body, options, "m")
    call = Delta("", tool_calls=(ToolCallDelta(0, "a", name, json.dumps(arguments)),))
    *_, item_done, completed = builder.add([Started(3), call, Finished("tool_calls", 3, 9)])
    EVENTS.validate_python([item_done, completed])
    item = item_done["item"]
    assert fields.items() <= item.items()

    output = {"type": f"{item['type']}_output", "call_id": "a", "status": "completed", "output": "done"}
    called, result = ResponseBody(input=[item, output]).chat_messages()
    function = called["tool_calls"][0]["function"]
    assert function["name"] == name
    assert function["arguments"] in (arguments, json.dumps(arguments))
    assert "done" in result["content"]


def test_what_agents_send_unasked_is_taken(server):
    usual = {"text": {"verbosity": "low"}, "max_tool_calls": 3, "reasoning": {"effort": "none", "summary": "auto"}}
    assert respond(server, model="gpt-5.5", input="Hi", max_output_tokens=1, **usual).model == CHAT


def test_a_failure_after_the_start_keeps_the_text():
    builder = ResponseBuilder(ResponseBody(input="Hi"), AnswerOptions(), "m")
    builder.add([Started(3), Delta("Once")])
    *_, error, failed = EVENTS.validate_python(builder.fail(Unavailable("The model stopped.")))
    assert error.message == failed.response.error.message == "The model stopped."
    assert (failed.response.status, failed.response.output_text) == ("failed", "Once")
