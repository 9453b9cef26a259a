"""The usual low-bit files against llama-server: decoding, reading a prompt, memory, and what each costs in quality."""

from functools import partial

from benchmarks import bandwidth
from benchmarks.chat import DEFAULTS, TUNED, prompt_of, race
from benchmarks.divergence import Reference
from benchmarks.harness import Figures, Options, Service, each_server, llama_server, quartet, services
from benchmarks.materials import files_of
from benchmarks.workloads import one_user, reading, warm_up
from engines.types.catalogue import DEFAULT_CHAT, LAB_MODEL

MODELS = (DEFAULT_CHAT, LAB_MODEL)
QUANTS = ("Q4_K_M", "Q4_0", "IQ4_NL", "Q5_K_M", "Q6_K")
TOKENS = 96
PROMPT_TOKENS = 600


def decoding(server: Service, quality: Figures) -> Figures:
    return {**one_user(server.url, TOKENS), "MB": server.megabytes(), **quality}


def compare_file(name: str, reference: Reference, options: Options) -> None:
    weights = files_of(name, "chat").weights[0]
    quality = {"Quartet": reference.judge(name), DEFAULTS: reference.judge(name, stock=True)}
    commands = {
        "Quartet": quartet(options.threads, chat=name),
        DEFAULTS: llama_server(weights, options.threads),
        "llama-server, tuned": llama_server(weights, options.threads, *TUNED),
    }
    with services(commands) as servers:
        warm_up(servers)
        decoders = {who: partial(decoding, server, quality.get(who, {})) for who, server in servers.items()}
        race(f"{name}: decoding", decoders | bandwidth.limit(weights, options.threads), options.rounds)
        readers = each_server(servers, partial(reading, text=prompt_of(PROMPT_TOKENS, servers)))
        race(f"{name}: reading {PROMPT_TOKENS} tokens", readers, options.rounds)


def run(options: Options) -> None:
    for model in MODELS:
        reference = Reference(model, options.threads)
        for quant in QUANTS:
            compare_file(f"{model}:{quant}", reference, options)
