"""What the remote back end adds to the contract: pictures, speech, keys, time-outs and cancellation."""

import socket

import pytest

from engines import ModelSettings, Quartet, Settings, Transcript, Unavailable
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
