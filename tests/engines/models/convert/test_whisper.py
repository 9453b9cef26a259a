import json
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file, save_file

from engines import BadInput, Quartet, Settings, SpeechOptions, Transcript, Unavailable
from engines.bundle.export import export
from engines.models.convert.whisper import mel_filters
from tests.support import EXAMPLES, SPEECH, spare_cache


def whisper_variant(folder, change, **config):
    """whisper-tiny with its tensors reshaped, since the other kinds of Whisper are large or cannot be fetched."""
    folder.mkdir()
    (folder / "tokenizer.json").symlink_to(hf_hub_download(SPEECH, "tokenizer.json"))
    tensors = load_file(hf_hub_download(SPEECH, "model.safetensors"))
    save_file(tensors | change(tensors), folder / "model.safetensors")
    original = json.loads(Path(hf_hub_download(SPEECH, "config.json")).read_text())
    (folder / "config.json").write_text(json.dumps(original | config))
    return closing(Quartet(Settings(chat=(), vision=None, speech=str(folder), cache_dir=spare_cache(folder.parent))))


def test_a_fine_tune_with_only_vocab_json_converts_to_the_same_file(tmp_path):
    def converted(vocabulary):
        (folder := tmp_path / vocabulary).mkdir()
        (folder / vocabulary).symlink_to(hf_hub_download(SPEECH, vocabulary))
        (folder / "config.json").symlink_to(hf_hub_download(SPEECH, "config.json"))
        save_file({"model.encoder.layer_norm.bias": np.zeros(4, np.float32)}, folder / "model.safetensors")
        with closing(Quartet(Settings(speech=str(folder), cache_dir=spare_cache(tmp_path)))) as quartet:
            [file] = export(quartet.speech.model(), folder / "out.bin").paths
        return file.read_bytes()

    assert converted("vocab.json") == converted("tokenizer.json")


def test_a_whisper_with_128_bands_and_100_languages(tmp_path):
    def as_large_v3(tensors):
        conv = "model.encoder.conv1.weight"
        table = "model.decoder.embed_tokens.weight"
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
        features = quartet.speech.model().describe().capabilities
        assert "speaker_turns" in features
        assert "language" not in features
        assert Transcript().add(quartet.speech.transcribe(EXAMPLES / "speech.wav")).language.code == "en"
        with pytest.raises(BadInput, match="translate"):
            list(quartet.speech.transcribe(EXAMPLES / "speech.wav", SpeechOptions(translate=True)))


def test_ggml_files_load_directly_unless_truncated(quartet, tmp_path):
    quartet.speech.model().describe()
    data = next(quartet.settings.cache_dir.glob("converted/*whisper-tiny/*Q8_0*/ggml.bin")).read_bytes()
    path = tmp_path / "ggml-tiny.bin"
    with closing(Quartet(Settings(chat=(), vision=None, speech=str(path)))) as own:
        path.write_bytes(data[:-100])
        with pytest.raises(Unavailable, match="truncated"):
            own.speech.model().describe()
        path.write_bytes(data)
        own.speech.model().start()
        assert Transcript().add(own.speech.transcribe(EXAMPLES / "speech.wav")).text
