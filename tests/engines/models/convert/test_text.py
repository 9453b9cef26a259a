"""Converted language models against what transformers was recorded to make of the same checkpoints."""

import pytest

from engines import Reply, Tokens, Unavailable
from engines.models.convert.architectures import ARCHITECTURES
from engines.types.events import InputRows
from tests.support import CHAT, chat_only, greedy, tiny
from tests.support.references import GRANITE, PROMPT, TEXTS, assert_continues_alike, recorded
from tests.support.tiny_layouts import KINDS, layout


def test_every_architecture_has_a_tiny_checkpoint():
    assert {layout(kind)[0]["model_type"] for kind in KINDS} >= set(ARCHITECTURES)


@pytest.mark.parametrize("kind", KINDS)
def test_tokens_and_their_injected_rows_give_transformers_logits(tmp_path, cache, kind):
    with chat_only(f"{tiny.checkpoint(tmp_path / kind, kind)}:F32", cache_dir=cache) as quartet:
        assert_continues_alike(quartet, recorded()[kind], tolerance=0.02)
        rows = quartet.inject.rows(Tokens(PROMPT))
        assert_continues_alike(quartet, recorded()[kind], tolerance=0.02, prompt=rows)


@pytest.mark.parametrize("name", [CHAT, GRANITE])
def test_real_models_at_8_bits_stay_near_transformers(name):
    reference = recorded()[name]
    with chat_only(name) as quartet:
        assert [list(quartet.inject.look_up(text).result(InputRows).tokens) for text in TEXTS] == reference["tokens"]
        # Rounding activations to 8 bits moves a token by up to half a nat, and another token on each kind of CPU.
        assert_continues_alike(quartet, reference, tolerance=0.7)


@pytest.mark.parametrize(("kind", "quant"), [("llama", "IQ4_NL"), ("lfm2", "Q8_0"), ("gpt2", "Q4_K_M")])
def test_a_quantised_conversion_runs(tmp_path, cache, kind, quant):
    with chat_only(f"{tiny.checkpoint(tmp_path / kind, kind)}:{quant}", cache_dir=cache) as quartet:
        assert quartet.chat.reply("Hi", greedy(4)).finished.completion_tokens == 4
        assert dict(quartet.chat.model().info.card)["Architecture"] == kind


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
