"""The echo suppressor, in made rooms, judged by the real voice detector."""

from contextlib import closing

import numpy as np
import pytest

from engines.media.audio import RATE
from engines.talk.echo import HOP, EchoSuppressor
from native.whisper.vad import FRAME, VoiceDetector
from tests.support.audio import meeting, note, silence

LENGTH = 150 * FRAME
VISITOR_FROM = 110  # a frame


def cleaned(microphone, speakers):
    suppressor = EchoSuppressor()
    pairs = zip(microphone.reshape(-1, FRAME), speakers.reshape(-1, FRAME), strict=True)
    return np.stack([suppressor.clean(*pair) for pair in pairs])


def speech_frames(frames):
    with closing(VoiceDetector()) as detector:
        return np.flatnonzero(detector.probabilities(frames) > 0.5)


def in_a_room(sound, delay, gain):
    decay = np.random.default_rng(1).normal(size=RATE // 3) * np.logspace(0, -3, RATE // 3)
    response = np.concatenate([silence(delay), [1], decay / np.linalg.norm(decay)]) * gain / np.sqrt(2)
    size = len(sound) + len(response)
    return np.fft.irfft(np.fft.rfft(sound, size) * np.fft.rfft(response, size))[: len(sound)].astype(np.float32)


@pytest.mark.parametrize(("delay", "gain", "frames_late"), [(0.05, 0.8, 12), (0.35, 0.3, 6)])
def test_echo_is_not_speech_from_its_first_frame_and_the_visitor_is(delay, gain, frames_late):
    answer = note()[:LENGTH]
    microphone = in_a_room(answer, delay, gain)
    assert len(speech_frames(microphone.reshape(-1, FRAME))) > 100
    visitor = meeting()[RATE : RATE + LENGTH - VISITOR_FROM * FRAME]
    microphone[VISITOR_FROM * FRAME :] += visitor * answer.std() / visitor.std()
    assert VISITOR_FROM <= speech_frames(cleaned(microphone, answer))[0] <= VISITOR_FROM + frames_late


def test_echo_of_sound_that_comes_in_pieces_is_not_speech():
    pieces = note()[:LENGTH] * (np.arange(LENGTH) % (6 * FRAME) < 2 * FRAME)
    assert not len(speech_frames(cleaned(0.4 * np.roll(pieces, 4 * FRAME), pieces)))


def test_with_silent_speakers_the_audio_is_only_delayed():
    microphone = note()[:LENGTH]
    assert np.allclose(cleaned(microphone, np.zeros_like(microphone)).ravel()[HOP:], microphone[:-HOP], atol=1e-6)
