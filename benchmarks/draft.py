"""A large model with a small one as its draft, against llama-server with and without the same draft."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import harmonic_mean
from tempfile import TemporaryDirectory

from benchmarks.chat import NEVER_END, crowd, fresh
from benchmarks.client import STORY, ask
from benchmarks.harness import PEER_PYTHON, PEERS, Figures, Options, compare, quartet, service
from benchmarks.materials import files_of

LARGE = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TOKENS = 64
# A draft is right more often in code than in a story, so each kind has its column.
TASKS = {
    "story": STORY,
    "explanation": "Explain how vaccines work.",
    "code": "Write a Python function that merges two sorted lists.",
}
SAMPLING = {"temperature": 0.7, "top_k": 40, "top_p": 0.95, "min_p": 0.05, "seed": 1}


def one_user(url: str, **sampling: float) -> Figures:
    rates = {kind: ask(url, fresh(url, task), TOKENS, **sampling, **NEVER_END).rate for kind, task in TASKS.items()}
    return {"tokens/s": harmonic_mean(rates.values()), **rates}


WORK: dict[str, Callable[[str], Figures]] = {
    "One user, sampling": partial(one_user, **SAMPLING),
    "One user, greedy": one_user,
    "Four users": partial(crowd, tokens=TOKENS // 2),
}


def run(options: Options) -> None:
    large, small = (files_of(name, "chat").weights[0] for name in (LARGE, SMALL))
    llama = [PEER_PYTHON, PEERS / "llama_server.py", large, "--threads", options.threads]
    with ExitStack() as stack:
        config = Path(stack.enter_context(TemporaryDirectory())) / "quartet.toml"
        config.write_text(f'[models."{LARGE}"]\ndraft = "{SMALL}"\n')
        commands = {
            "Quartet, draft": quartet(options.threads, "--config", config, chat=LARGE),
            "Quartet": quartet(options.threads, chat=LARGE),
            "llama-server, draft": [*llama, "--draft", small],
            "llama-server": llama,
        }
        servers = {name: stack.enter_context(service(command)) for name, command in commands.items()}
        for server in servers.values():
            ask(server.url, "Hello", 8)
        for title, work in WORK.items():
            contenders = {name: partial(work, server.url) for name, server in servers.items()}
            compare(title, contenders, options.rounds, "llama-server")
        footprints = {name: partial(dict, MB=server.megabytes()) for name, server in servers.items()}
        compare("Memory after use", footprints, 1, "llama-server")
