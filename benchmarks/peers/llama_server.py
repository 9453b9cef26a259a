"""llama-server, as xllamacpp builds it, with its own defaults unless a flag says otherwise."""

import argparse
import threading

import xllamacpp

parser = argparse.ArgumentParser()
parser.add_argument("model")
parser.add_argument("--projector", default="")
parser.add_argument("--port", type=int)
parser.add_argument("--threads", type=int)
parser.add_argument("--speculate", action="store_true")
parser.add_argument("--draft", help="a draft model's file")
parser.add_argument("--no-flash", action="store_true")
flags = parser.parse_args()

params = xllamacpp.CommonParams()
params.model.path, params.mmproj.path = flags.model, flags.projector
params.hostnames, params.port = ["127.0.0.1"], flags.port
params.cpuparams.n_threads = params.cpuparams_batch.n_threads = flags.threads
params.n_ctx, params.n_parallel, params.kv_unified = 8192, 4, True  # what the llama-server program chooses
if flags.speculate:
    params.speculative.types = [xllamacpp.common_speculative_type.COMMON_SPECULATIVE_TYPE_NGRAM_SIMPLE]
    params.speculative.ngram_simple.size_n, params.speculative.ngram_simple.size_m = 4, 15
if flags.draft:
    params.speculative.types = [xllamacpp.common_speculative_type.COMMON_SPECULATIVE_TYPE_DRAFT_SIMPLE]
    draft = params.speculative.draft
    draft.mparams.path = flags.draft
    draft.cpuparams.n_threads = draft.cpuparams_batch.n_threads = flags.threads
if flags.no_flash:
    params.flash_attn_type = xllamacpp.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_DISABLED
server = xllamacpp.Server(params)
threading.Event().wait()
