import numpy as np
import openai
import pytest

from tests.support import EXAMPLES
from tests.support.audio import encoded, meeting, note, silence


def two_sided_call():
    first = note()
    second = meeting()[: len(first)]
    pause = silence(7.5)
    return encoded([np.concatenate([first, pause]), np.concatenate([pause, second])], "wav", "pcm_s16le", 16_000)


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


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"stream": True, "file": b"junk" * 500}, "corrupt"),
        ({"stream": True, "response_format": "srt"}, "stream needs"),
        ({"extra_body": {"track": 2}}, "track"),
        ({"extra_body": {"speaker_count": "two"}}, "speaker_count must be a whole number"),
        ({"extra_body": {"voice_detection": "off"}}, "true or false"),
        ({"known_speaker_names": ["Ann"]}, "known_speaker_names"),
    ],
)
def test_refusals(transcribe, change, cause):
    with pytest.raises(openai.BadRequestError, match=cause):
        transcribe(**{"model": "speech", "file": EXAMPLES / "speech.wav"} | change)
