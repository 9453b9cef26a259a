"""Patching every head in TransformerLens, in float32: `head_patching.py MODEL THREADS`.

Each line has the `source` and `target` token ids, the two `answers`, and the `way`: the library's own function, which
runs one head at a time, or a hook that runs a block's heads as one batch.
"""

import json
import sys
import time
from contextlib import redirect_stdout
from typing import Any

import torch
from transformer_lens import patching
from transformer_lens.model_bridge import TransformerBridge

torch.set_num_threads(int(sys.argv[2]))
torch.set_grad_enabled(False)
with redirect_stdout(sys.stderr):
    model = TransformerBridge.boot_transformers(sys.argv[1], device="cpu")


def logit_differences(case: dict[str, Any]) -> Any:
    """[blocks, heads]."""
    source, target = (torch.tensor([case[name]]) for name in ("source", "target"))
    one, other = case["answers"]
    _, cache = model.run_with_cache(source)

    def difference(logits: Any) -> Any:
        return (logits[:, -1, one] - logits[:, -1, other]).squeeze()

    def batched(name: str) -> Any:
        def copy(outputs: Any, hook: Any) -> Any:
            for head in range(model.cfg.n_heads):
                outputs[head, :, head] = cache[name][0, :, head]
            return outputs

        return difference(model.run_with_hooks(target.repeat(model.cfg.n_heads, 1), fwd_hooks=[(name, copy)]))

    if case["way"] == "batched":
        return torch.stack([batched(f"blocks.{block}.attn.hook_z") for block in range(model.cfg.n_layers)])
    return patching.get_act_patch_attn_head_out_all_pos(model, target, cache, difference)


for line in sys.stdin:
    began = time.perf_counter()
    with redirect_stdout(sys.stderr):
        differences = logit_differences(json.loads(line))
    print(json.dumps({"seconds": time.perf_counter() - began, "differences": differences.tolist()}), flush=True)
