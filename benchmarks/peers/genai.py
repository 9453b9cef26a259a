"""onnxruntime-genai, greedy. Arguments: an export's folder, threads."""

import json
import sys
import time

import numpy as np
import onnxruntime_genai as genai

config = genai.Config(sys.argv[1])
config.overlay(json.dumps({"model": {"decoder": {"session_options": {"intra_op_num_threads": int(sys.argv[2])}}}}))
model = genai.Model(config)
tokenizer = genai.Tokenizer(model)


def started(ids, tokens):
    params = genai.GeneratorParams(model)
    params.set_search_options(do_sample=False, max_length=len(ids) + tokens)
    generator = genai.Generator(model, params)
    generator.append_tokens(ids)
    return generator


def generate(messages, tokens):
    """The seconds from the request to each token."""
    began = time.perf_counter()
    ids = tokenizer.encode(tokenizer.apply_chat_template(json.dumps(messages), add_generation_prompt=True))
    generator = started(ids, tokens)
    times = []
    while not generator.is_done():
        generator.generate_next_token()
        times.append(time.perf_counter() - began)
    return {"prompt_tokens": len(ids), "times": times}


def score(ids, save_logits):
    np.save(save_logits, started(ids, 1).get_output("logits")[0])


for line in sys.stdin:
    request = json.loads(line)
    print(json.dumps(score(**request) if "ids" in request else generate(**request)), flush=True)
