"""/v1/realtime, through OpenAI's own client. Audio is sent as fast as it goes, since turns are counted in samples."""

import base64
import json
from contextlib import contextmanager

import numpy as np
import pytest
from openai.types.realtime import RealtimeServerEvent
from pydantic import TypeAdapter

from engines.internal import RATE, PcmFormat, Resampler
from tests.support.audio import note, silence, words

EVENTS = TypeAdapter(RealtimeServerEvent)
PCM = PcmFormat(24_000)
ULAW = PcmFormat(8000, "ULAW")
TRANSCRIBED = "conversation.item.input_audio_transcription.completed"
# "The morning train leaves the station at nine." "Please bring a warm coat and a" "good book."
TRAIN, COAT, BOOK = np.split(note(), [round(3.1 * RATE), round(4.77 * RATE)])
STORY = "Tell me a very long story about a dragon."


class Call:
    def __init__(self, connection):
        self.connection = connection
        self.events = []

    def until(self, kind):
        """The next event of that type. Each one on the way must have the fields that the client's types ask for."""
        while True:
            event = EVENTS.validate_json(self.connection.recv_bytes())
            self.events.append(event)
            if event.type == kind:
                return event
            assert event.type != "error", event.error.message

    def of(self, kind):
        return [event for event in self.events if event.type == kind]

    def configure(self, **settings):
        self.connection.session.update(session=settings)
        return self.until("session.updated").session

    def speak(self, *pieces, audio_format=PCM, size=4800):
        samples = Resampler(PcmFormat(RATE), audio_format.rate)(PcmFormat(RATE).encode(np.concatenate(pieces)))
        data = audio_format.encode(samples)
        for start in range(0, len(data), size):
            self.connection.input_audio_buffer.append(audio=base64.b64encode(data[start : start + size]).decode())

    def ask(self, text, **response):
        item = {"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]}
        self.connection.conversation.item.create(item=item)
        self.connection.response.create(response=response)


@contextmanager
def calling(server, **options):
    with server.client().realtime.connect(model="gpt-realtime", **options) as connection:
        call = Call(connection)
        call.until("session.created")
        yield call


@pytest.fixture
def call(server):
    with calling(server) as call:
        yield call


@pytest.mark.parametrize("size", [4800, 1_000_000], ids=["as spoken", "in one event"])
def test_a_question_with_a_pause_in_it_is_one_turn_and_is_answered_aloud(call, size):
    call.configure(max_output_tokens=12, instructions="Answer briefly.")
    call.speak(silence(0.5), COAT, silence(0.9), BOOK, silence(2.5), size=size)
    response = call.until("response.done").response
    [heard] = call.of(TRANSCRIBED)
    assert {"bring", "book"} <= set(words(heard.transcript))
    [started] = call.of("input_audio_buffer.speech_started")
    assert started.item_id == heard.item_id
    transcript = "".join(event.delta for event in call.of("response.output_audio_transcript.delta"))
    assert transcript and response.output[0].content[0].transcript == transcript
    sound = PCM.decode(b"".join(base64.b64decode(event.delta) for event in call.of("response.output_audio.delta")))
    assert sound.std() > 0.01
    assert response.usage.output_tokens <= 12


def test_speech_interrupts_and_truncation_keeps_what_was_played(call):
    call.configure(audio={"input": {"turn_detection": {"type": "server_vad", "create_response": False}}})
    call.ask(STORY, max_output_tokens=16)
    item = call.until("response.done").response.output[0]
    call.connection.conversation.item.truncate(item_id=item.id, content_index=0, audio_end_ms=200)
    call.connection.conversation.item.retrieve(item_id=item.id)
    kept = call.until("conversation.item.retrieved").item.content[0].transcript
    whole = item.content[0].transcript
    assert whole.startswith(kept) and len(kept) < len(whole)

    call.connection.response.create(response={"max_output_tokens": 2000})
    call.speak(TRAIN, silence(2.5))
    call.until(TRANSCRIBED)
    assert "station" in words(call.of(TRANSCRIBED)[0].transcript)
    assert call.of("response.done")[1].response.status_details.reason == "turn_detected"


def test_text_in_and_out_and_cancel(call):
    call.configure(output_modalities=["text"])
    call.connection.response.create()
    call.connection.response.cancel()
    call.ask("Hello", max_output_tokens=3, metadata={"topic": "greeting"})
    assert call.until("response.done").response.status_details.reason == "client_cancelled"
    response = call.until("response.done").response
    assert response.metadata == {"topic": "greeting"}
    assert response.output[0].content[0].text == call.of("response.output_text.done")[-1].text != ""
    assert not call.of("response.output_audio.delta")


def test_a_function_is_called_and_its_result_is_read(granite):
    city = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
    with calling(granite) as call:
        call.configure(tools=[{"type": "function", "name": "get_temperature", "parameters": city}])
        call.ask("What is the temperature in Oslo?", tool_choice="required")
        called = call.until("response.function_call_arguments.done")
        assert (called.name, json.loads(called.arguments)) == ("get_temperature", {"city": "Oslo"})
        call.until("response.done")
        result = {"type": "function_call_output", "call_id": called.call_id, "output": "17 degrees"}
        call.connection.conversation.item.create(item=result)
        call.connection.response.create(response={"max_output_tokens": 30})
        assert "17" in call.until("response.output_text.done").text


def test_transcription_alone_from_a_telephone_with_turns_ended_by_the_client(server):
    with calling(server, extra_query={"intent": "transcription"}) as call:
        heard = {"format": {"type": "audio/pcmu"}, "turn_detection": None, "transcription": {"language": "en"}}
        assert call.configure(type="transcription", audio={"input": heard}).type == "transcription"
        call.speak(TRAIN, silence(2.5), COAT, BOOK, audio_format=ULAW)
        call.connection.input_audio_buffer.commit()
        assert {"station", "book"} <= set(words(call.until(TRANSCRIBED).transcript))
        call.connection.response.create()
        assert "no responses" in call.until("error").error.message


def test_a_bad_event_is_named_and_the_session_goes_on(call):
    append = {"type": "input_audio_buffer.append"}
    for event, cause in [
        ({"type": "response.audio"}, "'response.audio' is not supported"),
        (append, "audio must be a text"),
        (append | {"audio": "AA=="}, "middle of a sample"),
        ({"type": "input_audio_buffer.commit"}, "buffer is empty"),
        ({"type": "response.cancel"}, "no such response"),
        ({"type": "conversation.item.delete", "item_id": "lost"}, "no item 'lost'"),
        ({"type": "conversation.item.create", "item": {"type": "function_call_output"}}, "needs call_id"),
        ({"type": "session.update", "session": {"modalities": ["text"]}}, "modalities is not supported"),
        ({"type": "session.update", "session": {"instructions": "x", "audio": {"output": {"voice": "hal"}}}}, "'hal'"),
        ({"type": "session.update", "session": {"model": "hal"}}, "No model named 'hal'"),
        ({"type": "response.create", "response": {"tools": [{"type": "mcp"}]}}, "runs no tools"),
    ]:
        call.connection.send(event | {"event_id": "mine"})
        error = call.until("error").error
        assert cause in error.message and error.event_id == "mine"
    assert call.configure().instructions == ""
