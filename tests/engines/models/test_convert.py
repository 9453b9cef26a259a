import json
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file, save_file
from tokenizers import Tokenizer

from engines import BadInput, Quartet, Settings, SpeechOptions, Transcript, Unavailable
from engines.models.convert.whisper import mel_filters
from engines.types.events import InputRows
from tests.support import CHAT, EXAMPLES, SPEECH, VISION, chat_only, greedy, tiny

AWKWARD = [
    "  two spaces,   three\tand a tab\r\n\n\nend ",
    "It's 3.14159 or 1,000,000; I'LL say don't",
    "한국어 日本語 🙂👩‍👩‍👧 naïve e\u0301 \u00a0\u200b ﬁ Ⅻ ½",
    "def f(x):\n    return x**2  # <b>&amp;</b>",
]


@pytest.mark.parametrize(("role", "repository"), [("chat", CHAT), ("vision", VISION)])
def test_tokens_equal_the_tokenizers_library(quartet, role, repository):
    reference = Tokenizer.from_file(hf_hub_download(repository, "tokenizer.json")).compile()
    for text in AWKWARD:
        ours = quartet.inject.look_up(text, model=role).result(InputRows).tokens
        assert list(ours) == list(reference.encode(text, add_special_tokens=False).ids)


@pytest.mark.parametrize(("kind", "quant"), [("llama", "IQ4_NL"), ("qwen2", "Q8_0"), ("qwen3", "F16")])
def test_each_architecture_converts_once(tmp_path, kind, quant):
    name, stamps = f"{tiny.checkpoint(tmp_path / kind, kind)}:{quant}", set()
    for _ in range(2):
        with chat_only(name, cache_dir=tmp_path) as quartet:
            assert quartet.chat.reply("Hi", greedy(4)).finished.completion_tokens == 4
            assert dict(quartet.chat.model().info.card)["Architecture"] == kind
        stamps |= {path.stat().st_mtime_ns for path in tmp_path.rglob("*.gguf")}
    assert len(stamps) == 1


def test_a_truncated_checkpoint_says_so(tmp_path):
    weights = tiny.checkpoint(tmp_path / "m") / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-1000])
    with chat_only(weights.parent, cache_dir=tmp_path) as quartet, pytest.raises(Unavailable, match="truncated"):
        quartet.wait()


def whisper_variant(folder, change, **config):
    """whisper-tiny with its tensors reshaped, since the other kinds of Whisper are large or cannot be fetched."""
    folder.mkdir()
    (folder / "tokenizer.json").symlink_to(hf_hub_download(SPEECH, "tokenizer.json"))
    tensors = load_file(hf_hub_download(SPEECH, "model.safetensors"))
    save_file(tensors | change(tensors), folder / "model.safetensors")
    original = json.loads(Path(hf_hub_download(SPEECH, "config.json")).read_text())
    (folder / "config.json").write_text(json.dumps(original | config))
    return closing(Quartet(Settings(chat=(), vision=None, speech=str(folder), cache_dir=folder.parent)))


def test_a_whisper_with_128_bands_and_100_languages(tmp_path):
    def as_large_v3(tensors):
        conv, table = "model.encoder.conv1.weight", "model.decoder.embed_tokens.weight"
        overlap = mel_filters(80) @ mel_filters(128).T
        bands = np.einsum("obk,bc->ock", tensors[conv], overlap / overlap.sum(1, keepdims=True))
        return {conv: np.ascontiguousarray(bands), table: np.insert(tensors[table], 50358, 0, axis=0)}

    with whisper_variant(tmp_path / "v3", as_large_v3, num_mel_bins=128, vocab_size=51866) as quartet:
        assert "morning" in Transcript().add(quartet.speech.transcribe(EXAMPLES / "speech-meeting.mp3")).text


def test_an_english_only_whisper_with_speaker_turns(tmp_path):
    def without_a_token(tensors):
        table = "model.decoder.embed_tokens.weight"
        return {table: np.delete(tensors[table], 50256, axis=0)}

    with whisper_variant(tmp_path / "en-tdrz", without_a_token, vocab_size=51864) as quartet:
        features = quartet.speech.model().describe().features
        assert "speaker_turns" in features
        assert "language" not in features
        assert Transcript().add(quartet.speech.transcribe(EXAMPLES / "speech.wav")).language.code == "en"
        with pytest.raises(BadInput, match="translate"):
            list(quartet.speech.transcribe(EXAMPLES / "speech.wav", SpeechOptions(translate=True)))


def test_ggml_files_load_directly_unless_truncated(quartet, tmp_path):
    quartet.speech.model().describe()
    data = next(quartet.settings.cache_dir.glob("converted/*whisper-tiny/*Q8_0*/ggml.bin")).read_bytes()
    with closing(Quartet(Settings(chat=(), vision=None, speech=str(path := tmp_path / "ggml-tiny.bin")))) as own:
        path.write_bytes(data[:-100])
        with pytest.raises(Unavailable, match="truncated"):
            own.speech.model().describe()
        path.write_bytes(data)
        own.speech.model().start()
        assert Transcript().add(own.speech.transcribe(EXAMPLES / "speech.wav")).text
