"""onnxruntime-genai, greedy. Arguments: an export's folder, threads."""

import json
import sys
import time

import onnxruntime_genai as genai

config = genai.Config(sys.argv[1])
config.overlay(json.dumps({"model": {"decoder": {"session_options": {"intra_op_num_threads": int(sys.argv[2])}}}}))
model = genai.Model(config)
tokenizer = genai.Tokenizer(model)
for line in sys.stdin:
    request = json.loads(line)
    ids = tokenizer.encode(request["prompt"])
    params = genai.GeneratorParams(model)
    params.set_search_options(do_sample=False, max_length=len(ids) + request["tokens"])
    generator, times, text = genai.Generator(model, params), [], []
    generator.append_tokens(ids)
    while not generator.is_done():
        generator.generate_next_token()
        times.append(time.perf_counter())
        text.append(generator.get_next_tokens()[0])
    print(json.dumps({"rate": (len(times) - 1) / (times[-1] - times[0]), "text": tokenizer.decode(text)}), flush=True)
