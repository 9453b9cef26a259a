"""What quantisation costs the chat model: divergence from f16, and plain questions answered."""

from contextlib import closing

import numpy as np

from benchmarks.chat import PASSAGE
from benchmarks.harness import ROOT, Figures, Options, compare
from benchmarks.materials import files_of
from engines import Quartet, Sampling, Settings
from engines.models import kernels
from engines.types.catalogue import DEFAULT_CHAT
from engines.types.messages import Floats
from engines.worker.logits import log_softmax
from native.llama.context import ContextOptions, LlamaContext
from native.llama.model import LlamaModel

CAPITALS = {"France": "Paris", "Japan": "Tokyo", "Australia": "Canberra", "Canada": "Ottawa", "Kenya": "Nairobi"}
CAPITALS |= {"Peru": "Lima", "Norway": "Oslo", "Egypt": "Cairo", "Hungary": "Budapest", "Vietnam": "Hanoi"}
QUESTIONS = {f"What is the capital of {country}?": city for country, city in CAPITALS.items()}
QUESTIONS |= {f"What is {a} times {b}?": str(a * b) for a, b in zip(range(3, 13), range(14, 4, -1), strict=True)}


def logprobs(name: str, threads: int) -> Floats:
    """[tokens, vocabulary] over a passage of prose and the project's licence."""
    with closing(LlamaModel(files_of(name, "chat").weights)) as model:
        ids = np.array(model.vocabulary.encode(f"{PASSAGE}\n\n{(ROOT / 'LICENSE').read_text()}")[:384], np.int32)
        with closing(LlamaContext(model, ContextOptions(512, 1, 512, threads))) as context:
            logits = context.decode(ids, np.zeros_like(ids), np.arange(len(ids)), np.ones_like(ids))
            return np.array([log_softmax(row) for row in logits])


def run(options: Options) -> None:
    kernels.install(Settings().cache_dir)  # as a worker does
    reference = logprobs(f"{DEFAULT_CHAT}:F16", options.threads)

    def judge(quant: str) -> Figures:
        ours = logprobs(name := f"{DEFAULT_CHAT}:{quant}", options.threads)
        with Quartet(Settings(chat=(name,), vision=None, speech=None, threads=options.threads)) as quartet:
            replies = {text: quartet.chat.reply(text, Sampling(temperature=0, max_tokens=24)) for text in QUESTIONS}
        return {
            f"right of {len(QUESTIONS)}": sum(QUESTIONS[text] in reply.text for text, reply in replies.items()),
            "KL from f16, nats": float((np.exp(reference) * (reference - ours)).sum(axis=1).mean()),
            "% same top token": 100 * float((reference.argmax(axis=1) == ours.argmax(axis=1)).mean()),
        }

    compare("Quantisation", {quant: lambda quant=quant: judge(quant) for quant in ("F16", "Q8_0", "IQ4_NL")}, 1, "F16")
