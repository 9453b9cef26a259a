"""Converted language models against what transformers was recorded to make of the same checkpoints."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from engines import Reply, Tokens, Unavailable
from engines.models.convert.architectures import ARCHITECTURES
from engines.models.convert.plan import convert
from engines.models.sources import Folder
from engines.types.events import InputRows
from native.llama.gguf_index import map_tensor
from tests.support import CHAT, chat_only, greedy, tiny
from tests.support.references import (
    ADAPTED_KINDS,
    GRANITE,
    PROMPT,
    TEXTS,
    assert_continues_alike,
    recorded,
    tiny_adapter,
)
from tests.support.tiny_layouts import KINDS, as_published, layout


def test_every_architecture_has_a_tiny_checkpoint():
    assert {layout(kind)[0]["model_type"] for kind in KINDS} >= set(ARCHITECTURES)


@pytest.mark.parametrize("kind", KINDS)
def test_tokens_and_their_injected_rows_give_transformers_logits(tmp_path, cache, kind):
    with chat_only(f"{tiny.checkpoint(tmp_path / kind, kind)}:F32", cache_dir=cache) as quartet:
        assert_continues_alike(quartet, recorded()[kind], tolerance=0.02)
        rows = quartet.inject.rows(Tokens(PROMPT))
        assert_continues_alike(quartet, recorded()[kind], tolerance=0.02, prompt=rows)
        if kind in ADAPTED_KINDS:
            adapter = quartet.pool.add(str(tiny_adapter(tmp_path / "lora", tmp_path / kind, kind)), "chat")
            assert_continues_alike(quartet, recorded()[f"{kind}-lora"], tolerance=0.02, model=adapter.name)


@pytest.mark.parametrize("kind", ["ministral3", "qwen3_5_text"])
def test_a_text_model_inside_one_that_sees_converts_to_the_same_file(tmp_path, kind):
    def converted():
        return convert(Folder(folder), "F32", SimpleNamespace(role="chat", cache_dir=tmp_path), print).weights[0]

    folder = tiny.checkpoint(tmp_path / kind, kind)
    alone = converted()
    config, names = as_published(*layout(kind))
    tensors = {names[name]: values for name, values in load_file(folder / "model.safetensors").items()}
    others = ("model.visual.merger.norm.weight", "mtp.norm.weight", "vision_tower.ln_pre.weight")
    save_file(tensors | dict.fromkeys(others, np.ones(4)), folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(config))
    inside = converted()
    assert inside != alone
    for name in ("token_embd.weight", "output.weight", "blk.2.attn_q.weight", "blk.3.ffn_up.weight"):
        assert np.array_equal(map_tensor(inside, name).data, map_tensor(alone, name).data)
    assert inside.stat().st_size == alone.stat().st_size


@pytest.mark.parametrize("name", [CHAT, GRANITE])
def test_real_models_at_8_bits_stay_near_transformers(name):
    reference = recorded()[name]
    with chat_only(name) as quartet:
        assert [list(quartet.inject.look_up(text).result(InputRows).tokens) for text in TEXTS] == reference["tokens"]
        # Rounding activations to 8 bits moves a token by up to half a nat, and another token on each kind of CPU.
        assert_continues_alike(quartet, reference, tolerance=0.7)


@pytest.mark.parametrize(
    ("kind", "quant"), [("llama", "IQ4_NL"), ("lfm2", "Q8_0"), ("gpt2", "Q4_K_M"), ("granite-mamba", "Q4_0")]
)
def test_a_quantised_conversion_runs(tmp_path, cache, kind, quant):
    with chat_only(f"{tiny.checkpoint(tmp_path / kind, kind)}:{quant}", cache_dir=cache) as quartet:
        assert quartet.chat.reply("Hi", greedy(4)).finished.completion_tokens == 4
        assert dict(quartet.chat.model().info.card)["Architecture"] == kind.replace("-mamba", "hybrid")


def test_a_truncated_checkpoint_says_so(tmp_path, cache):
    weights = tiny.checkpoint(tmp_path / "m") / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-1000])
    with chat_only(weights.parent, cache_dir=cache) as quartet, pytest.raises(Unavailable, match="truncated"):
        quartet.wait()


def test_a_prefix_that_has_left_the_sliding_window_gives_the_same_answer_again(tmp_path, cache):
    start = tuple(range(100, 180))
    with chat_only(f"{tiny.checkpoint(tmp_path, 'gemma3_text')}:F32", cache_dir=cache) as quartet:

        def next_token(ids):
            return Reply().add(quartet.chat.complete([Tokens(ids)], greedy(1, logprobs=1)))

        fresh = next_token((*start, 7))
        next_token((*start, *range(500, 600)))
        next_token(tuple(range(900, 990)))
        again = next_token((*start, 7))
    assert again.tokens[0].top[0].logprob == pytest.approx(fresh.tokens[0].top[0].logprob, abs=0.02)
