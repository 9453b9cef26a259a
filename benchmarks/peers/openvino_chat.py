"""OpenVINO GenAI, greedy. Arguments: an export's folder, threads."""

import json
import sys
import time

from openvino_genai import LLMPipeline

pipeline = LLMPipeline(sys.argv[1], "CPU", INFERENCE_NUM_THREADS=int(sys.argv[2]))


def generate(messages: list[dict[str, str]], tokens: int) -> dict[str, object]:
    """The seconds from the request to each token. Those between the first and the last are spread evenly."""
    began = time.perf_counter()
    prompt = pipeline.get_tokenizer().apply_chat_template(messages, add_generation_prompt=True)
    result = pipeline.generate([prompt], max_new_tokens=tokens, ignore_eos=True, apply_chat_template=False)
    seconds = time.perf_counter() - began
    metrics = result.perf_metrics
    step = metrics.get_tpot().mean / 1000 if tokens > 1 else 0
    times = [seconds - step * before_last for before_last in reversed(range(tokens))]
    return {"prompt_tokens": metrics.get_num_input_tokens(), "times": times}


for line in sys.stdin:
    print(json.dumps(generate(**json.loads(line))), flush=True)
