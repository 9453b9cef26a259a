"""Converted and exported models against transformers. `make test-reference` runs these."""

import subprocess

import numpy as np
import pytest
from huggingface_hub import snapshot_download
from PIL import Image

from engines import Message, Reply, Tokens
from engines.models.convert.whisper import mel_filters
from engines.types.events import InputRows
from engines.types.messages import Picture
from engines.types.requests import InputEmbeddings
from engines.worker.backends.whisper.mel import log_mel
from tests.support import CHAT, EXAMPLES, ROOT, VISION, chat_only, greedy, tiny
from tests.support.audio import note

pytestmark = pytest.mark.reference

IDS = (504, 3575, 282, 4649, 314, 7042, 28, 284, 260, 3575, 282, 7158, 314)
PYTHON = ROOT / ".venv-peers/bin/python"


@pytest.fixture
def transformers(tmp_path):
    def says(what, argument, array):
        np.save(path := tmp_path / "array.npy", array)
        subprocess.run(
            [PYTHON, ROOT / "tests/engines/models/transformers_says.py", what, str(argument), path], check=True
        )
        return np.load(path)

    return says


def assert_same_logits(name, expected, **settings):
    with chat_only(name, **settings) as quartet:
        top = Reply().add(quartet.chat.complete([Tokens(IDS)], greedy(1, logprobs=10))).choices[0].top
    assert top[0].token == expected.argmax()
    assert [each.logprob for each in top] == pytest.approx([float(expected[each.token]) for each in top], abs=0.03)


@pytest.mark.parametrize("kind", ["llama", "qwen2", "qwen3"])
def test_tiny_checkpoints(transformers, tmp_path, kind):
    folder = tiny.checkpoint(tmp_path / kind, kind)
    assert_same_logits(f"{folder}:F32", transformers("logprobs", folder, IDS), cache_dir=tmp_path)


def test_smollm2(transformers):
    assert_same_logits(f"{CHAT}:F16", transformers("logprobs", CHAT, IDS))


def test_smollm2_exported_by_onnxruntime_genai(transformers, tmp_path):
    source = snapshot_download(CHAT, allow_patterns=["*.json", "model.safetensors"])
    builder = ["-m", "onnxruntime_genai.models.builder", "-i", source, "-o", "onnx", "-p", "fp32", "-e", "cpu"]
    subprocess.run([PYTHON, *builder], cwd=tmp_path, check=True)
    assert_same_logits(tmp_path / "onnx", transformers("logprobs", CHAT, IDS))
    with chat_only(tmp_path / "onnx") as quartet:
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
