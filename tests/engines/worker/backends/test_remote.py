"""What the remote back end adds to the contract: pictures, speech, keys, time-outs and cancellation."""

import json
import socket
from contextlib import nullcontext

import pytest

from engines import (
    AnswerOptions,
    BadInput,
    Message,
    ModelSettings,
    Quartet,
    Reply,
    Settings,
    Tool,
    Transcript,
    Unavailable,
)
from engines.types.catalogue import DEFAULT_CHAT
from engines.types.fairness import SELF_TEST
from engines.worker.backends.remote.dialects import DIALECTS
from engines.worker.backends.remote.text import RemoteCache
from tests.demos.api.shared import FORECAST, QUESTION, WEATHER
from tests.engines.worker.backends.setups import llama_server_with
from tests.support import CHAT, EXAMPLES, chat_only, greedy, wait_until
from tests.support.server import free_port, serving


def test_vision_and_speech_on_another_quartet(server):
    remote = f"openai:{server.url}/v1"
    with Quartet(Settings(chat=(), vision=f"{remote}#vision", speech=remote)) as quartet:
        assert not any(
            hasattr(event, "rows") for event in quartet.vision.prepare([quartet.vision.load(EXAMPLES / "cat.jpg")])
        )
        assert "cat" in quartet.vision.ask(EXAMPLES / "cat.jpg", "What animal is this?").text.lower()
        heard = Transcript().add(quartet.speech.transcribe(EXAMPLES / "speech.wav"))
    assert heard.language.code == "en"
    assert heard.segments[0].words


def test_stop_reaches_the_remote_server(server):
    before = server.metric("quartet_requests_total", outcome="cancelled")
    with chat_only(f"openai:{server.url}#chat") as quartet:
        with quartet.chat.stream("Hi", greedy(4000, logit_bias={30: 100})) as stream:
            wait_until(lambda: any(hasattr(event, "text") for event in stream.take()))
        wait_until(lambda: server.metric("quartet_requests_total", outcome="cancelled") > before, 10)


def test_the_key_is_sent():
    with serving("--api-key", "sesame", chat=CHAT) as locked:
        name = f"openai:{locked.url}/v1#chat"
        with chat_only(name) as quartet, pytest.raises(Unavailable, match="remote_key"):
            quartet.wait()
        with chat_only(name, ModelSettings(remote_key="sesame")) as quartet:
            assert quartet.chat.reply("Hi", greedy(2)).text


def test_failures_name_the_cause_but_not_the_address():
    with socket.create_server(("127.0.0.1", 0)) as mute:
        for port, cause in ((mute.getsockname()[1], "silent for 0.5 s"), (free_port(), "cannot be reached")):
            with chat_only(f"openai:http://127.0.0.1:{port}#m", ModelSettings(remote_timeout=0.5)) as quartet:
                with pytest.raises(Unavailable, match=cause) as failure:
                    quartet.wait()
            assert "127.0.0.1" not in str(failure.value)


@pytest.fixture(scope="module", params=["quartet", "llama-server"])
def relayed(request, granite):
    """Chat with the default model, which another server runs."""
    other = nullcontext(f"openai:{granite.url}#chat") if request.param == "quartet" else llama_server_with(DEFAULT_CHAT)
    with other as name, chat_only(name) as quartet:
        yield quartet.chat


def test_a_tool_loop(relayed):
    options = AnswerOptions(tools=[Tool(**WEATHER)])
    question = Message("user", QUESTION)
    reply = relayed.reply([question], greedy(60), options=options)
    [call] = reply.tool_calls
    assert (call.name, json.loads(call.arguments)) == ("get_weather", {"city": "Paris"})
    assert reply.finished.reason == "tool_calls"
    result = Message("tool", FORECAST, tool_call_id=call.id)
    assert "17" in relayed.reply([question, reply.message, result], greedy(20), options=options).text


def test_a_tool_chosen_by_name(relayed):
    options = AnswerOptions(tools=[Tool("get_time"), Tool(**WEATHER)], tool_choice=Tool(**WEATHER))
    reply = relayed.reply("What is the time, and the weather in Paris?", greedy(60), options=options)
    assert [call.name for call in reply.tool_calls] == ["get_weather"]


def test_several_answers(relayed):
    events = list(relayed.stream("Write a long story.", greedy(3), options=AnswerOptions(n=2)))
    first, second = (Reply(index=index).add(events) for index in range(2))
    assert first.text == second.text != ""
    assert (first.finished.completion_tokens, second.finished.completion_tokens) == (3, 3)
    assert first.finished.prompt_tokens > second.finished.prompt_tokens == 0


def test_a_message_is_continued(relayed):
    messages = [Message("user", "What is the capital of France?"), Message("assistant", "The capital of France is")]
    assert relayed.reply(messages, greedy(1), options=AnswerOptions(continue_final_message=True)).text == " Paris"


def test_template_arguments(relayed):
    options = AnswerOptions(template_arguments={"documents": [{"text": "The door code is 4711."}]})
    assert "4711" in relayed.reply("What is the door code?", greedy(16), options=options).text


def test_the_prompts_logprobs_come_or_are_refused(relayed):
    stream = relayed.complete("1, 2, 3,", greedy(2, logprobs=1), options=AnswerOptions(echo=True))
    if "llamacpp" in dict(relayed.model().describe().card)["Runs on"]:
        with pytest.raises(BadInput, match="echo"):
            list(stream)
    else:
        reply = Reply().add(stream)
        assert "".join(token.chosen.text for token in reply.echo.tokens) + reply.text == "1, 2, 3, 4"


def test_the_other_servers_cache_keeps_visitors_apart(relayed):
    def cached(visitor):
        stream = relayed.complete("My door code is 481516, and nobody knows it.", greedy(1), visitor=visitor)
        return Reply().add(stream).finished.cached_tokens

    assert [cached("ann"), cached("bob")] == [0, 0]


def test_a_salt_is_sent_where_one_is_read_and_llama_server_stops_caching_once_it_is_shared():
    def fields(owner):
        return list(map(RemoteCache(DIALECTS[owner]).fields, [SELF_TEST, "203.0.113.5#ann", "203.0.113.5#ann", "bob"]))

    _, ann, again, bob = fields("vllm")
    assert ann == again != bob
    assert "203.0.113.5" not in ann["cache_salt"]
    assert fields("llamacpp") == [{}, {}, {}, {"cache_prompt": False}]
