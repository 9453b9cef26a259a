"""Converted and exported models against transformers. `make test-reference` runs these."""

import subprocess
import sys

import numpy as np
import pytest
from huggingface_hub import snapshot_download

from engines import Message, Reply, Tokens
from engines.backends.whisper.mel import log_mel
from engines.events import InputRows
from engines.messages import Picture
from engines.models.convert.whisper import mel_filters
from engines.requests import LookUp
from tests.support import ASSETS, CHAT, VISION, chat_only, greedy, tiny
from tests.support.audio import note

pytestmark = pytest.mark.reference

IDS = (504, 3575, 282, 4649, 314, 7042, 28, 284, 260, 3575, 282, 7158, 314)


@pytest.fixture
def transformers():
    import torch
    import transformers

    with torch.no_grad():
        yield transformers


def assert_same_logits(name, reference, **settings):
    import torch

    expected = reference(torch.tensor([IDS])).logits[0, -1].log_softmax(0)
    with chat_only(name, **settings) as quartet:
        top = Reply().add(quartet.chat.complete([Tokens(IDS)], greedy(1, logprobs=10))).choices[0].top
    assert top[0].token == expected.argmax()
    assert [each.logprob for each in top] == pytest.approx([float(expected[each.token]) for each in top], abs=0.03)


@pytest.mark.parametrize("kind", ["llama", "qwen2", "qwen3"])
def test_tiny_checkpoints(transformers, tmp_path, kind):
    folder = tiny.checkpoint(tmp_path / kind, kind)
    assert_same_logits(f"{folder}:F32", transformers.AutoModelForCausalLM.from_pretrained(folder), cache_dir=tmp_path)


def test_smollm2(transformers):
    assert_same_logits(f"{CHAT}:F16", transformers.AutoModelForCausalLM.from_pretrained(CHAT, dtype="float32"))


def test_smollm2_exported_by_onnxruntime_genai(transformers, tmp_path):
    source = snapshot_download(CHAT, allow_patterns=["*.json", "model.safetensors"])
    builder = ["-m", "onnxruntime_genai.models.builder", "-i", source, "-o", "onnx", "-p", "fp32", "-e", "cpu"]
    subprocess.run([sys.executable, *builder], cwd=tmp_path, check=True)
    assert_same_logits(tmp_path / "onnx", transformers.AutoModelForCausalLM.from_pretrained(CHAT, dtype="float32"))
    with chat_only(tmp_path / "onnx") as quartet:
        turns = [Message("user", "What is the capital of France?")]
        turns += [Message("assistant", quartet.chat.reply(turns, greedy()).text), Message("user", "And of Japan?")]
        reply = quartet.chat.reply(turns, greedy())
    assert "Tokyo" in reply.text
    assert reply.finished.cached_tokens > 30


def test_smolvlm_projector(transformers, quartet):
    import torch
    from PIL import Image

    pixels = np.asarray(Image.open(ASSETS / "cat.jpg").resize((512, 512)))
    model = transformers.AutoModel.from_pretrained(VISION, dtype="float32")
    seen = model.vision_model(torch.tensor(pixels / 127.5 - 1).float().permute(2, 0, 1)[None])
    expected = model.connector(seen.last_hidden_state)[0].numpy()
    rows = quartet.vision.model().submit(LookUp((Picture(pixels, "low"),))).result(InputRows).rows.values
    cosines = (rows * expected).sum(1) / np.linalg.norm(rows, axis=1) / np.linalg.norm(expected, axis=1)
    assert np.median(cosines) > 0.99


@pytest.mark.parametrize("bands", [80, 128])
def test_whisper_spectrogram(transformers, bands):
    expected = transformers.WhisperFeatureExtractor(bands)(note(), sampling_rate=16_000).input_features[0]
    assert np.abs(log_mel(note(), mel_filters(bands), 3000) - expected).max() < 0.01
