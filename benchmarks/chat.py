"""The default chat model against llama-server on the same GGUF file, and against OpenVINO and transformers."""

from collections.abc import Callable, Mapping
from functools import partial

from benchmarks import bandwidth
from benchmarks.client import first_tokens
from benchmarks.harness import (
    OPENVINO_PYTHON,
    Figures,
    Options,
    Service,
    compare,
    compare_memory,
    each_server,
    llama_server,
    model_settings,
    peer,
    quartet,
    services,
)
from benchmarks.materials import files_of, for_openvino, prose
from benchmarks.workloads import (
    beside_a_busy_program,
    copy_edit,
    crowd,
    follow_up,
    library_decoding,
    library_reading,
    one_user,
    reading,
    warm_up,
)
from engines.types.catalogue import DEFAULT_CHAT

# The flags that were found to make llama-server quickest.
TUNED = ("--load-mode", "none", "--flash-attn", "off")
NGRAMS = ("--spec-type", "ngram-simple", "--spec-ngram-simple-size-n", 3, "--spec-ngram-simple-size-m", 15)
TEMPLATE_TOKENS = 35  # around the text that is read
DEFAULTS = "llama-server"


def race(title: str, contenders: Mapping[str, Callable[[], Figures]], rounds: int) -> None:
    """Against llama-server with its defaults, and against the best of all the peers."""
    rivals = [name for name in contenders if not name.startswith(("Quartet", bandwidth.LIMIT))]
    compare(title, contenders, rounds, DEFAULTS, rivals)


def prompt_of(tokens: int, servers: Mapping[str, Service]) -> str:
    return first_tokens(servers[DEFAULTS].url, prose(), tokens - TEMPLATE_TOKENS)


def run(options: Options) -> None:
    threads = options.threads
    rounds = options.rounds
    weights = files_of(DEFAULT_CHAT, "chat").weights[0]
    export = for_openvino(DEFAULT_CHAT, "text-generation-with-past")
    with (
        model_settings(DEFAULT_CHAT, kernels=False) as stock,
        peer("openvino_chat.py", export, threads, python=OPENVINO_PYTHON) as openvino,
        peer("transformers_chat.py", DEFAULT_CHAT, threads) as transformers,
    ):
        libraries = {"OpenVINO GenAI": openvino, "transformers": transformers}
        for library in libraries.values():
            library_decoding(library, 4)
        commands = {
            "Quartet": quartet(threads, chat=DEFAULT_CHAT),
            "Quartet, ggml's kernels": quartet(threads, *stock, chat=DEFAULT_CHAT),
            DEFAULTS: llama_server(weights, threads),
            "llama-server, tuned": llama_server(weights, threads, *TUNED),
            "llama-server, n-grams": llama_server(weights, threads, *TUNED, *NGRAMS),
        }
        with services(commands) as servers:
            warm_up(servers)
            readers = {name: servers[name] for name in ("Quartet", DEFAULTS, "llama-server, tuned")}
            editors = readers | {"llama-server, n-grams": servers["llama-server, n-grams"]}

            decoders = {name: partial(library_decoding, library) for name, library in libraries.items()}
            race("One user", each_server(servers, one_user) | decoders | bandwidth.limit(weights, threads), rounds)
            race("Four users", each_server(servers, crowd), rounds)
            race("One user, beside a busy program", each_server(readers, beside_a_busy_program), rounds)
            race("Copy-editing", each_server(editors, copy_edit), rounds)
            for tokens, repeats in ((600, rounds), (3000, 1)):
                text = prompt_of(tokens, servers)
                contenders = each_server(readers, partial(reading, text=text))
                contenders |= {name: partial(library_reading, library, text) for name, library in libraries.items()}
                race(f"Reading a prompt of {tokens:,} tokens", contenders, repeats)
            work = partial(follow_up, text=prompt_of(1000, servers))
            race("A follow-up to 1,000 tokens", each_server(readers, work), 1)
            compare_memory({**readers, **libraries}, DEFAULTS)
