"""Steering and adapters belong to one request."""

import json
from dataclasses import replace
from itertools import islice, takewhile

import gguf
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from engines import BadInput, HiddenStates, Lora, Message, ModelSettings, Progress, Reply, Steering, Unavailable
from engines.media.arrays import save_rows
from engines.media.control_vector import save_steering
from engines.models.adapters import resolve_adapter
from engines.models.files import Base
from tests.support import chat_only, greedy, spare_cache, tiny

QUESTION = "What is the capital of France?"


def tokens(quartet, prompt=QUESTION, count=8, **options):
    return Reply().add(quartet.chat.stream(prompt, greedy(count, logprobs=0, **options))).tokens


@pytest.fixture(scope="module")
def toward_cats(quartet):
    vector = quartet.inject.steering_vector(["the cat", "a kitten"], ["the thing", "a way"], 20).result(Steering)
    return replace(vector, scale=3)


def test_a_steering_vector_is_the_difference_of_the_mean_last_states(quartet, toward_cats):
    def last(*texts):
        return np.mean(
            [quartet.inject.hidden_states(t, [20]).result(HiddenStates).states[0, -1] for t in texts], axis=0
        )

    np.testing.assert_allclose(toward_cats.vector, last("the cat", "a kitten") - last("the thing", "a way"), atol=1e-4)


def test_steering_by_nothing_changes_no_bit(quartet, toward_cats):
    nothing = [replace(toward_cats, scale=0, layer=layer) for layer in (0, 20, 30)]
    assert tokens(quartet, steering=nothing, repeatable=True) == tokens(quartet, repeatable=True)


def test_visitors_with_different_steering_each_get_what_they_would_alone(quartet, toward_cats):
    settings = [{"steering": [replace(toward_cats, scale=scale)], "repeatable": True} for scale in (3, -3, 1, 2, 4)]
    alone = [tokens(quartet, **each) for each in settings]
    streams = [quartet.chat.stream(QUESTION, greedy(8, logprobs=0, **each)) for each in settings]
    bystander = quartet.chat.reply(QUESTION, greedy(7))
    assert [Reply().add(stream).tokens for stream in streams] == alone
    assert bystander.text == "The capital of France is Paris."
    assert "kitten" in "".join(token.chosen.text for token in alone[0]).lower()


def test_a_newcomer_displaces_a_repeatable_answer_which_then_goes_on_with_the_same_bits(quartet):
    endless = {"repeatable": True, "logit_bias": {2: -100}}
    *others, last = (quartet.chat.stream("Go on.", greedy(300, logprobs=0, **endless), visitor=v) for v in "abcd")
    events, reply = iter(last), Reply()
    while not reply.tokens:
        reply.add([next(events)])
    assert Reply().add(quartet.chat.stream("Hi", greedy(1, repeatable=True), visitor="e")).finished
    for stream in others:
        stream.cancel()
    reply.add(takewhile(lambda event: not isinstance(event, Progress), events))  # until it waits, or reads again
    reply.add(islice((event for event in events if not isinstance(event, Progress)), 4))
    last.cancel()
    assert reply.tokens == tokens(quartet, "Go on.", len(reply.tokens), **endless)


def test_a_steered_answer_is_the_same_from_the_shortlist_as_from_the_whole_head(quartet, toward_cats):
    def answer(**options):
        return quartet.chat.reply("Name an animal.", greedy(8, steering=[toward_cats], **options)).text

    assert answer() == answer(repeatable=True)


def test_a_cached_prefix_serves_only_its_own_steering(quartet, toward_cats):
    def cached(prompt, steering):
        return quartet.chat.reply(prompt, greedy(2, steering=steering)).finished.cached_tokens

    prompt = "A question that no other test asks: is ice cold?"
    mild = [replace(toward_cats, scale=0.1)]
    assert cached(prompt, mild) == cached(prompt, [replace(toward_cats, scale=0.2)]) == 0
    follow_up = [Message("user", prompt), Message("assistant", "Yes"), Message("user", "Why?")]
    steered, plain = cached(follow_up, mild), cached(follow_up, [])
    assert steered >= plain + 10


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"steering": [Steering([1, 2], 3)]}, "width 2"),
        ({"steering": [Steering([0] * 576, 99)]}, "no layer 99"),
        ({"lora": [Lora("none")]}, "does not support lora"),
    ],
)
def test_what_does_not_fit_the_model_is_refused(quartet, options, cause):
    with pytest.raises(BadInput, match=cause):
        tokens(quartet, **options)


def test_vectors_load_from_numpy_and_from_a_control_vector(quartet, tmp_path):
    vector = np.arange(576, dtype=np.float32)
    assert quartet.inject.load_steering(save_rows(vector), 7) == (Steering(vector, 7),)
    assert quartet.inject.load_steering(save_steering(Steering(vector, 22)), 7) == (Steering(vector, 22),)
    writer = gguf.GGUFWriter(tmp_path / "happy.gguf", "controlvector")
    for block in (1, 12):
        writer.add_tensor(f"direction.{block}", vector * block)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    data = (tmp_path / "happy.gguf").read_bytes()
    assert quartet.inject.load_steering(data, 7) == (Steering(vector, 2), Steering(12 * vector, 13))
    for length in range(4, len(data), 97):
        with pytest.raises(BadInput, match="truncated"):
            quartet.inject.load_steering(data[:length], 7)


def write_adapter(folder, weights, **config):
    """A PEFT folder of rank 2 for these weights. Returns what it adds to each."""
    folder.mkdir()
    random = np.random.default_rng(1)
    halves, changes = {}, {}
    for name, weight in weights.items():
        a, b = (random.normal(0, 0.2, shape).astype(np.float32) for shape in ((2, weight.shape[1]), (len(weight), 2)))
        module = "base_model.model." + name.removesuffix(".weight")
        halves |= {f"{module}.lora_A.weight": a, f"{module}.lora_B.weight": b}
        changes[name] = 3 * b @ a
    save_file(halves, folder / "adapter_model.safetensors")
    (folder / "adapter_config.json").write_text(json.dumps({"peft_type": "LORA", "r": 2, "lora_alpha": 6} | config))
    return changes


@pytest.mark.parametrize("kind", ["llama", "granitemoehybrid"])
def test_an_adapter_equals_the_model_that_it_is_merged_into(tmp_path, kind):
    base, merged = (tiny.checkpoint(tmp_path / name, kind) for name in ("base", "merged"))
    weights = load_file(base / "model.safetensors")
    linear = {name: weight for name, weight in weights.items() if ".layers." in name and weight.ndim == 2}
    changes = write_adapter(tmp_path / "adapter", linear)
    save_file(
        {name: weight + changes.get(name, 0) / 2 for name, weight in weights.items()}, merged / "model.safetensors"
    )

    def first_token(stream):
        [token] = Reply().add(stream).tokens
        return token.chosen.token, token.chosen.logprob

    with chat_only(f"{merged}:F32", cache_dir=spare_cache(tmp_path)) as quartet:
        token, logprob = first_token(quartet.chat.complete("One two", greedy(1, logprobs=0)))
    options = ModelSettings(loras={"own": str(tmp_path / "adapter")})
    with chat_only(f"{base}:F32", options, cache_dir=spare_cache(tmp_path)) as quartet:
        choices = ({}, {"lora": [Lora("own", 0.5)]}, {"repeatable": True})
        streams = [quartet.chat.complete("One two", greedy(1, logprobs=0, **each)) for each in choices]
        before, adapted, after = map(first_token, streams)
        with pytest.raises(BadInput, match="Choose from: own"):
            tokens(quartet, lora=[Lora("other")])
    assert adapted == (token, pytest.approx(logprob, abs=0.01)) != before
    assert after == (before[0], pytest.approx(before[1], abs=0.01))


@pytest.mark.parametrize(
    ("start", "method"), [("pissa_niter_4", "PiSSA"), ("OLoRA", "OLoRA"), ("corda", "CorDA"), ("loftq", "LoftQ")]
)
def test_an_adapter_for_changed_weights_is_refused_by_name(tmp_path, start, method):
    layers = {"model.layers.0.self_attn.o_proj.weight": np.zeros((64, 64))}
    write_adapter(tmp_path / "adapter", layers, init_lora_weights=start)
    with pytest.raises(Unavailable, match=f"is a {method} adapter"):
        resolve_adapter(str(tmp_path / "adapter"), Base("llama", 1, 16), tmp_path)


@pytest.mark.parametrize(
    ("width", "config", "cause"), [(64, {"use_dora": True}, "use_dora"), (32, {}, "made for another model")]
)
def test_an_adapter_that_cannot_be_applied_fails_the_load(tmp_path, width, config, cause):
    write_adapter(tmp_path / "adapter", {"model.layers.0.self_attn.o_proj.weight": np.zeros((64, width))}, **config)
    options = ModelSettings(loras={"own": str(tmp_path / "adapter")})
    with chat_only(tiny.checkpoint(tmp_path / "base"), options, cache_dir=spare_cache(tmp_path)) as quartet:
        with pytest.raises(Unavailable, match=cause):
            quartet.wait()
