"""Run in the peers' environment: `transformers_inside.py FOLDER` answers FOLDER/case.json with FOLDER/inside.npz."""

import json
import sys
from pathlib import Path

import numpy as np
import peft
import torch
from transformers import AutoModelForCausalLM

folder = Path(sys.argv[1])
case = json.loads((folder / "case.json").read_text())
torch.set_grad_enabled(False)
torch.manual_seed(0)
torch.set_num_threads(1)  # the prompts are too short to share out
model = AutoModelForCausalLM.from_pretrained(case["name"], dtype=torch.float32, attn_implementation="eager")
blocks = next(each for each in model.modules() if isinstance(each, torch.nn.ModuleList))


def run(ids, edit=lambda layer, states: states, model=model):
    """The states [layers, positions, width], and transformers' own outputs."""
    kept = []

    def see(states):
        kept.append(edit(len(kept), states[0].clone()))
        return kept[-1][None]

    def after(block, inputs, output):
        return (see(output[0]), *output[1:]) if isinstance(output, tuple) else see(output)

    hooks = [blocks[0].register_forward_pre_hook(lambda block, inputs: (see(inputs[0]), *inputs[1:]))]
    hooks += [block.register_forward_hook(after) for block in blocks]
    outputs = model(torch.tensor([ids]), output_attentions=True)
    for hook in hooks:
        hook.remove()
    return torch.stack(kept), outputs


def next_logits(*arguments, **options):
    return run(*arguments, **options)[1].logits[0, -1]


def patched(layer, position):
    def edit(at, target_states):
        if at == layer:
            target_states[position] = states[layer, position]
        return target_states

    return next_logits(case["target"], edit)


def child(block, *names):
    return next((module for name, module in block.named_modules() if name in names), None)


def at_output(block, head, change, ids):
    """The next logits, with one head's output or the MLP's (`head` is None) passed through `change`."""
    if head is None:
        hook = child(blocks[block], "mlp", "shared_mlp", "feed_forward").register_forward_hook(
            lambda module, inputs, output: change(output.clone())
        )
    else:

        def before(module, inputs):
            outputs = inputs[0].clone().unflatten(-1, (model.config.num_attention_heads, -1))
            outputs[:, :, head] = change(outputs[:, :, head].clone())
            return outputs.flatten(-2)

        hook = mixer(blocks[block]).register_forward_pre_hook(before)
    logits = next_logits(ids)
    hook.remove()
    return logits


def mixer(block):
    return child(block, "self_attn.o_proj", "self_attn.out_proj", "attn.c_proj")


def patched_output(block, head):
    """A head is copied at every position, and an MLP at the last."""
    kept = []
    at_output(block, head, lambda values: kept.append(values) or values, case["source"])

    def copy(values):
        return kept[0] if head is not None else torch.cat([values[:, :-1], kept[0][:, -1:]], dim=1)

    return at_output(block, head, copy, case["target"])


states, outputs = run(case["source"])
found = {"states": states, "logits": outputs.logits[0, -1], "target_logits": next_logits(case["target"])}
found["attention"] = torch.stack([each[0, :, -1] for each in outputs.attentions if each is not None])
found["patched"] = torch.stack([torch.stack([patched(layer, at) for at in (-2, -1)]) for layer in case["layers"]])
attending = [number for number, block in enumerate(blocks) if mixer(block) is not None]
chosen = sorted({attending[0], attending[len(attending) * 3 // 4], attending[-1]})
components = [(block, head) for block in chosen for head in (0, model.config.num_attention_heads - 1, None)]
components += map(tuple, case.get("heads", []))
found["components"] = torch.tensor([(block, -1 if head is None else head) for block, head in components])
found["ablated"] = torch.stack([at_output(*each, torch.zeros_like, case["source"]) for each in components])
found["patched_outputs"] = torch.stack([patched_output(*each) for each in components])
found["vectors"] = 0.5 * (states[:, -1] - states[:, 1])
found["steered"] = torch.stack(
    [next_logits(case["source"], lambda at, s, n=n: s + found["vectors"][n] * (at == n)) for n in case["layers"]]
)

adapted = peft.get_peft_model(model, peft.LoraConfig(r=4, lora_alpha=8, target_modules="all-linear"))
for name, weight in adapted.named_parameters():
    if "lora_B" in name:
        weight.normal_(0, case["lora_size"])
adapted.save_pretrained(folder / "adapter")
found["adapted"] = next_logits(case["source"], model=adapted)
np.savez(folder / "inside.npz", **{name: value.numpy() for name, value in found.items()})
