import io

import av
import numpy as np
import pytest
import soundfile

from engines import BadInput, Limits, TooLarge
from engines.media.audio import RATE, Recording, append_to_wav, wav_bytes
from engines.media.containers import audio_tracks, check_recording_start
from tests.support.audio import encoded, film, samples_of, silence, tone

TONE = tone(440, 2)
QUIET = np.zeros_like(TONE)


def sounding(samples):
    """The starts and ends of the sounds, in seconds."""
    loud = np.abs(np.pad(samples, (0, -len(samples) % 160))).reshape(-1, 160).max(axis=1) > 0.05
    return (np.flatnonzero(np.diff(loud, prepend=False, append=False)) / 100).tolist()


def read(audio, track=None):
    recording = Recording(audio, Limits(), track)
    return np.concatenate(list(recording.blocks())), recording.notices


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
    path = tmp_path / "memo.txt"
    path.write_bytes(encoded([TONE, TONE], container, codec, rate, **more))
    samples = samples_of(path)
    assert len(samples) / RATE == pytest.approx(2, abs=0.1)
    assert pitch(samples) == pytest.approx(440, abs=2)


@pytest.mark.parametrize("channels", [[QUIET, TONE], [TONE, -TONE], [QUIET] * 2 + [TONE] + [QUIET] * 3])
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


@pytest.mark.parametrize(("container", "codec"), [("wav", "pcm_s16le"), ("flac", "flac"), ("mp4", "aac")])
def test_the_centre_channel_wins_over_the_others(container, codec):
    music = tone(1000, 2, 0.6)
    assert pitch(samples_of(encoded([music, music, TONE, QUIET, music, music], container, codec))) == pytest.approx(
        440, abs=2
    )


@pytest.mark.parametrize(("kind", "channels"), [("WAV", 72), ("NIST", 1), ("RF64", 2), ("VOC", 1)])
def test_what_only_libsndfile_reads(kind, channels):
    samples = np.zeros((len(TONE), channels))
    samples[:, -1] = TONE
    soundfile.write(buffer := io.BytesIO(), samples, RATE, format=kind)
    assert sounding(samples_of(buffer.getvalue())) == [0, 2]


def test_a_wav_whose_recorder_never_wrote_its_length():
    data = wav_bytes(TONE)
    assert sounding(samples_of(data[:4] + bytes(4) + data[8:40] + bytes(4) + data[44:])) == [0, 2]


@pytest.mark.parametrize(
    ("container", "codec", "origin"), [("matroska", "pcm_s16le", 0), ("matroska", "aac", 3600), ("mpegts", "aac", 100)]
)
def test_late_sound_and_a_gap_keep_the_containers_clock(container, codec, origin):
    samples, notices = read(film([[(5, tone(440, 2.048)), (9, TONE)]], container, codec, origin=origin))
    assert sounding(samples) == pytest.approx([5, 7.05, 9, 11], abs=0.4 if container == "mpegts" else 0.1)
    assert notices == []


def test_late_sound_in_an_mp4():
    assert sounding(samples_of(film([[(5, TONE)]], "mp4", "aac"))) == pytest.approx([5, 7], abs=0.1)


def test_sound_that_runs_faster_than_the_clock_does_not_drift():
    pieces = [(0.98 * second, TONE[:RATE]) for second in range(50)]
    assert len(samples_of(film([pieces]))) / RATE == pytest.approx(49, abs=0.2)


@pytest.mark.parametrize(("container", "codec"), [("ogg", "libopus"), ("mpegts", "aac"), ("mp3", "libmp3lame")])
def test_joined_files_whose_clock_starts_again(container, codec):
    samples = samples_of(encoded([TONE], container, codec) + encoded([tone(880, 3)], container, codec))
    assert len(samples) / RATE == pytest.approx(5, abs=0.3)
    assert pitch(samples[-2 * RATE :]) == pytest.approx(880, abs=2)


def test_a_track_can_be_chosen_and_one_left_out_is_told():
    data = film([[(0, TONE)], [(0, tone(880, 2))]])
    assert [(track.number, track.default) for track in audio_tracks(data)] == [(1, True), (2, False)]
    samples, notices = read(data)
    assert (round(pitch(samples)), len(notices)) == (440, 1)
    assert "2 audio tracks" in notices[0].text
    samples, notices = read(data, track=2)
    assert (round(pitch(samples)), notices) == (880, [])
    for audio in (data, wav_bytes(TONE)):
        with pytest.raises(BadInput, match="no audio track 3"):
            read(audio, track=3)


def test_damage_is_told_with_its_times_and_moves_nothing_after_it():
    noise = np.random.default_rng(0).uniform(-0.01, 0.01, 10 * RATE)
    noise[8 * RATE :] += TONE
    soundfile.write(buffer := io.BytesIO(), noise, RATE, format="FLAC")
    data = buffer.getvalue()
    at = len(data) // 3
    samples, [notice] = read(data[:at] + bytes(20_000) + data[at + 20_000 :])
    assert sounding(samples) == pytest.approx([8, 10], abs=0.05)
    assert 2.5 < notice.start < notice.end - 0.5 < 5
    samples, [notice] = read(data[:at])
    assert (notice.start, notice.end) == pytest.approx((len(samples) / RATE, 10), abs=0.05)


def test_a_wav_is_whole_after_each_piece_and_never_wraps_round(tmp_path):
    for count in (1, 2, 3):
        append_to_wav(tmp_path / "live.wav", TONE * 5)
        assert np.allclose(samples_of(tmp_path / "live.wav"), np.tile(np.clip(TONE * 5, -1, 1), count), atol=1e-4)


@pytest.mark.parametrize("container", ["mov", "wav", "matroska", "caf"])
def test_a_recordings_start_passes_though_its_index_may_come_last(container):
    whole = encoded([tone(440, 20)] * 2, container, "pcm_s16le", 96_000)
    check_recording_start(whole[: len(whole) // 2])


def test_a_start_passes_that_only_libsndfile_knows_or_that_is_all_tag():
    soundfile.write(voc := io.BytesIO(), tone(440, 200), RATE, format="VOC")
    check_recording_start(voc.getvalue()[:3_000_000])
    check_recording_start(b"ID3\4\0\0\x7f\0\0\0" + bytes(3_000_000))


@pytest.mark.parametrize("start", [b"", b"PK\3\4", b"%PDF-1.7"])
def test_another_file_is_refused_by_its_start(start):
    with pytest.raises(BadInput, match="known format"):
        check_recording_start(start + bytes(3_000_000))
