"""A base and its adapter answering at once, against one answer of the base."""

import json
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors import safe_open
from safetensors.numpy import save_file

from benchmarks.client import STORY
from benchmarks.harness import Figures, Options, compare, resident_megabytes
from engines import Finished, Quartet, Sampling, Settings
from engines.types.catalogue import DEFAULT_CHAT

BASES = (DEFAULT_CHAT, "HuggingFaceTB/SmolLM2-135M-Instruct")
RANK = 16
TOKENS = 128


def write_adapter(folder: Path, base: str) -> None:
    """On every linear layer, and as PEFT begins it. It changes no answer, so both sides have the same work."""
    random = np.random.default_rng(0)
    halves = {}
    with safe_open(hf_hub_download(base, "model.safetensors"), "numpy") as file:
        for name in file.keys():  # noqa: SIM118  (not a mapping)
            shape = file.get_slice(name).get_shape()
            if ".layers." in name and len(shape) == 2:
                module = f"base_model.model.{name.removesuffix('.weight')}"
                halves[f"{module}.lora_A.weight"] = random.normal(0, 0.02, (RANK, shape[1])).astype(np.float32)
                halves[f"{module}.lora_B.weight"] = np.zeros((shape[0], RANK), np.float32)
    save_file(halves, folder / "adapter_model.safetensors")
    config = {"peft_type": "LORA", "r": RANK, "lora_alpha": RANK, "base_model_name_or_path": base}
    (folder / "adapter_config.json").write_text(json.dumps(config))


def answer_at_once(quartet: Quartet, *models: str) -> Figures:
    """A new visitor finds no prompt cached."""
    began = time.perf_counter()
    sampling = Sampling(temperature=0, max_tokens=TOKENS)
    streams = [quartet.chat.stream(STORY, sampling, model=model, visitor=str(began)) for model in models]
    tokens = sum(stream.result(Finished).completion_tokens for stream in streams)
    return {"seconds": time.perf_counter() - began, "tokens": tokens}


def run(options: Options) -> None:
    for base in BASES:
        with TemporaryDirectory() as folder:
            write_adapter(Path(folder), base)
            with Quartet(Settings(chat=(base, folder), vision=None, speech=None, threads=options.threads)) as quartet:
                adapter = Path(folder).name
                answer_at_once(quartet, base)
                worker = quartet.chat.model(base).pid
                assert worker
                alone = resident_megabytes(worker)
                quartet.chat.model(adapter).describe()
                cases = {"The base": [base], "The adapter": [adapter], "Both at once": [base, adapter]}
                contenders = {case: partial(answer_at_once, quartet, *models) for case, models in cases.items()}
                compare(base, contenders, options.rounds, "The base")
                print(f"\nThe adapter adds {resident_megabytes(worker) - alone:,.0f} MB to the base's {alone:,.0f}.")
