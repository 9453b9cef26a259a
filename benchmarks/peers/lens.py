"""A logit lens in transformers, in float32: `lens.py MODEL THREADS`. Each line is a list of token ids."""

import json
import sys
import time

import torch
from transformers import AutoModelForCausalLM

torch.set_num_threads(int(sys.argv[2]))
torch.set_grad_enabled(False)
model = AutoModelForCausalLM.from_pretrained(sys.argv[1], dtype=torch.float32)

for line in sys.stdin:
    began = time.perf_counter()
    *inner, normed = model.model(torch.tensor([json.loads(line)]), output_hidden_states=True).hidden_states
    states = torch.cat([model.model.norm(torch.cat(inner)), normed])
    likeliest = model.lm_head(states).softmax(-1).topk(3).indices
    print(json.dumps({"seconds": time.perf_counter() - began, "tokens": likeliest[..., 0].tolist()}), flush=True)
