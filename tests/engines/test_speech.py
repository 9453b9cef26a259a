"""The speech engine on a real model."""

from difflib import SequenceMatcher

import numpy as np
import pytest

from engines import BadInput, Segment, SpeechOptions, Transcript
from engines.media.audio import RATE, wav_bytes
from engines.media.subtitles import cues
from tests.support import ROOT, wait_for_rest
from tests.support.audio import encoded, film, meeting, note, samples_of, silence, tone, words

GERMAN = ROOT / "tests/support/german.ogg"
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


@pytest.fixture(scope="module")
def sentences(hear):
    """The samples and the words of each short sentence of the meeting."""
    audio = meeting()
    whole = [each for each in hear(audio).segments if each.text[0].isupper() and each.text[-1] in ".?"]
    short = [each for each in whole if 1 < each.end - each.start < 5]
    assert len(short) > 3
    return [(audio[round(each.start * RATE) : round((each.end + 0.1) * RATE)], words(each.text)) for each in short]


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


def test_beam_search_and_temperature(hear, clean):
    assert words(hear(note(), beam_size=5, language="English").text) == words(clean.text)
    assert hear(note(), temperature=0.25).segments[0].temperature >= 0.25


def test_the_prompt_sets_the_spelling(hear):
    assert "Morning Train" in hear(note(), prompt="the Morning Train, the Evening Train").text


def test_german_is_detected_and_translated(hear):
    german = GERMAN.read_bytes()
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


@pytest.mark.parametrize("seed", range(6))
def test_all_that_is_said_comes_out_where_it_was_said(hear, sentences, seed):
    """Sentences joined with gaps, repeats and gains, in a film whose sound starts late."""
    random = np.random.default_rng(seed)
    offset = random.choice([0, 1.5, 7])
    sounds = []
    placed = []
    for choice in random.permutation(len(sentences))[:3]:
        samples, said = sentences[choice]
        gain = np.float32(random.choice([1, 0.3, 0.02]))
        for _ in range(random.choice([1, 1, 2, 5])):
            start = offset + sum(map(len, sounds)) / RATE
            placed.append((start - 0.25, start + len(samples) / RATE + 0.25, said))
            sounds += [samples * gain, silence(random.choice([0.5, 1, 2, 4]))]
    heard = hear(film([[(offset, np.concatenate(sounds))]]))
    timed = [word for segment in heard.segments for word in segment.words]
    for start, end, said in placed:
        inside = [word for word in timed if start <= word.start and word.end <= end]
        assert SequenceMatcher(None, words("".join(word.text for word in inside)), said).ratio() >= 0.6, (
            start,
            heard.text,
        )
        timed = [word for word in timed if word not in inside]
    assert (timed, heard.notices) == ([], [])


def test_a_greeting_does_not_set_the_language_of_what_follows_but_the_caller_does(hear, sentences):
    greeting = sentences[0][0]
    audio = np.concatenate([np.pad(greeting, (0, 8 * RATE - len(greeting))), samples_of(GERMAN)])
    heard = hear(audio)
    assert (heard.segments[0].language, heard.segments[-1].language, heard.language.code) == ("en", "de", "de")
    assert "guten" in words(heard.text)
    assert {segment.language for segment in hear(audio, language="de").segments} == {"de"}


def test_music_that_is_left_out_is_told_with_its_times(hear, clean):
    tune = np.concatenate([tone(hertz, 1) for hertz in (440, 494, 523, 587, 659, 698)])
    heard = hear(np.concatenate([tune, silence(1), note()]))
    assert words(heard.text) == words(clean.text)
    [notice] = heard.notices
    assert (notice.start, notice.end) == pytest.approx((0, 6), abs=0.5)
    assert heard.finished.notice == str(notice)
    assert "voice detection off" in notice.text


def test_without_voice_detection_speech_is_heard_and_silence_is_not(hear):
    heard = hear(np.concatenate([silence(8), note(), silence(8)]), voice_detection=False)
    assert {"morning", "book"} <= set(words(heard.text))
    assert 7.5 < heard.segments[0].start < heard.segments[-1].end < 15
    assert hear(silence(10), voice_detection=False).text == ""


def test_a_second_track_is_told_and_can_be_chosen(hear, clean):
    data = film([[(0, silence(4))], [(0, note())]])
    assert "2 audio tracks" in hear(data).finished.notice
    assert words(hear(data, track=2).text) == words(clean.text)


@pytest.mark.parametrize("options", [{"track": 0}, {"track": "1"}, {"speaker_count": 0}, {"speaker_count": 2.0}])
def test_a_bad_option_is_refused_by_name(options):
    with pytest.raises(BadInput, match=next(iter(options))):
        SpeechOptions(**options)
