import base64
import io
import json

import av
import httpx2
import openai
import pytest
import soundfile

from engines import Settings, Sound
from tests.support import wait_until


def speak(server, text="Good morning.", **fields):
    return server.client().audio.speech.create(**{"model": "tts-1", "voice": "alloy", "input": text, **fields})


def test_whisper_hears_what_markdown_says(server):
    speech = speak(server, "The **train** leaves the [station](https://example.com/trains) early in the morning. 🚂")
    assert speech.response.headers["content-type"] == "audio/mpeg"
    heard = server.client().audio.transcriptions.create(model="whisper-1", file=speech.content, language="en").text
    # The voice varies from one time to the next, and the smallest Whisper may mishear any one word.
    assert sum(word in heard.lower() for word in ("train", "leaves", "station", "early", "morning")) >= 3


@pytest.mark.parametrize(("name", "container"), [("opus", "ogg"), ("aac", "aac"), ("flac", "flac"), ("wav", "wav")])
def test_formats(server, name, container):
    data = speak(server, response_format=name).content
    with av.open(io.BytesIO(data)) as file:
        assert file.format.name == container
        assert 0.4 < sum(frame.samples / frame.rate for frame in file.decode(audio=0)) < 3
    if name in ("flac", "wav"):
        assert soundfile.read(io.BytesIO(data))[1] == Sound.RATE


def test_speed_and_events(server):
    slow = speak(server, response_format="pcm", speed=0.25, voice={"id": "en_US-ljspeech-medium"}).content
    lines = speak(server, response_format="pcm", speed=4, stream_format="sse").text.splitlines()
    *deltas, done = (json.loads(line[6:]) for line in lines if line.startswith("data: {"))
    assert {delta["type"] for delta in deltas} == {"speech.audio.delta"}
    quick = b"".join(base64.b64decode(delta["audio"]) for delta in deltas)
    assert 8 < len(slow) / len(quick) < 32
    assert (done["type"], done["usage"]["output_tokens"]) == ("speech.audio.done", pytest.approx(len(quick) / 480, 0.1))


def test_sound_comes_before_the_end_and_hanging_up_stops_it(server):
    create = server.client().audio.speech.with_streaming_response.create
    with create(model="gpt-4o-mini-tts", voice="marin", input="It goes on and on. " * 500) as response:
        parts = response.iter_bytes(1000)
        assert next(parts)
        assert server.metric("quartet_requests_in_flight", model=Settings.voice[0]) == 1
    wait_until(lambda: server.metric("quartet_requests_in_flight", model=Settings.voice[0]) == 0)


@pytest.mark.parametrize(
    ("fields", "status", "cause"),
    [
        ({"input": " \n"}, 400, "empty"),
        ({"input": "🎉 ---"}, 400, "no words"),
        ({"input": "a" * 10_001}, 413, "spoken_chars"),
        ({"voice": "nobody"}, 404, "Choose from: en_US-ljspeech-medium"),
        ({"model": "kokoro"}, 404, "kokoro"),
        ({"voice": "alloy#7"}, 400, "no speaker '7'"),
        ({"speed": 0}, 400, "0.25 to 4"),
        ({"response_format": "midi"}, 400, "response_format"),
        ({"instructions": "Whisper."}, 400, "instructions"),
    ],
)
def test_a_refusal_names_its_cause(server, fields, status, cause):
    with pytest.raises(openai.APIStatusError, match=cause) as refusal:
        speak(server, **fields)
    assert refusal.value.status_code == status


def test_the_voices_are_listed(server):
    assert [voice["id"] for voice in httpx2.get(f"{server.url}/v1/audio/voices").json()["voices"]] == [
        "en_US-ljspeech-medium"
    ]
