"""Chat against llama-server and llama-cpp-python's server, on the same GGUF file."""

import difflib
import itertools
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

import numpy as np

from benchmarks.client import STORY, SYSTEM, ask
from benchmarks.harness import PEER_PYTHON, PEERS, ROOT, Figures, Options, compare, quartet, service
from benchmarks.materials import files_of
from engines.types.catalogue import LAB_MODEL

TOKENS = 160
NEVER_END = {"logit_bias": {"0": -100, "2": -100}}  # SmolLM2's end tokens, so that every answer is as long
TOPICS = ("a lighthouse keeper", "a night train", "an old orchard", "a lost violin", "a river ferry")
PASSAGE = (
    "The town libary opened in 1911 with four thousand books and a single reading room. For many years it was run "
    "by volunteers, who lit the stove each morning and carried parcels of novels to the farms along the river. A "
    "second floor was added after the war, and the collection grew to include maps, newspapers and recorded music. "
    "Today the building is to small for the people who use it. The council has proposed a new wing on the site of "
    "the old car park, with a lift, a childrens room and a hall for evening classes. Work could begin next spring "
    "if the money is approved, and the doors would stay open throughout."
)
EDIT = f"Repeat this text word for word, correcting only its spelling mistakes.\n\n{PASSAGE}"

# Each server gets the same prompts in the same order, and never one that it has cached.
_serials: defaultdict[str, Iterator[int]] = defaultdict(itertools.count)


def fresh(url: str, text: str) -> str:
    return f"Request {next(_serials[url])}. {text}"


def one_user(url: str, limit: float | None) -> Figures:
    # With the usual sampling, since a small model that is greedy repeats itself, which flatters speculation.
    sampling = {"temperature": 0.7, "top_k": 40, "top_p": 0.95, "min_p": 0.05, "seed": 1}
    rate = ask(url, fresh(url, STORY), TOKENS, **sampling, **NEVER_END).rate
    return {"tokens/s": rate} | ({"% of bandwidth limit": 100 * rate / limit} if limit else {})


def crowd(url: str, users: int = 4, tokens: int = TOKENS // 2) -> Figures:
    prompts = [fresh(url, f"Write a long story about {TOPICS[user % 5]}.") for user in range(users)]
    began = time.perf_counter()
    with ThreadPoolExecutor(users) as pool:
        answers = list(pool.map(lambda text: ask(url, text, tokens, temperature=0.7, seed=1, **NEVER_END), prompts))
    rate = sum(answer.tokens for answer in answers) / (time.perf_counter() - began)
    return {"tokens/s in all": rate, "last first token, s": max(answer.first_token for answer in answers)}


def copy_edit(url: str) -> Figures:
    answer = ask(url, fresh(url, EDIT), 130)
    kept = difflib.SequenceMatcher(None, PASSAGE.split(), answer.text.split()).get_matching_blocks()
    return {
        "tokens/s": answer.rate,
        "% of words copied": 100 * sum(run.size for run in kept) / len(answer.text.split()),
    }


def follow_up(url: str) -> Figures:
    turns = [SYSTEM, {"role": "user", "content": fresh(url, f"{PASSAGE}\n\n" * 7 + "When did the library open?")}]
    cold = ask(url, turns, 8)
    turns += [{"role": "assistant", "content": cold.text}, {"role": "user", "content": "Who ran it?"}]
    warm = ask(url, turns, 8).first_token
    return {"follow-up, s": warm, "cold, s": cold.first_token, "follow-up / cold": warm / cold.first_token}


def bandwidth(threads: int) -> float:
    """Bytes per second that these threads read from memory."""
    arrays = [np.ones(50_000_000, np.int64) for _ in range(threads)]
    times = []
    with ThreadPoolExecutor(threads) as pool:
        for _ in range(9):
            began = time.perf_counter()
            list(pool.map(np.max, arrays))
            times.append(time.perf_counter() - began)
    return sum(array.nbytes for array in arrays) / min(times)


def run(options: Options) -> None:
    files, threads = files_of(LAB_MODEL, "chat"), options.threads
    llama = [PEER_PYTHON, PEERS / "llama_server.py", files.weights[0], "--threads", threads]
    python = [sys.executable, "-m", "llama_cpp.server", "--model", files.weights[0], "--host", "127.0.0.1"]
    python += ["--n_threads", threads, "--n_threads_batch", threads, "--interrupt_requests", "false"]
    commands = {
        "Quartet": quartet(threads, chat=LAB_MODEL),
        "Quartet, ggml's kernels": quartet(threads, "--config", ROOT / "benchmarks/stock.toml", chat=LAB_MODEL),
        "Quartet, IQ4_NL": quartet(threads, chat=f"{LAB_MODEL}:IQ4_NL"),
        "llama-server": llama,
        "llama-server, tuned": [*llama, "--speculate", "--no-flash"],
        "llama-cpp-python": [*python, "--logits_all", "false"],
    }
    files_of(f"{LAB_MODEL}:IQ4_NL", "chat")
    limit = (speed := bandwidth(threads)) / files.size
    print(f"\nMemory is read at {speed / 1e9:.1f} GB/s, which allows {limit:.1f} tokens/s on this file.")
    with ExitStack() as stack:
        ready = {name: "/v1/models" if "python" in name else "/health" for name in commands}
        servers = {name: stack.enter_context(service(command, ready[name])) for name, command in commands.items()}

        def table(title: str, work: Callable[[str], Figures], rounds: int = options.rounds) -> None:
            contenders = {name: partial(work, server.url) for name, server in servers.items()}
            compare(title, contenders, rounds, "llama-server")

        for server in servers.values():
            ask(server.url, "Hello", 8)
        other_file = servers["Quartet, IQ4_NL"].url
        table("One user", lambda url: one_user(url, None if url == other_file else limit))
        table("Four users", crowd)
        table("Copy-editing", copy_edit)
        table("First token in a conversation of 1,000 tokens", follow_up, 1)
        footprints = {
            each.url: {"MB after use": each.megabytes(), "start, s": each.start_seconds} for each in servers.values()
        }
        table("Footprint", footprints.__getitem__)
