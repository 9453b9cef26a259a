"""What quantisation costs the chat model: divergence from F16, and everyday requests answered. Untimed."""

from contextlib import closing
from functools import partial

import numpy as np

from benchmarks.answers import chat_score
from benchmarks.chat import PASSAGE
from benchmarks.harness import ROOT, Figures, Options, compare
from benchmarks.materials import files_of
from engines import Settings
from engines.models import kernels
from engines.types.catalogue import DEFAULT_CHAT
from engines.types.messages import Floats
from engines.worker.logits import log_softmax
from native.llama.context import ContextOptions, LlamaContext
from native.llama.model import LlamaModel

QUANTS = ("F16", "Q8_0", "Q4_K_M")
TOKENS = 384


def logprobs(name: str, threads: int) -> Floats:
    """[tokens, vocabulary] over a passage of prose and the project's licence."""
    text = f"{PASSAGE}\n\n{(ROOT / 'LICENSE').read_text()}"
    options = ContextOptions(cells=512, slots=1, batch=512, threads=threads)
    with closing(LlamaModel(files_of(name, "chat").weights)) as model:
        ids = np.array(model.vocabulary.encode(text)[:TOKENS], np.int32)
        with closing(LlamaContext(model, options)) as context:
            logits = context.decode(ids, np.zeros_like(ids), np.arange(len(ids)), np.ones_like(ids))
            return np.array([log_softmax(row) for row in logits])


def judge(quant: str, reference: Floats, threads: int) -> Figures:
    name = f"{DEFAULT_CHAT}:{quant}"
    ours = logprobs(name, threads)
    return {
        **chat_score(name, threads),
        "KL from F16, nats": float((np.exp(reference) * (reference - ours)).sum(axis=1).mean()),
        "% same top token": 100 * float((reference.argmax(axis=1) == ours.argmax(axis=1)).mean()),
    }


def run(options: Options) -> None:
    kernels.install(Settings().cache_dir)  # as a worker does
    reference = logprobs(f"{DEFAULT_CHAT}:F16", options.threads)
    compare("Quantisation", {quant: partial(judge, quant, reference, options.threads) for quant in QUANTS}, 1, "F16")
