"""Whisper's tokens as timed phrases, and what a model's file says of it."""

import struct

import numpy as np
import pytest

from engines.models.convert.whisper import MAGIC
from engines.types.capabilities import Capability
from engines.worker.backends.whisper.model_file import ModelFile, read_model_file
from engines.worker.backends.whisper.recogniser import capabilities_of
from engines.worker.backends.whisper.search import Hypothesis
from engines.worker.backends.whisper.timing import phrases_of
from engines.worker.backends.whisper.vocabulary import WhisperVocabulary
from engines.worker.transcription.window import FRAME_SECONDS, Window

VOCABULARY = WhisperVocabulary(ModelFile(51_864, 1500, 448, None, [b" Yes", b" No", b" Mr."]), speaker_turns=True)
TIME = VOCABULARY.time
SPEECH = Window(np.zeros((64, 512)), np.arange(64), np.ones(64, bool))


def phrases(tokens, window=SPEECH, ended=True):
    hypothesis = Hypothesis(tokens, (0.0,) * len(tokens), (np.zeros(1501),) * len(tokens), ended)
    return list(phrases_of(hypothesis, window, VOCABULARY))


def test_a_turn_token_marks_the_end_of_its_phrase():
    tokens = (TIME, 0, VOCABULARY.turn, TIME + 50, TIME + 50, 1, TIME + 100)
    assert [(each.segment.text, each.ends_turn) for each in phrases(tokens)] == [("Yes", True), ("No", False)]
    assert np.isfinite(VOCABULARY.allowed(np.float32([9] * TIME + [0] * 1501), tokens[:2])[VOCABULARY.turn])


def test_a_phrase_that_was_broken_off_does_not_claim_the_rest_of_the_window():
    [phrase] = phrases((TIME, 0, TIME + 50, TIME + 50, 1), ended=False)
    assert phrase.segment.end == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(("first_word", "breath"), [(0, 3), (0, 10), (2, 3)])
def test_a_sentence_starts_after_the_pause_and_not_on_the_breath_before_it(first_word, breath):
    voiced = np.repeat([True, False, True], [breath, 20, 30])
    origins = np.arange(len(voiced))
    origins[breath + 10 :] += 50
    [phrase] = phrases((TIME, first_word, 1, 1, 1, TIME + 100), Window(np.zeros((len(voiced), 512)), origins, voiced))
    assert phrase.segment.start == pytest.approx((breath + 70) * FRAME_SECONDS, abs=0.05)


@pytest.mark.parametrize(("decoder_layers", "translates"), [(32, True), (4, False), (2, False)])
def test_a_model_whose_decoder_was_cut_down_does_not_offer_translation(tmp_path, decoder_layers, translates):
    header = (MAGIC, 51_866, 1500, 1280, 20, 32, 448, 1280, 20, decoder_layers, 128, 1, 0, 0, 0)
    (tmp_path / "ggml.bin").write_bytes(struct.pack("<15i", *header))
    capabilities = capabilities_of(read_model_file(tmp_path / "ggml.bin"), speaker_turns=False)
    assert (Capability.TRANSLATE in capabilities) == translates
