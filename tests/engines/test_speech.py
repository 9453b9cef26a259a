"""The speech engine on a real model."""

import numpy as np
import pytest

from engines import BadInput, Limits, Segment, SpeechOptions, Transcript
from engines.captions import Captions
from engines.media.audio import RATE, wav_bytes
from engines.media.subtitles import cues
from engines.worker.backends.whisper.model_file import ModelFile
from engines.worker.backends.whisper.search import Hypothesis
from engines.worker.backends.whisper.timing import segments_of
from engines.worker.backends.whisper.vocabulary import Vocabulary
from engines.worker.backends.whisper.windows import FRAME_SECONDS, Window, find_windows
from tests.support import ROOT, wait_for_rest, wait_until
from tests.support.audio import encoded, meeting, note, silence, words

NOISE = np.random.default_rng(0).normal(0, 1, 20 * RATE).astype(np.float32)


@pytest.fixture(scope="module")
def hear(quartet):
    def hear(audio, **options):
        data = audio if isinstance(audio, bytes) else wav_bytes(audio)
        return Transcript().add(quartet.speech.transcribe(data, SpeechOptions(**options)))

    return hear


@pytest.fixture(scope="module")
def clean(hear):
    return hear(note())


def test_a_clip_gives_its_words_with_times_and_its_language(clean):
    assert "warm coat and a good book" in " ".join(words(clean.text))
    assert (clean.language.code, clean.language.probability > 0.5) == ("en", True)
    spoken = [word for segment in clean.segments for word in segment.words]
    assert words("".join(word.text for word in spoken)) == words(clean.text)
    assert all(0 <= word.start < word.end <= clean.finished.duration and 0 < word.probability <= 1 for word in spoken)
    assert [word.start for word in spoken] == sorted(word.start for word in spoken)


@pytest.mark.parametrize(
    "make",
    [
        lambda: encoded([note()], "ipod", "aac", 44_100),
        lambda: encoded([note()], "webm", "libopus"),
        lambda: encoded([note() * 0, note()], "wav", "pcm_s24le"),
        lambda: note() * 0.005,
        lambda: np.concatenate([note(), silence(15)]),
    ],
    ids=["m4a", "webm", "one channel", "very quiet", "silence after"],
)
def test_the_same_words_however_they_were_recorded(hear, clean, make):
    assert words(hear(make()).text) == words(clean.text)


@pytest.mark.parametrize("level", [0, 0.001, 0.2])
def test_silence_and_noise_give_no_words(hear, level):
    heard = hear(NOISE * level)
    assert (heard.text, heard.finished.duration) == ("", 20)


def test_cues_sit_on_the_speech(hear):
    loud = np.flatnonzero(np.abs(note()) > 0.02)
    speech = note()[loud[0] : loud[-1]]
    length = len(speech) / RATE
    made = cues(hear(np.concatenate([silence(10), speech, silence(20), speech, silence(3)])).segments)
    for start in (10, 30 + length):
        inside = [cue for cue in made if start - 0.5 < cue.start and cue.end < start + length + 1]
        assert inside[0].start == pytest.approx(start, abs=0.5)
        made = [cue for cue in made if cue not in inside]
    assert not made


def test_a_long_recording_is_whole_and_in_order(hear):
    heard = hear(np.tile(meeting(), 3))
    starts = [word.start for segment in heard.segments for word in segment.words if "good" in word.text.lower()]
    assert starts == pytest.approx(np.arange(3) * len(meeting()) / RATE, abs=0.5)
    assert words(heard.text).count("questions") == 3


def test_windows_end_in_pauses_and_hold_all_the_speech():
    samples = np.tile(np.concatenate([np.tile(np.float32([1, -1]), 2 * RATE), silence(0.4)]), 30)
    blocks = np.array_split(samples, 33)
    windows = list(filter(None, find_windows(blocks, lambda frames: (frames.std(axis=1) > 0.01).astype("f4"))))
    assert all(13 < window.seconds < 21 and not window.voiced[-1] for window in windows[:-1])
    assert sum(window.voiced.sum() for window in windows) * FRAME_SECONDS == pytest.approx(120, abs=1.5)


def test_a_turn_token_marks_the_end_of_its_phrase():
    vocabulary = Vocabulary(ModelFile(51_864, 1500, 448, None, [b" Yes", b" No"]), speaker_turns=True)
    time = vocabulary.time
    tokens = (time, 0, vocabulary.turn, time + 50, time + 50, 1, time + 100)
    guess = Hypothesis(tokens, (0.0,) * 7, (np.zeros(1501),) * 7)
    window = Window(np.zeros((64, 512)), np.arange(64), np.ones(64, bool))
    assert [(each.text, turn) for each, turn in segments_of(guess, window, vocabulary)] == [
        ("Yes", True),
        ("No", False),
    ]
    assert np.isfinite(vocabulary.allowed(np.float32([9] * time + [0] * 1501), tokens[:2])[vocabulary.turn])


def test_beam_search_and_temperature(hear, clean):
    assert words(hear(note(), beam_size=5, language="English").text) == words(clean.text)
    assert hear(note(), temperature=0.25).segments[0].temperature >= 0.25


def test_the_prompt_sets_the_spelling(hear):
    assert "Morning Train" in hear(note(), prompt="the Morning Train, the Evening Train").text


def test_german_is_detected_and_translated(hear):
    german = (ROOT / "tests/support/german.ogg").read_bytes()
    heard = hear(german)
    assert heard.language.code == "de"
    assert "guten" in words(heard.text)
    assert "the" in words(hear(german, translate=True).text)


def test_bad_input(hear):
    with pytest.raises(BadInput, match="empty"):
        hear(b"")
    with pytest.raises(BadInput, match="no language"):
        hear(note(), language="Klingon")


def test_a_clip_passes_a_long_recording_and_stop_frees_the_cpu(quartet, hear, clean):
    with quartet.speech.transcribe(wav_bytes(np.tile(meeting(), 80))) as long:
        while not any(isinstance(event, Segment) for event in long.take()):
            pass
        assert words(hear(note()).text) == words(clean.text)
        assert not long.ended
    wait_for_rest(quartet.speech.model().pid)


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
