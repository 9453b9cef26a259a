"""A large model with a small one as its draft, against llama-server with and without the same draft."""

from collections.abc import Callable
from functools import partial
from statistics import harmonic_mean

from benchmarks.chat import DEFAULTS, TUNED, race
from benchmarks.client import SAMPLING, STORY, ask
from benchmarks.harness import (
    Figures,
    Options,
    compare_memory,
    each_server,
    llama_server,
    model_settings,
    quartet,
    services,
)
from benchmarks.materials import files_of
from benchmarks.workloads import crowd, fresh, warm_up

LARGE = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TOKENS = 64
# A draft is right more often in code than in a story, so each kind has its column.
TASKS = {
    "story": STORY,
    "explanation": "Explain how vaccines work.",
    "code": "Write a Python function that merges two sorted lists.",
}


def one_user(url: str, **sampling: float) -> Figures:
    rates = {kind: ask(url, fresh(url, task), TOKENS, **sampling).rate for kind, task in TASKS.items()}
    return {"tokens/s": harmonic_mean(rates.values()), **rates}


WORK: dict[str, Callable[[str], Figures]] = {
    "One user, sampling": partial(one_user, **SAMPLING),
    "One user, greedy": one_user,
    "Four users": partial(crowd, tokens=TOKENS // 2),
}


def run(options: Options) -> None:
    large, small = (files_of(name, "chat").weights[0] for name in (LARGE, SMALL))
    drafting = ("--spec-type", "draft-simple", "--model-draft", small, "--spec-draft-sampling", "probabilistic")
    with model_settings(LARGE, draft=SMALL) as with_draft:
        commands = {
            "Quartet, draft": quartet(options.threads, *with_draft, chat=LARGE),
            "Quartet": quartet(options.threads, chat=LARGE),
            "llama-server, draft": llama_server(large, options.threads, *TUNED, *drafting),
            DEFAULTS: llama_server(large, options.threads),
        }
        with services(commands) as servers:
            warm_up(servers)
            for title, work in WORK.items():
                race(title, each_server(servers, work), options.rounds)
            compare_memory(servers, DEFAULTS)
