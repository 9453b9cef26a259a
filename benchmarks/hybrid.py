"""The first token of each turn of a conversation, on a model whose memory cannot be cut back."""

from benchmarks.chat import DEFAULTS
from benchmarks.client import SYSTEM, ask
from benchmarks.harness import (
    PEER_PYTHON,
    PEERS,
    Figures,
    Options,
    compare,
    each_server,
    llama_server,
    quartet,
    services,
)
from benchmarks.materials import exported, files_of, prose
from benchmarks.workloads import fresh, warm_up
from engines.types.catalogue import DEFAULT_CHAT

TURNS = 10
WORDS = 30  # in each question, and in each answer


def conversation(url: str) -> Figures:
    """The answers that are sent back are prose too, since random weights write nothing that a client would keep."""
    words = prose().split()
    texts = (" ".join(words[start : start + WORDS]) for start in range(0, len(words), WORDS))
    messages = [SYSTEM]
    waits = []
    for _ in range(TURNS):
        messages.append({"role": "user", "content": fresh(url, next(texts))})
        waits.append(ask(url, messages, 4).first_token)
        messages.append({"role": "assistant", "content": next(texts)})
    return {"tenth turn, s": waits[-1], "second turn, s": waits[1], "tenth over second": waits[-1] / waits[1]}


def run(options: Options) -> None:
    script = PEERS / "random_hybrid.py"
    model = str(exported(DEFAULT_CHAT, "hybrid", lambda source, target: [PEER_PYTHON, script, source, target]))
    commands = {
        "Quartet": quartet(options.threads, chat=model),
        DEFAULTS: llama_server(files_of(model, "chat").weights[0], options.threads),
    }
    with services(commands) as servers:
        warm_up(servers)
        compare("Time to the first token", each_server(servers, conversation), options.rounds, DEFAULTS)
