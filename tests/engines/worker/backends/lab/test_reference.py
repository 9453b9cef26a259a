"""States, attention, and patched, ablated, steered and adapted logits, against transformers and peft."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest

from engines import Attention, HiddenStates, Lens, Lora, ModelSettings, Patching, Reply, Steering, Tokens
from tests.support import CHAT, chat_only, greedy, spare_cache, tiny
from tests.support.references import GRANITE, PEER_PYTHON

pytestmark = pytest.mark.reference

SMOLLM2_PROMPTS = ((504, 3575, 282, 4649, 314), (504, 3575, 282, 2798, 314))  # The capital of France is; of another
GRANITE_PROMPTS = ((791, 6864, 315, 9822, 374), (791, 6864, 315, 6457, 374))
TINY_KINDS = ("llama", "qwen2", "qwen3", "smollm3", "granite", "gemma2", "gemma3_text", "phi3", "lfm2", "gpt2")
GPT2 = "openai-community/gpt2"
NAME_MOVERS, NEGATIVE_NAME_MOVERS = [(9, 9), (9, 6), (10, 0)], [(10, 7), (11, 10)]  # Wang et al. (2022)
# When Mary and John went to the store, John gave a drink to; and the same with Sarah for Mary.
GPT2_PROMPTS = tuple(
    (2215, name, 290, 1757, 1816, 284, 262, 3650, 11, 1757, 2921, 257, 4144, 284) for name in (5335, 10490)
)


def cosines(ours, theirs):
    return (ours * theirs).sum(-1) / np.linalg.norm(ours, axis=-1) / np.linalg.norm(theirs, axis=-1)


def logit_cosine(quartet, prompt, theirs, **adaptation):
    """Over the 20 likeliest tokens, which is all that a request can see, each less the mean of all logits."""
    [token] = Reply().add(quartet.chat.complete([prompt], greedy(1, logprobs=20, **adaptation))).tokens
    offset = np.logaddexp.reduce(theirs) - theirs.mean()
    ours = np.array([each.logprob for each in token.top]) + offset
    return cosines(ours, theirs[[each.token for each in token.top]] - theirs.mean())


def logit_errors(quartet, source, target, theirs):
    """The worst errors in logits: of the likeliest tokens under ablation, and of the patched logit difference."""
    components = theirs["components"].tolist()
    errors = {"ablated": 0, "patched": 0}
    for (block, head), logits in zip(components, theirs["ablated"], strict=True):
        ablate = [f"mlp.{block}" if head < 0 else f"{block}.{head}"]
        [token] = Reply().add(quartet.chat.complete([source], greedy(1, logprobs=5, ablate=ablate))).tokens
        expected = logits[[each.token for each in token.top]] - np.logaddexp.reduce(logits.astype(np.float64))
        errors["ablated"] = max(errors["ablated"], *abs(expected - [each.logprob for each in token.top]))
    if "patching" in quartet.chat.model().info.capabilities:
        change = theirs["logits"] - theirs["target_logits"]
        one, other = int(change.argmax()), int(change.argmin())
        heads, mlps = (
            quartet.inject.patch([source], [target], by=by, answers=[one, other]).result(Patching).differences
            for by in ("head", "mlp")
        )
        ours = [(mlps if head < 0 else heads)[block, head] for block, head in components]
        errors["patched"] = abs(theirs["patched_outputs"][:, one] - theirs["patched_outputs"][:, other] - ours).max()
    return errors


def agreement(name, prompts, layers, folder, quant):
    """The worst cosine of each kind."""
    theirs = np.load(folder / "inside.npz")
    source, target = (Tokens(ids) for ids in prompts)
    options = ModelSettings(loras={"own": str(folder / "adapter")})
    with chat_only(f"{name}:{quant}", options, cache_dir=spare_cache(folder / "cache")) as quartet:
        lab = quartet.inject
        steerings = [[Steering(theirs["vectors"][layer], layer)] for layer in layers]
        worst = {
            "states": cosines(lab.hidden_states([source]).result(HiddenStates).states, theirs["states"]).min(),
            "attention": cosines(lab.attention([source]).result(Attention).weights, theirs["attention"]).mean(1).min(),
            "steered": min(
                logit_cosine(quartet, source, logits, steering=steering)
                for steering, logits in zip(steerings, theirs["steered"], strict=True)
            ),
            "adapted": logit_cosine(quartet, source, theirs["adapted"], lora=[Lora("own")]),
        }
        # The likeliest tokens' logits are alike whatever is done, so a plain answer must be seen to fall short.
        assert 1 - logit_cosine(quartet, source, theirs["adapted"]) > 3 * (1 - worst["adapted"])
        assert lab.lens([source]).result(Lens).tokens[-1, -1, 0] == theirs["logits"].argmax()
        answers = [theirs[key].argmax() for key in ("logits", "target_logits")]
        if "patching" in quartet.chat.model().info.capabilities and answers[0] != answers[1]:
            leads = {key: np.subtract(*theirs[key][..., answers].T).T for key in ("patched", "logits", "target_logits")}
            expected = (leads["patched"] - leads["target_logits"]) / (leads["logits"] - leads["target_logits"])
            effects = lab.patch([source], [target]).result(Patching).effects
            worst["patched"] = cosines(effects[layers, -2:].ravel(), expected.ravel())
        if quant == "F16":
            errors = logit_errors(quartet, source, target, theirs)
            print(name, "errors in logits", {kind: round(float(error), 4) for kind, error in errors.items()})
            assert max(errors.values()) < 0.05
    print(name, quant, {kind: round(float(value), 5) for kind, value in worst.items()})
    return min(worst.values())


def ask_transformers(name, prompts, layers, lora_size, folder, **more):
    case = {"name": str(name), "source": prompts[0], "target": prompts[1], "layers": layers, "lora_size": lora_size}
    (folder / "case.json").write_text(json.dumps(case | more))
    subprocess.run([PEER_PYTHON, Path(__file__).with_name("transformers_inside.py"), folder], check=True)


@pytest.mark.parametrize(("name", "prompts"), [(CHAT, SMOLLM2_PROMPTS), (GRANITE, GRANITE_PROMPTS)])
def test_real_models(tmp_path, name, prompts):
    layers = [0, 1, 14, 28]
    ask_transformers(name, prompts, layers, 0.05, tmp_path)
    at_f16, at_q8 = (agreement(name, prompts, layers, tmp_path, quant) for quant in ("F16", "Q8_0"))
    assert at_f16 > 0.999
    assert at_q8 > 0.99


def test_gpt2_with_the_heads_of_its_indirect_object_circuit(tmp_path):
    ask_transformers(GPT2, GPT2_PROMPTS, [0, 1, 12], 0.05, tmp_path, heads=NAME_MOVERS + NEGATIVE_NAME_MOVERS)
    with chat_only(f"{GPT2}:F16") as quartet:
        errors = logit_errors(quartet, *map(Tokens, GPT2_PROMPTS), np.load(tmp_path / "inside.npz"))
    print(errors)
    assert max(errors.values()) < 0.05


@pytest.mark.parametrize("kind", TINY_KINDS)
def test_every_architecture_that_can_be_tapped(tmp_path, kind):
    window = {"sliding_window": 64} if kind.startswith("gemma") else {}
    folder = tiny.checkpoint(tmp_path / "model", kind, **window)
    ask_transformers(folder, SMOLLM2_PROMPTS, [0, 1, 4], 0.2, tmp_path)
    assert agreement(folder, SMOLLM2_PROMPTS, [0, 1, 4], tmp_path, "F16") > 0.999


@pytest.mark.parametrize("name", [GPT2, f"{GPT2}:F16"])
def test_the_name_movers_of_wang_et_al_lead_and_the_negative_ones_come_last(name):
    source, target = ([Tokens(ids)] for ids in GPT2_PROMPTS)
    with chat_only(name) as quartet:
        effects = quartet.inject.patch(source, target, by="head", answers=[" Mary", " Sarah"]).result(Patching).effects
    ranked = sorted(np.ndindex(effects.shape), key=lambda head: -effects[head])
    print(name, {head: round(float(effects[head]), 2) for head in ranked[:4] + ranked[-3:]})
    assert (set(ranked[:3]), set(ranked[-2:])) == (set(NAME_MOVERS), set(NEGATIVE_NAME_MOVERS))
