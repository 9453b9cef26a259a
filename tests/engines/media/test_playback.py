import threading

import av
import numpy as np
import pytest

from engines import Unavailable
from engines.media.audio import RATE, wav_bytes
from tests.support.audio import encoded, film, samples_of, tone

TONE = tone(440, 2)


@pytest.fixture
def playable(quartet, tmp_path):
    def playable(data, **more):
        (tmp_path / "upload").write_bytes(data)
        return quartet.speech.playable(tmp_path / "upload", tmp_path, **more)

    return playable


def codecs(path):
    with av.open(path) as file:
        return [stream.codec_context.name for stream in file.streams]


def test_what_browsers_play_is_not_copied(playable):
    for data in (wav_bytes(TONE), encoded([TONE], "ipod", "aac"), film([[(0, TONE)]], "mp4", "aac", "libx264")):
        assert playable(data).name == "upload"


@pytest.mark.parametrize(
    "make",
    [
        lambda: encoded([TONE], "ipod", "alac"),
        lambda: encoded([TONE], "aiff", "pcm_s16be"),
        lambda: encoded([TONE], "webm", "libopus", options={"live": "1"}),
        lambda: film([[(0, TONE)]], "avi"),
    ],
    ids=["alac", "aiff", "no duration", "avi"],
)
def test_the_rest_becomes_flac(playable, make):
    copy = playable(make())
    assert (copy.suffix, codecs(copy)) == (".flac", ["flac"])
    assert len(samples_of(copy)) / RATE == pytest.approx(2, abs=0.1)


def test_a_video_keeps_its_pictures_with_the_chosen_track_on_the_transcripts_clock(playable):
    copy = playable(film([[(0, TONE)], [(3, TONE)]], pictures="libx264", origin=60), track=2)
    assert (copy.suffix, codecs(copy)) == (".mp4", ["h264", "aac"])
    assert (np.abs(samples_of(copy)) > 0.1).argmax() / RATE == pytest.approx(3, abs=0.1)
    with av.open(copy) as file:
        assert [frame.time for frame in file.decode(video=0)] == pytest.approx([0, 1, 2, 3, 4], abs=0.1)


def test_a_cancelled_copy_leaves_nothing(playable, tmp_path):
    cancelled = threading.Event()
    cancelled.set()
    with pytest.raises(Unavailable, match="stopped"):
        playable(encoded([TONE], "ipod", "alac"), cancelled=cancelled)
    assert [path.name for path in tmp_path.iterdir()] == ["upload"]
