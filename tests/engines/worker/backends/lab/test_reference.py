"""States, attention, and patched, steered and adapted logits, against transformers and peft."""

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


def cosines(ours, theirs):
    return (ours * theirs).sum(-1) / np.linalg.norm(ours, axis=-1) / np.linalg.norm(theirs, axis=-1)


def logit_cosine(quartet, prompt, theirs, **adaptation):
    """Over the 20 likeliest tokens, which is all that a request can see, each less the mean of all logits."""
    [token] = Reply().add(quartet.chat.complete([prompt], greedy(1, logprobs=20, **adaptation))).tokens
    offset = np.logaddexp.reduce(theirs) - theirs.mean()
    ours = np.array([each.logprob for each in token.top]) + offset
    return cosines(ours, theirs[[each.token for each in token.top]] - theirs.mean())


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
    print(name, quant, {kind: round(float(value), 5) for kind, value in worst.items()})
    return min(worst.values())


def ask_transformers(name, prompts, layers, lora_size, folder):
    case = {"name": str(name), "source": prompts[0], "target": prompts[1], "layers": layers, "lora_size": lora_size}
    (folder / "case.json").write_text(json.dumps(case))
    subprocess.run([PEER_PYTHON, Path(__file__).with_name("transformers_inside.py"), folder], check=True)


@pytest.mark.parametrize(("name", "prompts"), [(CHAT, SMOLLM2_PROMPTS), (GRANITE, GRANITE_PROMPTS)])
def test_real_models(tmp_path, name, prompts):
    layers = [0, 1, 14, 28]
    ask_transformers(name, prompts, layers, 0.05, tmp_path)
    at_f16, at_q8 = (agreement(name, prompts, layers, tmp_path, quant) for quant in ("F16", "Q8_0"))
    assert at_f16 > 0.999
    assert at_q8 > 0.99


@pytest.mark.parametrize("kind", TINY_KINDS)
def test_every_architecture_that_can_be_tapped(tmp_path, kind):
    window = {"sliding_window": 64} if kind.startswith("gemma") else {}
    folder = tiny.checkpoint(tmp_path / "model", kind, **window)
    ask_transformers(folder, SMOLLM2_PROMPTS, [0, 1, 4], 0.2, tmp_path)
    assert agreement(folder, SMOLLM2_PROMPTS, [0, 1, 4], tmp_path, "F16") > 0.999
