"""transformers, greedy. Arguments: a checkpoint's name, threads."""

import json
import sys
import time
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

torch.set_num_threads(int(sys.argv[2]))
# A CPU without instructions for bfloat16 is several times quicker in float32.
dtype = torch.bfloat16 if "bf16" in Path("/proc/cpuinfo").read_text() else torch.float32
model = AutoModelForCausalLM.from_pretrained(sys.argv[1], dtype=dtype)
tokenizer = AutoTokenizer.from_pretrained(sys.argv[1])


@torch.inference_mode()
def generate(messages: list[dict[str, str]], tokens: int) -> dict[str, object]:
    """The seconds from the request to each token."""
    began = time.perf_counter()
    prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")["input_ids"]
    unread, cache, times = prompt, None, []
    for _ in range(tokens):
        step = model(unread, past_key_values=cache, use_cache=True, logits_to_keep=1)
        unread, cache = step.logits.argmax(-1), step.past_key_values
        times.append(time.perf_counter() - began)
    return {"prompt_tokens": prompt.shape[1], "times": times}


for line in sys.stdin:
    print(json.dumps(generate(**json.loads(line))), flush=True)
