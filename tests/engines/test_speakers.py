"""Who said what, on a real speech model. The speaker model is a stand-in that tells hums apart."""

import numpy as np
import pytest

from engines import Diarized, Quartet, Settings, SpeechOptions, Transcript
from engines.media.audio import RATE, wav_bytes
from engines.types.transcription import Transcribed
from tests.support import SPEECH, wait_until
from tests.support.audio import encoded, hum_model, meeting, note, silence, tone, words


def hear(quartet, audio, **options):
    events = list(quartet.speech.transcribe(audio, SpeechOptions(diarize=True, **options)))
    assert isinstance(events[-1], Transcribed)
    assert sum(isinstance(event, Diarized) for event in events) <= 1
    return Transcript().add(events)


def speakers_of(transcript, *wanted):
    return [segment.speaker for segment in transcript.segments for word in words(segment.text) if word in wanted]


@pytest.mark.parametrize("echo", [0, 0.1])
def test_a_call_is_split_by_channel_with_no_model(quartet, echo):
    caller = np.concatenate([meeting()[: 10 * RATE], silence(15), note()])
    agent = np.concatenate([silence(9 if echo == 0 else 11), note()])  # with no echo, both speak at once for a moment
    agent = np.pad(agent, (0, len(caller) - len(agent)))
    heard = hear(quartet, encoded([agent + echo * caller, caller + echo * agent], "wav", "pcm_s16le", RATE))
    assert speakers_of(heard, "good", "station") == ["A", "B", "B", "A", "A"]
    assert [each.start for each in heard.segments] == sorted(each.start for each in heard.segments)
    assert sum(segment.new_speaker for segment in heard.segments) == 2
    assert heard.notices == []


def test_with_no_model_the_transcript_comes_with_a_notice(quartet):
    heard = hear(quartet, encoded([note(), note()], "wav", "pcm_s16le"))
    assert speakers_of(heard, "station") == [None]
    assert heard.finished.notice.startswith("The speakers are not labelled.")


def test_a_model_labels_the_voices_once_it_can_be_had(tmp_path):
    audio = wav_bytes(np.concatenate([note() + tone(hertz, len(note()) / RATE, 0.05) for hertz in (7000, 6000, 7000)]))
    with Quartet(Settings(chat=(), vision=None, speech=SPEECH, speakers=str(tmp_path / "hum.onnx"))) as quartet:
        (tmp_path / "hum.onnx").write_bytes(b"not a graph")
        plain = hear(quartet, audio)
        assert speakers_of(plain, "station") == [None] * 3
        assert "could not load" in plain.finished.notice

        hum_model(tmp_path / "hum.onnx")
        heard = wait_until(lambda: (again := hear(quartet, audio)).notices == [] and again)  # after the back-off
        assert speakers_of(heard, "station") == ["A", "B", "A"]
        assert (words(heard.text), heard.notices) == (words(plain.text), [])
