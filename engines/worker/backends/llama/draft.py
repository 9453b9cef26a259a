"""Opening the draft model that goes with a GGUF model."""

from contextlib import ExitStack
from dataclasses import replace

from engines.models.files import ModelFiles
from engines.types.errors import Unavailable
from engines.worker.backends.failures import llama_failures
from engines.worker.backends.llama.decoder import LlamaDecoder
from engines.worker.generation.decoder import Capacity
from engines.worker.generation.draft_model import MAX_DRAFT, DraftModel
from native.llama.context import ContextOptions, LlamaContext
from native.llama.model import LlamaModel, LlamaVocabulary

BATCH = 64  # cells of a prompt that it reads in one step of the large model
# Models of one family differ in their padding and in a few control tokens.
MIN_SHARED_TOKENS = 0.98
SAMPLED_TOKENS = 2000


def open_draft(
    files: ModelFiles,
    large: LlamaModel,
    shared: ContextOptions,
    capacity: Capacity,
    gpu_layers: int,
    handles: ExitStack,
) -> DraftModel:
    """`shared` and `capacity` are those of the large model's context."""
    try:
        with llama_failures():
            model = LlamaModel(files.weights, gpu_layers=gpu_layers, mmap=False, repack=large.repacked)
            handles.callback(model.close)
            _check(model, large)
            cells = capacity.cells + MAX_DRAFT * capacity.parallel
            batch = max(BATCH, shared.slots)
            options = ContextOptions(cells, shared.slots, batch, shared.threads, flash=shared.flash or model.multi_rope)
            context = LlamaContext(model, options)
    except Unavailable as error:
        raise Unavailable(f"Its draft model cannot be used. {error}") from None
    handles.callback(context.close)
    own = replace(capacity, cells=cells, batch=context.batch, sliding_window=model.sliding_window)
    return DraftModel(LlamaDecoder(model.vocabulary, context, own, handles))


def _check(small: LlamaModel, large: LlamaModel) -> None:
    if small.recurrent or large.recurrent:
        raise Unavailable("A recurrent or hybrid model cannot take back a wrong token. Leave out the setting `draft`.")
    if _shared_tokens(small.vocabulary, large.vocabulary) < MIN_SHARED_TOKENS:
        sizes = f"{small.vocabulary.size:,} tokens, the model's {large.vocabulary.size:,}"
        raise Unavailable(f"It has another vocabulary ({sizes}). Choose a smaller model of the same family.")


def _shared_tokens(one: LlamaVocabulary, other: LlamaVocabulary) -> float:
    """The share of ids that have the same text in both."""
    fewer, more = sorted((one.size, other.size))
    ids = range(0, more, max(1, more // SAMPLED_TOKENS))
    return sum(token < fewer and one.piece(token) == other.piece(token) for token in ids) / len(ids)
