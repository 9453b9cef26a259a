"""Converted and exported models against transformers. `make test-reference` runs these."""

import subprocess

import numpy as np
import pytest
from huggingface_hub import snapshot_download
from PIL import Image

from engines import Message
from engines.models.convert.whisper import mel_filters
from engines.types.events import InputRows
from engines.types.messages import Picture
from engines.types.requests import InputEmbeddings
from engines.worker.backends.whisper.encoding import log_mel
from tests.support import CHAT, EXAMPLES, VISION, chat_only, greedy
from tests.support.audio import note
from tests.support.references import (
    GRANITE,
    PEER_PYTHON,
    SCRIPT,
    TEXTS,
    all_recorded_cases,
    ask_transformers,
    assert_continues_alike,
    recorded,
)

pytestmark = pytest.mark.reference


@pytest.fixture
def transformers(tmp_path):
    def says(what, argument, array):
        path = tmp_path / "array.npy"
        np.save(path, array)
        subprocess.run([PEER_PYTHON, SCRIPT, what, str(argument), path], check=True)
        return np.load(path)

    return says


def test_the_record_is_what_transformers_says(tmp_path):
    answers = all_recorded_cases(tmp_path)
    assert answers.keys() == recorded().keys()
    for label, record in recorded().items():
        assert answers[label]["tokens"] == record["tokens"]
        assert answers[label]["steps"] == [pytest.approx(step, abs=0.003) for step in record["steps"]]


@pytest.mark.parametrize("name", [CHAT, GRANITE, "openai-community/gpt2"])
def test_real_weights_at_16_bits(tmp_path, name):
    reference = ask_transformers(tmp_path, repositories=[name])[name]
    with chat_only(f"{name}:F16") as quartet:
        assert [list(quartet.inject.look_up(text).result(InputRows).tokens) for text in TEXTS] == reference["tokens"]
        assert_continues_alike(quartet, reference, tolerance=0.05)


def test_smollm2_exported_by_onnxruntime_genai(tmp_path):
    source = snapshot_download(CHAT, allow_patterns=["*.json", "model.safetensors"])
    builder = ["-m", "onnxruntime_genai.models.builder", "-i", source, "-o", "onnx", "-p", "fp32", "-e", "cpu"]
    subprocess.run([PEER_PYTHON, *builder], cwd=tmp_path, check=True)
    with chat_only(tmp_path / "onnx") as quartet:
        assert_continues_alike(quartet, recorded()[CHAT], tolerance=0.03)
        turns = [Message("user", "What is the capital of France?")]
        turns += [Message("assistant", quartet.chat.reply(turns, greedy()).text), Message("user", "And of Japan?")]
        reply = quartet.chat.reply(turns, greedy())
    assert "Tokyo" in reply.text
    assert reply.finished.cached_tokens > 30


def test_smolvlm_projector(transformers, quartet):
    pixels = np.asarray(Image.open(EXAMPLES / "cat.jpg").resize((512, 512)))
    expected = transformers("image rows", VISION, pixels)
    rows = quartet.vision.model().submit(InputEmbeddings((Picture(pixels, "low"),))).result(InputRows).rows.values
    cosines = (rows * expected).sum(1) / np.linalg.norm(rows, axis=1) / np.linalg.norm(expected, axis=1)
    assert np.median(cosines) > 0.99


@pytest.mark.parametrize("bands", [80, 128])
def test_whisper_spectrogram(transformers, bands):
    expected = transformers("spectrogram", bands, note())
    assert np.abs(log_mel(note(), mel_filters(bands), 3000) - expected).max() < 0.01
