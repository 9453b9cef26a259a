"""Hidden states, the lens, attention and patching, on real and tiny models."""

import numpy as np
import pytest

from engines import (
    Attention,
    BadInput,
    Divergence,
    HiddenStates,
    Lens,
    Message,
    Patching,
    Quartet,
    Reply,
    Settings,
    Steering,
    Tokens,
    TooLarge,
)
from engines.types.capabilities import Capability
from tests.support import EXAMPLES, chat_only, greedy, spare_cache, tiny

FRANCE = "Germany: Berlin. Spain: Madrid. France:"
ENDLESS = greedy(4000, logit_bias={30: 100})


def states(quartet, prompt, layers=None):
    return quartet.inject.hidden_states(prompt, layers).result(HiddenStates).states


def assert_last_lens_is_the_output(quartet, prompt, **edits):
    lens = quartet.inject.lens(prompt, **edits).result(Lens)
    [token] = Reply().add(quartet.chat.complete(prompt, greedy(1, logprobs=3, repeatable=True, **edits))).tokens
    assert lens.tokens[-1, -1].tolist() == [each.token for each in token.top]
    np.testing.assert_allclose(np.log(lens.probabilities[-1, -1]), [each.logprob for each in token.top], atol=0.02)


def test_the_lens_ends_in_the_models_own_output_and_follows_a_pinned_token(quartet):
    assert_last_lens_is_the_output(quartet, FRANCE)
    lens = quartet.inject.lens(FRANCE, " Paris").result(Lens)
    assert lens.likeliest(-1) == " Paris" != lens.likeliest(10)
    assert (
        lens.pinned_probabilities[10, -1, 0]
        < 0.01
        < lens.pinned_probabilities[-1, -1, 0]
        == lens.probabilities[-1, -1, 0]
    )


@pytest.mark.parametrize("kind", ["granite", "gemma2", "lfm2", "gpt2"])
def test_heads_and_inputs_of_other_kinds(tmp_path, kind):
    with chat_only(
        tiny.checkpoint(tmp_path, kind, sliding_window=64), cache_dir=spare_cache(tmp_path / "cache")
    ) as quartet:
        assert_last_lens_is_the_output(quartet, "One two three")
        as_rows = states(quartet, ["One", quartet.inject.rows(" two three")])
        np.testing.assert_allclose(as_rows[0], states(quartet, "One two three")[0], atol=1e-4)


def test_layer_zero_is_the_input_and_rows_stand_where_they_were_put(quartet):
    rows = quartet.inject.rows(" France")
    found = quartet.inject.hidden_states(["Visit", rows, "!"], [3, 0]).result(HiddenStates)
    assert [(each.text, each.span) for each in found.positions] == [("Visit", None), ("", 0), ("!", None)]
    assert found.states.shape == (2, 3, 576)
    np.testing.assert_array_equal(found.states[1], quartet.inject.rows("Visit France!").values)


def test_the_same_bits_come_whatever_is_cached_or_running(quartet):
    long = "word " * 70 + FRANCE  # more than one chunk

    def experiment():
        reply = quartet.chat.reply(FRANCE, greedy(6, logprobs=2, repeatable=True))
        return states(quartet, long).tobytes(), reply.tokens

    alone = experiment()
    quartet.chat.reply(FRANCE, greedy(1))
    steered = greedy(4000, logit_bias={30: 100}, steering=[Steering(np.ones(576), 5)])
    with quartet.chat.stream("Hi", ENDLESS), quartet.chat.stream("Hi", steered):
        with quartet.chat.stream("Hi", ENDLESS, model="vision"):  # so that the model has fewer threads too
            assert experiment() == alone


def test_attention_sums_to_one_and_sees_only_the_past(quartet):
    attention = quartet.inject.attention("word " * 70 + "end", position=66).result(Attention)
    assert attention.weights.shape == (30, 9, 71)
    np.testing.assert_allclose(attention.weights.sum(axis=2), 1, atol=1e-4)
    assert attention.weights[..., 66].all()
    assert not attention.weights[..., 67:].any()


def test_a_pictures_patches_have_attention_and_a_lens(quartet):
    prompt = [Message("user", (quartet.vision.load(EXAMPLES / "cat.jpg", "low"), "What animal is this?"))]
    lens = quartet.inject.lens(prompt, model="vision").result(Lens)
    patches = [index for index, position in enumerate(lens.positions) if position.span == 0]
    assert len(patches) == 64
    assert "cat" in lens.likeliest(-1).lower()
    assert quartet.inject.attention(prompt, model="vision").result(Attention).weights[..., patches].sum() > 1


def test_patching_moves_the_answer_from_the_subject_to_the_last_position(quartet):
    patching = quartet.inject.patch("The capital of France:", "The capital of Japan:").result(Patching)
    assert (patching.source_answer, patching.target_answer) == (" Paris", " Tokyo")
    *_, subject, last = patching.effects.T
    assert subject[0] == pytest.approx(1, abs=0.02)
    assert last[-1] == pytest.approx(1, abs=0.02)
    # At layer 0 the last position has the same state in both, and patching a state with itself changes no bit.
    assert last[0] == subject[-1] == 0


def test_patching_every_head_that_differs_is_what_one_run_at_a_time_would_give(tmp_path):
    """The runs share a step and skip the blocks below them. Rows run alone, and so check the tokens' batches."""
    with chat_only(f"{tiny.checkpoint(tmp_path)}:F32", cache_dir=spare_cache(tmp_path / "cache")) as quartet:
        lab = quartet.inject
        for by, columns in {"head": lab.model().describe().heads, "mlp": 4, "state": 4}.items():
            options = {"by": by, "answers": [30, 40]}
            tokens = lab.patch("One two three four", "One five three four", **options).result(Patching)
            rows = lab.patch("One two three four", ["One", lab.rows(" five three"), " four"], **options)
            assert tokens.effects.shape == (lab.model().info.layers + (by == "state"), columns)
            assert abs(tokens.effects).max() > 0.01
            np.testing.assert_allclose(rows.result(Patching).effects, tokens.effects, atol=0.01)


def test_an_ablated_head_changes_the_layers_above_it_and_the_answer_alike(quartet):
    ablate = ["20.3", "mlp.25"]
    ablated = quartet.inject.hidden_states(FRANCE, ablate=ablate).result(HiddenStates).states
    assert (ablated == states(quartet, FRANCE)).all(axis=(1, 2)).tolist() == [True] * 21 + [False] * 10
    assert_last_lens_is_the_output(quartet, FRANCE, ablate=ablate)


def test_a_pinned_text_is_its_token_or_brings_a_notice(quartet):
    lens = quartet.inject.lens("Hi", ["<|im_end|>", "Tokyo"]).result(Lens)
    assert [lens.texts[token] for token in lens.pinned] == ["<|im_end|>", "To"]
    [notice] = lens.notices
    assert "To|kyo. With a space before it, it is one." in notice


def test_a_model_does_not_part_from_itself_and_one_of_another_shape_is_refused(quartet, tmp_path):
    same = quartet.inject.diverge(FRANCE, "chat").result(Divergence)
    assert (same.distances.shape[0], same.distances.max(), same.changed.size) == (31, 0, 0)
    names = [f"{tiny.checkpoint(tmp_path / 'one')}:{quant}" for quant in ("F32", "Q4_0")]
    with Quartet(Settings(chat=names, tabs=["lab"], cache_dir=spare_cache(tmp_path / "cache"))) as two:
        coarse = two.pool.of("chat")[1]
        distances = two.inject.diverge("One two", coarse.name).result(Divergence).distances
        assert ((distances[1:] > 0) & (distances[1:] < 1)).all()
        assert coarse.info.precision == "Q4_0"
        with pytest.raises(BadInput, match="30 blocks of 9 heads"):
            two.inject.check_same_shape(coarse, quartet.inject.model())


@pytest.mark.parametrize(
    ("ask", "error", "cause"),
    [
        (lambda lab: lab.hidden_states("Hi", [31]), BadInput, "no layer 31"),
        (lambda lab: lab.hidden_states("Hi", [-1]), BadInput, "no layer -1"),
        (lambda lab: lab.lens(""), BadInput, "empty"),
        (lambda lab: lab.lens("Hi", [10**6]), BadInput, "pinned"),
        (lambda lab: lab.lens([Tokens((30,) * 513)]), TooLarge, "lab_tokens"),
        (lambda lab: lab.attention("Hi", 1), BadInput, "no position 1"),
        (lambda lab: lab.patch("a b", "a b c"), BadInput, r"2 and 3 tokens.*a\| b.*a\| b\| c"),
        (lambda lab: lab.patch("a b", "a b"), BadInput, "the same"),
        (lambda lab: lab.patch("a" + " b" * 40, "c" + " b" * 40), TooLarge, "patch_tokens"),
        (lambda lab: lab.patch("a b", "c b", answers=["Tokyo", " a"]), BadInput, "must be one token"),
        (lambda lab: lab.patch("a b", "c b", answers=[" a", " a"]), BadInput, "two different answers"),
        (lambda lab: lab.patch("a b", "c b", by="neuron"), BadInput, "state, head, mlp"),
        (lambda lab: lab.lens("Hi", ablate=["3.9"]), BadInput, "heads from 0 to 8"),
        (lambda lab: lab.lens("Hi", ablate=["mlp.30"]), BadInput, "blocks run from 0 to 29"),
        (lambda lab: lab.lens("Hi", ablate=[9.1]), BadInput, "Cannot ablate 9.1"),
        (lambda lab: lab.steering_vector(["a"] * 40, ["b"] * 40, 3), TooLarge, "steering_examples"),
    ],
)
def test_what_cannot_be_done_is_refused(quartet, ask, error, cause):
    with pytest.raises(error, match=cause):
        list(ask(quartet.inject))


def test_an_architecture_that_cannot_be_tapped_is_refused_by_name(tmp_path):
    with chat_only(tiny.text_gguf(tmp_path / "mamba.gguf", "mamba")) as quartet:
        with pytest.raises(BadInput, match="does not support hidden_states"):
            list(quartet.inject.lens("Hi"))
        assert Capability.STEERING not in quartet.chat.model().info.capabilities
        streams = [quartet.chat.stream("Hi", greedy(4, logprobs=0, repeatable=True)) for _ in range(2)]
        first, second = (Reply().add(stream).tokens for stream in streams)
        assert first == second
