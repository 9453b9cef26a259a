"""The OpenAI routes through the official client, and the tabs' actions through gradio_client."""

import base64
import json
import socket

import httpx2
import numpy as np
import openai
import pytest

from tests.support import CHAT, EXAMPLES, wait_until
from tests.support.server import assert_four_tabs_answer

FRANCE = {"model": "chat", "messages": [{"role": "user", "content": "What is the capital of France?"}]}
FRANCE |= {"temperature": 0, "max_tokens": 12}
NOTE = EXAMPLES / "speech.wav"


@pytest.fixture(scope="module")
def client(server):
    return server.client()


def asking(*parts):
    return FRANCE | {"messages": [{"role": "user", "content": list(parts)}]}


def test_health_and_models(server, client):
    assert httpx2.get(f"{server.url}/health").status_code == 200
    assert {"chat", "vision", "speech", CHAT} <= {model.id for model in client.models.list()}
    assert client.models.retrieve(CHAT).id == CHAT


def test_chat_streamed_and_not(server, client):
    whole = client.chat.completions.create(**FRANCE, logprobs=True, top_logprobs=2).choices[0]
    *chunks, last = client.chat.completions.create(**FRANCE, stream=True, stream_options={"include_usage": True})
    assert "Paris" in whole.message.content
    assert "".join(chunk.choices[0].delta.content for chunk in chunks) == whole.message.content
    assert "".join(entry.token for entry in whole.logprobs.content) == whole.message.content
    assert (chunks[0].choices[0].delta.role, chunks[-1].choices[0].finish_reason) == ("assistant", whole.finish_reason)
    assert last.usage.prompt_tokens_details.cached_tokens == last.usage.prompt_tokens - 1
    assert server.metric("quartet_tokens_total", kind="completion") >= last.usage.completion_tokens
    assert "capital of France" not in server.log.read_text()


def test_response_format(client):
    schema = {"type": "object", "properties": {"city": {"enum": ["Paris", "Rome"]}}, "required": ["city"]}
    shape = {"type": "json_schema", "json_schema": {"name": "a", "schema": schema | {"additionalProperties": False}}}
    answer = client.chat.completions.create(**FRANCE | {"max_tokens": 30}, response_format=shape)
    assert json.loads(answer.choices[0].message.content) == {"city": "Paris"}


@pytest.mark.parametrize(
    "change",
    [
        {"max_tokens": 10**6},
        {"max_tokens": -1},
        {"extra_body": {"repeatable": True, "steering": [], "lora": []}},
        {"extra_body": {"top_k": -1, "repeat_last_n": -1, "repeat_penalty": 1.01, "cache_prompt": True}},
        {"messages": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": None}, *FRANCE["messages"]]},
    ],
)
def test_what_other_servers_take_is_answered(client, change):
    assert "Paris" in client.chat.completions.create(**FRANCE | change, stop=".").choices[0].message.content


def test_the_schema_true_asks_for_any_json(client):
    shape = {"type": "json_schema", "json_schema": {"name": "a", "schema": True}}
    assert (
        client.chat.completions.create(**FRANCE, response_format=shape).choices[0].message.content[0] in '{["0123456789'
    )


@pytest.mark.parametrize(
    ("method", "path", "status", "cause"),
    [
        ("POST", "images/generations", 404, "no route POST /v1/images/generations"),
        ("GET", "responses/resp_1", 404, "stores no responses"),
        ("GET", "chat/completions", 405, "takes POST"),
        ("POST", "chat/completions/", 400, "messages"),
    ],
)
def test_other_routes_answer_in_openais_shape(server, method, path, status, cause):
    response = httpx2.request(method, f"{server.url}/v1/{path}", json={}, follow_redirects=True)
    assert response.status_code == status
    assert cause in response.json()["error"]["message"]


def test_completions(client):
    choice = client.completions.create(
        model="chat", prompt="1, 2, 3,", max_tokens=2, temperature=0, logprobs=1
    ).choices[0]
    assert (choice.text, choice.finish_reason, choice.logprobs.tokens) == (" 4", "length", [" ", "4"])


def test_embeddings(client):
    texts = ["A cat sleeps on the sofa.", "A kitten naps on the couch.", "Interest rates rose by 2%."]
    cat, kitten, rates = (np.array(each.embedding) for each in client.embeddings.create(model="chat", input=texts).data)
    assert cat @ cat == pytest.approx(1, abs=1e-4)
    assert cat @ kitten > cat @ rates


def test_dimensions_can_only_be_the_width(client):
    assert len(client.embeddings.create(model="chat", input="A cat", dimensions=576).data[0].embedding) == 576
    with pytest.raises(openai.BadRequestError, match="width, 576"):
        client.embeddings.create(model="chat", input="A cat", dimensions=256)


def test_input_embeddings_go_back_in_as_prompt_embeds(server, client):
    rows = httpx2.post(f"{server.url}/v1/input_embeddings", json={"model": "chat", "input": " Japan"}).json()
    before, after = ({"type": "text", "text": text} for text in ("What is the capital of", "?"))
    answer = client.chat.completions.create(**asking(before, {"type": "prompt_embeds", "data": rows["data"]}, after))
    assert len(rows["tokens"]) == 1
    assert "Tokyo" in answer.choices[0].message.content


def test_images_come_as_data_urls_and_nothing_is_fetched(client):
    def ask(url):
        parts = {"type": "image_url", "image_url": {"url": url}}, {"type": "text", "text": "What animal is this?"}
        return client.chat.completions.create(**asking(*parts) | {"model": "vision"}).choices[0].message.content

    assert (
        "cat" in ask("data:image/jpeg;base64," + base64.b64encode((EXAMPLES / "cat.jpg").read_bytes()).decode()).lower()
    )
    with pytest.raises(openai.BadRequestError, match="only data URLs"):
        ask(f"{client.base_url}models")


@pytest.mark.parametrize(
    ("change", "status", "cause"),
    [
        ({"n": 0}, 400, "n must be"),
        ({"web_search_options": {}}, 400, "parameter web_search_options "),
        ({"tools": [{"type": "custom", "custom": {"name": "f"}}]}, 400, "tool type 'custom'"),
        ({"tools": [{"type": "function", "function": {}}]}, 400, "needs a name"),
        ({"tool_choice": "required"}, 400, "there are no tools"),
        ({"tool_choice": {"type": "function", "function": {"name": "f"}}}, 400, "'f', which is not among"),
        ({"extra_body": {"steering": [{"layer": 3}]}}, 400, "steering needs data"),
        ({"reasoning_effort": "some"}, 400, "reasoning_effort"),
        ({"extra_body": {"add_generation_prompt": False}}, 400, "add_generation_prompt"),
        ({"response_format": {"type": "json_object", "schema": 5}}, 400, "object or true, not 5"),
        ({"messages": [{"role": "assistant", "tool_calls": [5]}]}, 400, "tool_calls needs an id"),
        (asking({"type": "file", "file": {"file_id": "file-1"}}), 400, "file_id"),
        ({"temperature": -1}, 400, "temperature"),
        ({"model": "llama-3"}, 404, "llama-3"),
        ({"messages": []}, 400, "no messages"),
        ({"messages": [{"role": "user", "content": "word " * 5000}], "stream": True}, 400, r"5,0\d\d tokens.*4,096"),
        ({"messages": [{"role": "user", "content": "a" * 600_000}]}, 413, "text_chars"),
        ({"extra_body": {"grammar": "a" * 60_000}}, 413, "grammar_chars"),
        ({"metadata": json.loads("[" * 80 + "]" * 80)}, 413, "json_depth"),
    ],
)
def test_refusals_have_openais_shape_and_name_the_cause(client, change, status, cause):
    with pytest.raises(openai.APIStatusError, match=cause) as refusal:
        client.chat.completions.create(**FRANCE | change)
    assert refusal.value.status_code == status
    assert {"message", "type", "param", "code"} == refusal.value.body.keys()


@pytest.mark.parametrize("stream", [False, True])
def test_a_reader_who_stalls_holds_up_nobody_and_a_dropped_connection_cancels(server, client, stream):
    body = json.dumps(FRANCE | {"max_tokens": 4000, "logit_bias": {"30": 100}, "stream": stream})
    with socket.create_connection(("127.0.0.1", client.base_url.port)) as stalled:
        stalled.sendall(
            f"POST /v1/chat/completions HTTP/1.1\r\nHost: a\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
        )
        wait_until(lambda: server.metric("quartet_requests_in_flight"))
        assert "Paris" in client.chat.completions.create(**FRANCE).choices[0].message.content
    wait_until(lambda: not server.metric("quartet_requests_in_flight"), 10)


@pytest.mark.parametrize(("shape", "start"), [("text", "The"), ("srt", "1\n00:00:00,"), ("vtt", "WEBVTT\n\n00:00:00.")])
def test_transcription_as_text(client, shape, start):
    text = client.audio.transcriptions.create(model="speech", file=NOTE, response_format=shape)
    assert text.startswith(start)
    assert "station" in text


def test_transcription_as_json(client):
    assert "station" in client.audio.transcriptions.create(model="whisper-1", file=NOTE, language="en").text
    assert "station" in client.audio.translations.create(model="speech", file=NOTE).text
    verbose = client.audio.transcriptions.create(
        model="speech", file=NOTE, response_format="verbose_json", timestamp_granularities=["word", "segment"]
    )
    assert verbose.language == "english"
    assert " ".join(word.word for word in verbose.words) == " ".join(each.text for each in verbose.segments)
    assert verbose.words[-1].end <= verbose.duration


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"file": b"junk"}, "corrupt"), ({"response_format": "doc"}, "response_format")],
)
def test_transcription_refusals(client, change, cause):
    with pytest.raises(openai.BadRequestError, match=cause):
        client.audio.transcriptions.create(**{"model": "speech", "file": NOTE} | change)


def test_each_tab_has_a_gradio_endpoint(server):
    assert_four_tabs_answer(server.url)
