"""The lens against transformers, and what steering and an idle lab cost."""

import time
from functools import partial

import numpy as np

from benchmarks.client import STORY
from benchmarks.harness import Figures, Options, compare, peer
from engines import Lens, Quartet, Sampling, Settings, Steering, Tokens
from engines.types.catalogue import LAB_MODEL
from engines.types.events import InputRows

TEXT = (
    "The lighthouse keeper climbed the stairs every evening, trimmed the wick, polished the great lens and wrote "
    "the weather in a book that nobody but he had read for thirty years."
)


def lab_only(options: Options) -> Quartet:
    return Quartet(Settings(chat=(LAB_MODEL,), vision=None, speech=None, threads=options.threads))


def speed(quartet: Quartet, steering: tuple[Steering, ...] = ()) -> Figures:
    finished = quartet.chat.reply(STORY, Sampling(temperature=0, max_tokens=96, steering=steering)).finished
    return {"tokens/s": finished.tokens_per_second}


def run(options: Options) -> None:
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
        contenders = {
            "plain, the lab never used": partial(speed, unused),
            "plain, the lab idle": partial(speed, used),
            "steered": partial(speed, used, (Steering(vector.vector, 16, 0.2),)),
        }
        compare("An answer of 96 tokens", contenders, rounds, "plain, the lab never used")
