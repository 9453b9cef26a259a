"""Files in other formats against llama-server: decoding, reading a prompt, memory, and what each costs in quality."""

from functools import partial
from pathlib import Path

from benchmarks import bandwidth
from benchmarks.chat import DEFAULTS, TUNED, prompt_of, race
from benchmarks.divergence import Reference
from benchmarks.harness import PEER_PYTHON, Figures, Options, Service, each_server, llama_server, quartet, services
from benchmarks.materials import exported, files_of
from benchmarks.workloads import one_user, reading, warm_up
from engines import Settings
from engines.models.store import build_once
from engines.types.catalogue import DEFAULT_CHAT
from native.llama.model import quantise

QUANTS = ("F16", "BF16", "Q6_K", "Q5_K_M", "Q4_K_M", "IQ4_XS", "Q4_0")
# Published MXFP4 files are mixtures of experts, with the rest of their weights in Q8_0.
MIXTURE = "ibm-granite/granite-3.1-1b-a400m-instruct"
CONVERTER = PEER_PYTHON.parents[1] / "converter" / "convert_hf_to_gguf.py"
TOKENS = 64
PROMPT_TOKENS = 600


def quantised(source: Path, label: str, quant: str) -> Path:
    target = Settings().cache_dir / "benchmarks" / f"{label}-{quant}.gguf"
    return build_once(target, lambda path: quantise(source, path, quant))


def decoding(server: Service, quality: Figures) -> Figures:
    return {**one_user(server.url, TOKENS), "MB": server.megabytes(), **quality}


def compare_file(weights: Path, reference: Reference, options: Options) -> None:
    quality = {"Quartet": reference.judge(str(weights)), DEFAULTS: reference.judge(str(weights), stock=True)}
    commands = {
        "Quartet": quartet(options.threads, chat=str(weights)),
        DEFAULTS: llama_server(weights, options.threads),
        "llama-server, tuned": llama_server(weights, options.threads, *TUNED),
    }
    with services(commands) as servers:
        warm_up(servers)
        decoders = {who: partial(decoding, server, quality.get(who, {})) for who, server in servers.items()}
        race(f"{weights.stem}: decoding", decoders | bandwidth.limit(weights, options.threads), options.rounds)
        readers = each_server(servers, partial(reading, text=prompt_of(PROMPT_TOKENS, servers)))
        race(f"{weights.stem}: reading {PROMPT_TOKENS} tokens", readers, 1)


def run(options: Options) -> None:
    converter = [PEER_PYTHON, CONVERTER, "--outtype", "f16", "--outfile"]
    mixture = exported(MIXTURE, "mixture.gguf", lambda source, target: [*converter, target, source])
    dense = files_of(f"{DEFAULT_CHAT}:F16", "chat").weights[0]
    for label, source, quants in (("dense", dense, QUANTS), ("mixture", mixture, ["MXFP4_MOE"])):
        reference = Reference(str(source), options.threads)
        for quant in quants:
            compare_file(quantised(source, label, quant), reference, options)
