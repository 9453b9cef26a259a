import json
import shutil
from contextlib import closing
from pathlib import Path

import gguf
import numpy as np
import pytest
from huggingface_hub import snapshot_download

from benchmarks.harness import peer
from engines import BadInput, ContextOverflow, Quartet, Settings, Tokens, Unavailable
from engines.types.events import Embedding
from engines.worker.backends.embedding.recipe import read_recipe
from engines.worker.backends.embedding.runner import _in_windows
from tests.support import spare_cache

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
TEXTS = [
    "The cat sleeps.",
    "Café déjà vu: 東京 costs $4,50!\nA second line, with an e-mail address (a.b@example.org).",
    "Quarterly revenue fell 12% as bond yields rose sharply. " * 8,
    "Hi",
]
# sentence-transformers' vectors for TEXTS. `make test-reference` checks that they still are.
RECORDED = np.load(Path(__file__).with_name("minilm_vectors.npy")).astype(np.float32)


def serving(name):
    return closing(Quartet(Settings(embedding=str(name))))


def vectors(quartet, texts=TEXTS, **options):
    events = quartet.chat.embed(texts, model="embedding", **options)
    return np.array([event.vector for event in events if isinstance(event, Embedding)])


def worst_cosine(ours, theirs):
    return (ours * theirs).sum(axis=1).min()


@pytest.fixture
def own_folder(tmp_path):
    source = snapshot_download(MINILM, allow_patterns=["*.json", "model.safetensors"])
    return Path(shutil.copytree(source, tmp_path / "model"))


@pytest.mark.parametrize(
    ("name", "least"), [(MINILM, 0.995), (f"{MINILM}:F16", 0.999), ("Xenova/all-MiniLM-L6-v2", 0.999)]
)
def test_vectors_match_sentence_transformers(name, least):
    with serving(name) as quartet:
        assert worst_cosine(vectors(quartet), RECORDED) > least


def test_a_ready_made_gguf_brings_its_own_vocabulary_and_pooling(quartet, own_folder, tmp_path):
    vectors(quartet)
    converted = gguf.GGUFReader(next(Settings().cache_dir.glob("converted/*all-MiniLM-L6-v2/*Q8_0*/encoder.gguf")))
    writer = gguf.GGUFWriter(tmp_path / "minilm.gguf", "bert")
    for name, field in converted.fields.items():
        if name.startswith("bert.") or name.endswith("token_type_count"):
            writer.add_key_value(name, field.contents(), field.types[0])
    pieces = json.loads((own_folder / "tokenizer.json").read_text())["model"]["vocab"]
    writer.add_tokenizer_model("bert")
    writer.add_token_list([p[2:] if p[:2] == "##" else p if p[0] + p[-1] == "[]" else "▁" + p for p in pieces])
    writer.add_pooling_type(gguf.PoolingType.MEAN)
    for tensor in converted.tensors:
        writer.add_tensor(tensor.name, tensor.data, raw_dtype=tensor.tensor_type)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    with serving(tmp_path / "minilm.gguf") as ready_made:
        assert worst_cosine(vectors(ready_made), RECORDED) > 0.995
        assert not ready_made.pool.find(None, "embedding").info.notice


def test_a_texts_vector_does_not_depend_on_its_batch(quartet):
    many = [f"Sentence number {number} is about {'cats and ' * (number % 7)}dogs." for number in range(100)]
    together = vectors(quartet, many)
    assert (
        worst_cosine(together[[0, 41, 99]], np.concatenate([vectors(quartet, [many[n]]) for n in (0, 41, 99)])) > 0.999
    )


def test_an_overlong_input_is_pooled_from_windows_or_on_request_refused_or_cut(quartet):
    halves = ["cat " * 150, "tax " * 150]
    short, whole = vectors(quartet, ["short", "".join(halves)])
    pooled = np.sum(vectors(quartet, halves), axis=0)
    assert whole @ pooled / np.linalg.norm(pooled) > 0.9999
    assert short @ vectors(quartet, ["short"])[0] > 0.999
    with pytest.raises(ContextOverflow, match="Input 2 takes 302 tokens, and this model reads 256"):
        list(quartet.chat.embed(["short", "word " * 300], truncate=False))
    cut = quartet.chat.embed(["word " * 300], truncate=True).result(Embedding)
    np.testing.assert_allclose(cut.vector, vectors(quartet, ["word " * 254])[0], atol=1e-6)


def test_each_window_has_the_marks_and_the_prefix():
    assert _in_windows([0, 9, 1, 2, 3, 4, 5, 8], [0, 9, 8], 6) == [[0, 9, 1, 2, 8], [0, 9, 3, 4, 5, 8]]


@pytest.mark.parametrize(("text", "cause"), [(Tokens((9906, 1917)), "not token ids"), ("", "empty")])
def test_inputs_that_would_give_a_meaningless_vector_are_refused(quartet, text, cause):
    with pytest.raises(BadInput, match=cause):
        vectors(quartet, [text])


def test_the_models_own_prefixes_are_used(quartet, own_folder, tmp_path):
    prompts = {"prompts": {"query": "ask: ", "passage": "tell: ", "any": "note: "}, "default_prompt_name": "any"}
    (own_folder / "config_sentence_transformers.json").write_text(json.dumps(prompts))
    with closing(Quartet(Settings(embedding=str(own_folder), cache_dir=spare_cache(tmp_path)))) as prefixed:
        found = [vectors(prefixed, ["cats"], purpose=purpose) for purpose in ("query", "document", None)]
    assert worst_cosine(np.concatenate(found), vectors(quartet, ["ask: cats", "tell: cats", "note: cats"])) > 0.999


@pytest.mark.parametrize(
    ("config", "pooling"),
    [
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, "cls"),
        ({"pooling_mode_lasttoken": True}, "lasttoken"),
        ({"pooling_mode": "max"}, "max"),
    ],
)
def test_pooling_is_read_in_either_spelling(tmp_path, config, pooling):
    (tmp_path / "config.json").write_text(json.dumps(config))
    assert read_recipe("model", {"1_Pooling/config.json": tmp_path / "config.json"}).pooling == pooling


def test_a_layer_that_would_be_left_out_is_refused(tmp_path):
    (tmp_path / "modules.json").write_text('[{"type": "sentence_transformers.models.Dense"}]')
    with pytest.raises(Unavailable, match="Dense"):
        read_recipe("model", {"modules.json": tmp_path / "modules.json"})


@pytest.mark.reference
@pytest.mark.parametrize(
    ("name", "prompt"),
    [
        (MINILM, None),
        ("intfloat/e5-small-v2", "query: "),
        ("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", None),
        ("FacebookAI/xlm-roberta-base", None),
    ],
)
def test_real_encoders_against_sentence_transformers(name, prompt):
    texts = [*TEXTS, "Где находится вокзал?", "駅はどこですか。", "Wo ist der Bahnhof?"]
    with peer("sentences.py") as ask:
        theirs = np.array(ask({"model": name, "texts": texts, "prompt": prompt}))
    if name == MINILM:
        assert worst_cosine(theirs[: len(TEXTS)], RECORDED) > 0.9999
    for quant, least in (("F16", 0.999), ("Q8_0", 0.995)):
        with serving(f"{name}:{quant}") as quartet:
            print(name, quant, cosine := worst_cosine(vectors(quartet, texts, purpose="query"), theirs))
        assert cosine > least
