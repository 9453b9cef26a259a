"""lm-evaluation-harness on tasks that are given whole. Each line has a task, its documents and a back end."""

import json
import os
import secrets
import sys
import time
from contextlib import redirect_stdout
from functools import cache
from typing import Any

os.environ |= {"HF_HUB_OFFLINE": "1", "HF_DATASETS_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "TQDM_DISABLE": "1"}

import torch
from datasets import Dataset, DatasetDict
from lm_eval import simple_evaluate
from lm_eval.models.huggingface import HFLM
from lm_eval.models.openai_completions import LocalCompletionsAPI
from lm_eval.tasks import TaskManager

TRANSFORMERS_BATCH = 4
SERVER_BATCH = 64  # as the manual advises


@cache
def transformers_model(folder: str, dtype: str) -> Any:
    return HFLM(folder, device="cpu", dtype=dtype, batch_size=TRANSFORMERS_BATCH)


def server_model(url: str) -> Any:
    os.environ["OPENAI_API_KEY"] = secrets.token_hex()  # a new visitor, for whom nothing is cached
    return LocalCompletionsAPI(base_url=f"{url}/v1/completions", model="chat", batch_size=SERVER_BATCH)


def evaluate(task: dict[str, Any], documents: list[dict[str, Any]], **backend: str) -> dict[str, Any]:
    model = server_model(**backend) if "url" in backend else transformers_model(**backend)
    dataset = DatasetDict(test=Dataset.from_list(documents))
    task |= {"task": "local", "test_split": "test", "custom_dataset": lambda **_: dataset}
    manager = TaskManager(include_defaults=False)
    began = time.perf_counter()
    results = simple_evaluate(model, tasks=[task], task_manager=manager, bootstrap_iters=0)
    seconds = time.perf_counter() - began
    scores = {name: value for name, value in results["results"]["local"].items() if isinstance(value, float)}
    responses = [response for sample in results["samples"]["local"] for response in sample["filtered_resps"]]
    return {"seconds": seconds, "scores": scores, "responses": responses}


torch.set_num_threads(int(sys.argv[1]))
for line in sys.stdin:
    with redirect_stdout(sys.stderr):
        outcome = evaluate(**json.loads(line))
    print(json.dumps(outcome), flush=True)
