"""What quantisation costs the chat model: everyday requests answered, and divergence from F16. Untimed."""

from functools import partial

from benchmarks.answers import chat_score
from benchmarks.divergence import Reference
from benchmarks.harness import Figures, Options, compare
from engines.types.catalogue import DEFAULT_CHAT

QUANTS = ("F16", "Q8_0", "Q4_K_M")


def run(options: Options) -> None:
    reference = Reference(f"{DEFAULT_CHAT}:F16", options.threads)

    def judge(name: str) -> Figures:
        return {**chat_score(name, options.threads), **reference.judge(name)}

    compare("Quantisation", {quant: partial(judge, f"{DEFAULT_CHAT}:{quant}") for quant in QUANTS}, 1, "F16")
