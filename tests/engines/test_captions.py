"""Live captions on a real model."""

import numpy as np
import pytest

from engines import BadInput, Limits, Segment, SpeechOptions, Transcript, Word
from engines.captions import Captions
from engines.media.audio import RATE, wav_bytes
from tests.support import ROOT, wait_until
from tests.support.audio import meeting, note, samples_of, silence, words


def test_live_captions_lose_nothing_and_hear_a_repeated_piece_once(quartet):
    captions = Captions(quartet.speech, quartet.settings.limits, SpeechOptions())
    for number, piece in enumerate(np.array_split(meeting(), 42)):
        captions.hear(number, wav_bytes(piece))
        if number % 10 == 0:
            captions.hear(number, wav_bytes(piece))
        wait_until(lambda: not quartet.speech.model().visitors)
    assert len(captions.settled.segments) > 5
    captions.finish()
    heard = words(captions.settled.text)
    assert [heard.count(word) for word in ("morning", "library", "children", "questions")] == [1] * 4
    assert captions.settled.segments[-1].end == pytest.approx(len(meeting()) / RATE, abs=1.5)


def test_captions_that_fall_too_far_behind_refuse_more_and_keep_what_they_have(quartet):
    captions = Captions(quartet.speech, Limits(caption_lag_seconds=20), SpeechOptions())
    captions.hear(0, wav_bytes(note()))
    with pytest.raises(BadInput, match="caption_lag_seconds"):
        captions.hear(1, wav_bytes(meeting()))
    captions.finish()
    assert "station" in captions.settled.text
    assert "library" not in captions.settled.text


def test_captions_follow_a_change_of_language_and_keep_their_audio(quartet, tmp_path):
    pieces = [np.concatenate([each, silence(1)]) for each in (note(), samples_of(ROOT / "tests/support/german.ogg"))]
    options = SpeechOptions(speaker_count=1)
    captions = Captions(quartet.speech, quartet.settings.limits, options, save_to=tmp_path / "live.wav")
    for number, piece in enumerate(pieces):
        for _ in range(2):  # the second time collects the pass
            captions.hear(number, wav_bytes(piece))
            wait_until(lambda: not quartet.speech.model().visitors)
    captions.finish()
    segments = captions.settled.segments
    assert (segments[0].language, segments[-1].language) == ("en", "de")
    assert {segment.speaker for segment in segments} == {"A"}
    assert np.allclose(samples_of(captions.save_to), np.concatenate(pieces), atol=1e-4)


@pytest.mark.parametrize(("pause", "text"), [(0.05, "Bring the coat, please."), (0.7, "Bring the coat, Coat please.")])
def test_a_word_that_was_cut_through_comes_once_and_one_said_twice_stays(pause, text):
    def heard(start, *texts):
        timed = tuple(Word(start + at, start + at + 1, each, 0.9) for at, each in enumerate(texts))
        return Transcript([Segment(start, timed[-1].end, "".join(texts).strip(), timed)])

    captions = Captions(None, Limits(), SpeechOptions())
    captions._open = silence(6)
    captions._settle(heard(0, " Bring", " the", " coat,", " ple"), 3)
    captions._settle(heard(pause, " Coat", " please."), 3)
    assert captions.settled.text == text
