"""The lens against transformers, head patching against TransformerLens, and what steering and an idle lab cost."""

import time
from functools import partial

import numpy as np

from benchmarks.client import STORY
from benchmarks.harness import ROOT, Figures, Options, compare, peer
from engines import Lens, Patching, Quartet, Sampling, Settings, Steering, Tokens
from engines.types.catalogue import LAB_MODEL
from engines.types.events import InputRows
from engines.types.messages import Floats

TEXT = (
    "The lighthouse keeper climbed the stairs every evening, trimmed the wick, polished the great lens and wrote "
    "the weather in a book that nobody but he had read for thirty years."
)
GPT2 = "openai-community/gpt2"
# Each target with its source. Quartet runs only from where the two first differ, so it gains less on the second.
SOURCE = "When Mary and John went to the store, John gave a drink to"
TARGETS = {
    "the last 5 of 14 tokens": "When Mary and John went to the store, Mary gave a drink to",
    "13 of 14 tokens": "When Sarah and John went to the store, John gave a drink to",
}
LENS_PYTHON = ROOT / ".venv-lens" / "bin" / "python"  # TransformerLens holds transformers back, so it lives apart


def lab_only(options: Options) -> Quartet:
    return Quartet(Settings(chat=(LAB_MODEL,), vision=None, speech=None, threads=options.threads))


def speed(quartet: Quartet, steering: tuple[Steering, ...] = ()) -> Figures:
    finished = quartet.chat.reply(STORY, Sampling(temperature=0, max_tokens=96, steering=steering)).finished
    return {"tokens/s": finished.tokens_per_second}


def head_patching(options: Options) -> None:
    names = [f"{GPT2}:F16", GPT2]
    with (
        Quartet(Settings(chat=tuple(names), tabs=("lab",), threads=options.threads)) as quartet,
        peer("head_patching.py", GPT2, options.threads, python=LENS_PYTHON) as ask,
    ):
        lab = quartet.inject

        def ids(text: str) -> tuple[int, ...]:
            return lab.look_up(text).result(InputRows).tokens

        def theirs(case: dict[str, object], way: str) -> Figures:
            return {"seconds": ask(case | {"way": way})["seconds"]}

        def ours(model: str, target: str, reference: Floats) -> Figures:
            began = time.perf_counter()
            found = lab.patch(SOURCE, target, by="head", answers=[" Mary", " John"], model=model).result(Patching)
            return {
                "seconds": time.perf_counter() - began,
                "worst error, logits": abs(found.differences - reference).max(),
            }

        for name in names:
            lab.lens(SOURCE, model=name).result(Lens)  # loads it
        for span, target in TARGETS.items():
            case: dict[str, object] = {"source": ids(SOURCE), "target": ids(target), "answers": ids(" Mary John")}
            reference = np.array(ask(case | {"way": "batched"})["differences"])
            contenders = {
                "TransformerLens": partial(theirs, case, "its own"),
                "TransformerLens, batched": partial(theirs, case, "batched"),
                "Quartet, F16": partial(ours, names[0], target, reference),
                "Quartet, as converted by default": partial(ours, names[1], target, reference),
            }
            compare(f"Patching GPT-2's 144 heads over {span}", contenders, options.rounds, "TransformerLens")


def run(options: Options) -> None:
    head_patching(options)
    rounds = max(3, options.rounds)
    with lab_only(options) as used, lab_only(options) as unused:
        ids = used.inject.look_up(TEXT).result(InputRows).tokens[:32]
        with peer("lens.py", LAB_MODEL, options.threads) as ask:
            reference = np.array(ask(ids)["tokens"])

            def ours() -> Figures:
                began = time.perf_counter()
                lens = used.inject.lens([Tokens(ids)]).result(Lens)
                seconds = time.perf_counter() - began
                return {"seconds": seconds, "same top token, %": 100 * (lens.tokens[..., 0] == reference).mean()}

            ours()
            contenders = {"transformers": lambda: {"seconds": ask(ids)["seconds"]}, "Quartet": ours}
            compare(f"A lens over {len(ids)} tokens", contenders, rounds, "transformers")

        vector = used.inject.steering_vector(["the sea"], ["the thing"], 16).result(Steering)
        steering = (Steering(vector.vector, 16, 0.2),)
        speed(used, steering)  # opens its context
        contenders = {
            "plain, the lab never used": partial(speed, unused),
            "plain, the lab idle": partial(speed, used),
            "steered": partial(speed, used, steering),
        }
        compare("An answer of 96 tokens", contenders, rounds, "plain, the lab never used")
