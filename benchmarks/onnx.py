"""SmolLM2-360M at 4 bits against onnxruntime-genai's int4 export: Quartet on a Q4_0 file, and on that same export."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.client import STORY, ask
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
from benchmarks.workloads import fresh, library_decoding, library_reading, reading, warm_up
from engines.types.catalogue import LAB_MODEL

GGUF = f"{LAB_MODEL}:Q4_0"
GENAI = "onnxruntime-genai"
TOKENS = 128
PROMPT_CHARACTERS = 2700  # about 600 tokens


def our_decoding(url: str) -> Figures:
    answer = ask(url, fresh(url, STORY), TOKENS)
    return {"tokens/s": answer.rate, "tokens": answer.tokens}


def compare_quality(genai: Peer, threads: int) -> None:
    reference = Reference(f"{LAB_MODEL}:F16", threads)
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
            library_decoding(genai, 8)
            decoders = each_server(servers, our_decoding) | {GENAI: partial(library_decoding, genai, TOKENS)}
            compare("Decoding", decoders, options.rounds, GENAI)
            text = prose()[:PROMPT_CHARACTERS]
            readers = each_server(servers, partial(reading, text=text))
            readers[GENAI] = partial(library_reading, genai, text)
            compare("Reading a prompt", readers, options.rounds, GENAI)
            compare_memory({**servers, GENAI: genai}, GENAI)
        compare_quality(genai, options.threads)
