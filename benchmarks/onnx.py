"""SmolLM2-360M at 4 bits against onnxruntime-genai's int4 export: Quartet on a Q4_0 file, and on that same export."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.client import STORY, SYSTEM, ask
from benchmarks.divergence import Reference
from benchmarks.harness import (
    PEER_PYTHON,
    Figures,
    Options,
    Peer,
    compare,
    compare_memory,
    each_server,
    model_settings,
    peer,
    quartet,
    services,
)
from benchmarks.materials import exported, files_of, prose
from benchmarks.workloads import QUESTION, fresh, reading, warm_up
from engines.types.catalogue import LAB_MODEL

GGUF = f"{LAB_MODEL}:Q4_0"
GENAI = "onnxruntime-genai"
TOKENS = 128
PROMPT_CHARACTERS = 2700  # about 600 tokens


def templated(text: str) -> str:
    system = f"<|im_start|>system\n{SYSTEM['content']}<|im_end|>\n"
    return f"{system}<|im_start|>user\n{fresh(GENAI, text)}<|im_end|>\n<|im_start|>assistant\n"


def our_decoding(url: str) -> Figures:
    answer = ask(url, fresh(url, STORY), TOKENS)
    return {"tokens/s": answer.rate, "tokens": answer.tokens}


def genai_decoding(genai: Peer) -> Figures:
    times = genai({"prompt": templated(STORY), "tokens": TOKENS})["times"]
    return {"tokens/s": (len(times) - 1) / (times[-1] - times[0]), "tokens": len(times)}


def genai_reading(genai: Peer, text: str) -> Figures:
    answer = genai({"prompt": templated(f"{text}\n\n{QUESTION}"), "tokens": 1})
    return {"tokens/s": answer["prompt_tokens"] / answer["times"][0], "tokens": answer["prompt_tokens"]}


def compare_quality(genai: Peer, threads: int) -> None:
    reference = Reference(LAB_MODEL, threads)
    with TemporaryDirectory() as folder:
        path = Path(folder, "logits.npy")
        genai({"ids": reference.ids, "save_logits": str(path)})
        judges = {"Q4_0": partial(reference.judge, GGUF), GENAI: partial(reference.judge_logits, np.load(path))}
    compare("Quality", judges, 1, GENAI)


def run(options: Options) -> None:
    builder = [PEER_PYTHON, "-m", "onnxruntime_genai.models.builder", "-p", "int4", "-e", "cpu"]
    export = exported(LAB_MODEL, "onnx", lambda source, target: [*builder, "-i", source, "-o", target])
    sizes = files_of(GGUF, "chat").size, sum(file.stat().st_size for file in export.glob("model.onnx*"))
    print(f"\nThe Q4_0 file takes {sizes[0] / 1e6:.0f} MB, and the export {sizes[1] / 1e6:.0f} MB.")
    # All are greedy, which is the peer's quickest. A small model then repeats itself, so none may speculate.
    with (
        model_settings(GGUF, speculate=False) as gguf_flags,
        model_settings(str(export), speculate=False) as export_flags,
        peer("genai.py", export, options.threads) as genai,
    ):
        commands = {
            "Quartet, Q4_0": quartet(options.threads, *gguf_flags, chat=GGUF),
            "Quartet, the export": quartet(options.threads, *export_flags, chat=str(export)),
        }
        with services(commands) as servers:
            warm_up(servers)
            genai({"prompt": STORY, "tokens": 8})
            decoders = each_server(servers, our_decoding) | {GENAI: partial(genai_decoding, genai)}
            compare("Decoding", decoders, options.rounds, GENAI)
            text = prose()[:PROMPT_CHARACTERS]
            readers = each_server(servers, partial(reading, text=text)) | {GENAI: partial(genai_reading, genai, text)}
            compare("Reading a prompt", readers, options.rounds, GENAI)
            compare_memory({**servers, GENAI: genai}, GENAI)
        compare_quality(genai, options.threads)
