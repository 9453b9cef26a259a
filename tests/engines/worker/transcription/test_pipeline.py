"""The pipeline's logic, with no model."""

import threading
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from engines import Segment, SpeechOptions, Word
from engines.media.audio import RATE
from engines.types.transcription import Language, Notice
from engines.worker.transcription.coverage import WindowTranscriber
from engines.worker.transcription.lanes import Lanes, Listener
from engines.worker.transcription.languages import LanguageJudge
from engines.worker.transcription.recogniser import Phrase, Recognition, Verdict
from engines.worker.transcription.voice import WindowPacker
from engines.worker.transcription.window import FRAME, FRAME_SECONDS, Window, runs
from tests.support.audio import silence


def window_of(utterances):
    """Each utterance is its length in frames, and a pause follows it."""
    voiced = np.concatenate([np.arange(length + 10) < length for length in utterances])
    return Window(np.zeros((len(voiced), FRAME), np.float32), np.arange(len(voiced)) + 100, voiced)


def test_windows_end_in_pauses_and_hold_all_the_speech():
    samples = np.tile(np.concatenate([np.tile(np.float32([1, -1]), 2 * RATE), silence(0.4)]), 30)
    packer = WindowPacker(lambda frames: (frames.std(axis=1) > 0.01).astype("f4"))
    windows = [window for block in np.array_split(samples, 33) for window in packer.add(block)] + packer.flush()
    assert all(13 < window.seconds < 21 and not window.voiced[-1] for window in windows[:-1])
    assert sum(window.speech_seconds for window in windows) == pytest.approx(120, abs=1.5)
    assert packer.left_out() == []


class Careless:
    """A recogniser that skips utterances, invents text, and gives any verdict."""

    def __init__(self, random):
        self.random = random

    @contextmanager
    def encode(self, window, lane, thorough=False):
        phrases = []
        for first, last in runs(window.voiced):
            start, end = window.part(first, last).times
            text = "x" * round((end - start) * self.random.choice([15, 15, 15, 15, 500]))
            if self.random.random() < 0.7:
                phrases.append(Phrase(Segment(start, end, text, (Word(start, end, text, 1),))))
        verdict = self.random.choice([*Verdict, *[Verdict.GOOD] * 6])
        yield SimpleNamespace(decode=lambda _: Recognition(phrases, verdict, self.random.random()))


@given(st.lists(st.integers(15, 250), min_size=1, max_size=6), st.randoms(use_true_random=False))
def test_all_speech_ends_once_as_text_or_as_a_notice(utterances, random):
    window = window_of(utterances)
    findings = WindowTranscriber(Careless(random), None, SpeechOptions("en")).transcribe(window)
    spans = [finding if isinstance(finding, Notice) else finding.segment for finding in findings]
    assert (sum(window.between(span.start, span.end).astype(int) for span in spans)[window.voiced] == 1).all()
    assert [span.start for span in spans] == sorted(span.start for span in spans)
    assert all(len(span.text) < 20 * (span.end - span.start) for span in spans if isinstance(span, Segment))


@pytest.mark.parametrize(
    ("seconds", "probabilities", "code"),
    [
        (0.7, {"ru": 0.99, "hi": 0.001}, "hi"),  # a word is too little
        (2.0, {"en": 0.99, "hi": 0.001}, "en"),
        (2.0, {"en": 0.9, "hi": 0.02}, "hi"),
        (5.0, {"en": 0.9, "hi": 0.02}, "en"),
        (5.0, {"ur": 0.8, "hi": 0.2}, "hi"),  # no flicker between relatives
    ],
)
def test_the_prevailing_language_gives_way_only_to_a_clear_one(seconds, probabilities, code):
    window = window_of([round(seconds / FRAME_SECONDS)])
    [utterance] = LanguageJudge(None, None).utterances(window, probabilities, Language("hi"))
    assert utterance.language.code == code


def test_a_window_with_two_languages_is_cut_between_them():
    @contextmanager
    def encode(part, lane, thorough):
        german = np.mean(part.origins[part.voiced] >= 370)
        yield SimpleNamespace(languages=lambda: {"de": german, "en": 1 - german})

    judge = LanguageJudge(SimpleNamespace(encode=encode), None)
    utterances = judge.utterances(window_of([125] * 4), {"de": 0.9, "en": 0.1}, Language("de"))
    assert [(each.language.code, each.window.speech_seconds) for each in utterances] == [("en", 8), ("de", 8)]


def test_visitors_take_the_lanes_in_rotation_and_a_newcomers_clip_waits_for_no_queue():
    lanes = Lanes(SimpleNamespace(threads=1, wake=lambda: None), 4)
    long, other = Listener("a", windows=1), Listener("b", windows=1)
    clips = [Listener(f"a#{number}") for number in range(5)]
    newcomer = Listener("c")

    def serve(*asking):
        """The one that is given a lane, and a call that ends its window."""
        served = next(filter(lanes.claim, asking))
        release = threading.Event()
        running = lanes.start(lambda _: release.wait(), served, last_window=False)
        return served, lambda: (release.set(), running.result())

    _, end_long = serve(long)
    _, end_clip = serve(clips[0])
    waiting = [long, *clips[1:], other, newcomer]
    assert not any(map(lanes.claim, waiting))
    end_clip()
    served, end_newcomer = serve(*waiting)
    assert served is newcomer
    end_long()
    assert not lanes.claim(long)
    assert lanes.claim(other)
    end_newcomer()
    lanes.close()
