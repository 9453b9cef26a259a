import openai
import pytest

from demos.api.audio import AudioForm
from tests.support import EXAMPLES
from tests.support.speech_page import two_sided_call


@pytest.fixture(scope="module")
def transcribe(server):
    return server.client().audio.transcriptions.create


def test_the_deltas_of_a_stream_add_up_to_its_text(transcribe):
    *deltas, done = transcribe(model="speech", file=EXAMPLES / "speech-meeting.mp3", stream=True)
    assert len(deltas) > 1
    assert {event.type for event in deltas} == {"transcript.text.delta"}
    assert done.type == "transcript.text.done"
    assert done.text.startswith("Good morning")
    assert "".join(event.delta for event in deltas) == done.text


def test_diarized_json_whole_and_streamed(transcribe):
    request = {"model": "gpt-4o-transcribe-diarize", "file": two_sided_call(), "response_format": "diarized_json"}
    whole = transcribe(**request, chunking_strategy="auto")
    openai.types.audio.TranscriptionDiarized.model_validate(whole.model_dump())
    assert [whole.segments[0].speaker, whole.segments[-1].speaker] == ["A", "B"]
    streamed = [event for event in transcribe(**request, stream=True) if event.type == "transcript.text.segment"]
    assert [event.model_dump() for event in streamed] == [segment.model_dump() for segment in whole.segments]


def test_languages_and_keywords(transcribe):
    hints = {"languages": ["en"], "keywords": ["railway", "station"]}
    assert "station" in transcribe(model="gpt-transcribe", file=EXAMPLES / "speech.wav", **hints).text
    options = AudioForm.model_construct(prompt="Trains.", **hints).options(translate=False)
    assert (options.language, options.prompt) == ("en", "Trains. railway, station")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"stream": True, "file": b"junk" * 500}, "corrupt"),
        ({"file": bytes(12_000_000)}, "corrupt"),
        ({"stream": True, "response_format": "srt"}, "stream needs"),
        ({"extra_body": {"track": 2}}, "track"),
        ({"extra_body": {"speaker_count": "two"}}, "speaker_count: .* integer"),
        ({"extra_body": {"voice_detection": "maybe"}}, "voice_detection: .* boolean"),
        ({"known_speaker_names": ["Ann"]}, "known_speaker_names"),
    ],
)
def test_refusals(transcribe, change, cause):
    with pytest.raises(openai.BadRequestError, match=cause):
        transcribe(**{"model": "speech", "file": EXAMPLES / "speech.wav"} | change)
