import io

import av
import numpy as np
import pytest

from engines import BadInput, Limits, TooLarge
from engines.media.audio import RATE, Recording, wav_bytes
from tests.support.audio import encoded, samples_of, silence

TONE = (0.3 * np.sin(np.arange(2 * RATE) * 2 * np.pi * 440 / RATE)).astype(np.float32)
PRIVATE_EVENT = np.zeros_like(TONE)


def pitch(samples):
    return np.abs(np.fft.rfft(samples)).argmax() * RATE / len(samples)


@pytest.mark.parametrize(
    ("container", "codec", "rate", "more"),
    [
        ("wav", "pcm_u8", 8_000, {}),
        ("wav", "pcm_s24le", 44_100, {}),
        ("wav", "pcm_f32le", 96_000, {}),
        ("flac", "flac", 48_000, {}),
        ("mp3", "libmp3lame", 44_100, {}),
        ("ogg", "libopus", 48_000, {}),
        ("ipod", "aac", 44_100, {}),  # m4a, with its index last
        ("webm", "libopus", 48_000, {"options": {"live": "1"}}),  # as a browser records: no duration
        ("mp4", "aac", 48_000, {"video": True}),
    ],
)
def test_formats_are_recognised_by_content(tmp_path, container, codec, rate, more):
    (path := tmp_path / "memo.txt").write_bytes(encoded([TONE, TONE], container, codec, rate, **more))
    samples = samples_of(path)
    assert len(samples) / RATE == pytest.approx(2, abs=0.1)
    assert pitch(samples) == pytest.approx(440, abs=2)


@pytest.mark.parametrize(
    "channels", [[PRIVATE_EVENT, TONE], [TONE, -TONE], [PRIVATE_EVENT] * 2 + [TONE] + [PRIVATE_EVENT] * 3]
)
def test_sound_survives_the_mix_to_mono(channels):
    assert samples_of(encoded(channels, "wav", "pcm_s16le")).max() > 0.1


def test_joined_files_of_different_rates():
    joined = encoded([TONE], "adts", "aac", 22_050) + encoded([TONE, TONE], "adts", "aac", 48_000)
    assert len(samples_of(joined)) / RATE == pytest.approx(4, abs=0.3)


def test_each_fault_has_its_own_message():
    faults = {
        "corrupt": b"This is not a recording." * 20,
        "no audio track": encoded([], "mp4", None, video=True),
        "empty": wav_bytes(silence(0)),
    }
    for cause, data in faults.items():
        with pytest.raises(BadInput, match=cause):
            samples_of(data)


def test_a_playlist_cannot_name_another_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "other.wav").write_bytes(wav_bytes(TONE))
    with pytest.raises(BadInput, match="known format"):
        samples_of(b"ffconcat version 1.0\nfile other.wav\n")


def test_a_length_that_was_guessed_too_long_causes_no_refusal():
    noise = np.random.default_rng(0).uniform(-1, 1, 20 * RATE).astype(np.float32)
    data = encoded([np.concatenate([silence(20), noise])], "adts", "aac")
    assert av.open(io.BytesIO(data)).duration > 60 * av.time_base
    recording = Recording(data, Limits(audio_hours=1 / 60))
    assert sum(map(len, recording.blocks())) / RATE == pytest.approx(recording.duration, abs=0.1)


def test_a_recording_past_the_limit_is_refused_before_it_is_decoded():
    recording = Recording(wav_bytes(TONE), Limits(audio_hours=1 / 3600))
    with pytest.raises(TooLarge, match="audio_hours"):
        next(recording.blocks())
    assert recording.position == 0
