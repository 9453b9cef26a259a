"""Opening an embedding model or a reranker, and assembling its Runner."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from engines.models.convert.checkpoint import read_json
from engines.models.convert.encoder import first_position
from engines.models.files import ModelFiles
from engines.protocol.runner import Runner
from engines.types.capabilities import Capability
from engines.types.errors import Unavailable
from engines.types.model import ModelInfo, WorkerSpec
from engines.worker.backends.embedding.encoders import LlamaEncoder, OnnxEncoder
from engines.worker.backends.embedding.recipe import read_recipe
from engines.worker.backends.embedding.reranker import (
    CrossEncoder,
    LlamaCrossEncoder,
    OnnxCrossEncoder,
    RerankRunner,
    uses_sigmoid,
)
from engines.worker.backends.embedding.runner import EmbeddingRunner, Encoder, Tokenize
from engines.worker.backends.failures import llama_failures, onnx_failures
from engines.worker.backends.llama.metadata import normaliser
from native.llama.model import LlamaModel
from native.onnx import CPU, OnnxSession

GGUF_POOLINGS = {"1": "mean", "2": "cls", "3": "lasttoken"}  # enum llama_pooling_type
USUAL_POSITIONS = 512
UNKNOWN_POOLING = "The model's files do not say how it pools, so the mean is taken."
READY_MADE_RERANKER = (
    "llama.cpp does not tell a query's tokens from a text's, so a ready-made GGUF file would give other scores. "
    "Name the reranker's checkpoint, or its ONNX file."
)


@dataclass(frozen=True)
class _Opened:
    library: str
    encoder: Encoder
    tokenize: Tokenize
    max_tokens: int
    pooling: str | None = None


def load(files: ModelFiles, spec: WorkerSpec) -> Runner:
    return _reranker(files, spec) if spec.role == "reranker" else _embedder(files, spec)


def _reranker(files: ModelFiles, spec: WorkerSpec) -> Runner:
    config = _config(files, "config.json")
    max_tokens = min(filter(None, (_positions(config), spec.options.context)))
    encoder: CrossEncoder
    if files.backend == "onnx":
        library = "ONNX Runtime"
        with onnx_failures():
            encoder = OnnxCrossEncoder(OnnxSession(files.weights[0], [CPU], threads=spec.threads))
    else:
        library = "llama.cpp"
        with llama_failures():
            model = LlamaModel(files.weights, mmap=False, repack=spec.setup.products != "plain")
            if model.metadata("tokenizer.ggml.model") != "no_vocab":
                raise Unavailable(READY_MADE_RERANKER)
            states = LlamaEncoder(model, max_tokens, spec.threads)
        encoder = LlamaCrossEncoder(states, files.weights[0], config["vocab_size"])
    card = (("Longest input", f"{max_tokens:,} tokens"),)
    info = ModelInfo(library, context=max_tokens, card=card)
    sigmoid = uses_sigmoid(config, _config(files, "config_sentence_transformers.json"))
    return RerankRunner(info, encoder, _own_tokenizer(files), sigmoid=sigmoid)


def _embedder(files: ModelFiles, spec: WorkerSpec) -> Runner:
    recipe = read_recipe(spec.name, files.side_files)
    most = min(filter(None, (recipe.max_tokens, spec.options.context)))
    opened = _on_llama(files, spec, most) if files.backend == "llama" else _on_onnx(files, spec, most)
    pooling = recipe.pooling or opened.pooling
    [states] = opened.encoder.encode([opened.tokenize("a")], spec.threads)  # for its width
    info = ModelInfo(
        opened.library,
        capabilities=frozenset({Capability.EMBEDDINGS}),
        context=opened.max_tokens,
        width=states.shape[1],
        card=(("Pooling", pooling or "mean"), ("Longest input", f"{opened.max_tokens:,} tokens")),
        notice="" if pooling else UNKNOWN_POOLING,
    )
    return EmbeddingRunner(info, opened.encoder, opened.tokenize, pooling or "mean", recipe.prefixes)


def _on_llama(files: ModelFiles, spec: WorkerSpec, most: int) -> _Opened:
    with llama_failures():
        model = LlamaModel(files.weights, mmap=False, repack=spec.setup.products != "plain")
        max_tokens = min(most, model.trained_context)
        encoder = LlamaEncoder(model, max_tokens, spec.threads)
    own_vocabulary = model.metadata("tokenizer.ggml.model") != "no_vocab"
    tokenize = _vocabulary_of(model) if own_vocabulary else _tokenizer(files)
    pooling = model.metadata(f"{model.architecture}.pooling_type")
    return _Opened("llama.cpp", encoder, tokenize, max_tokens, GGUF_POOLINGS.get(pooling))


def _on_onnx(files: ModelFiles, spec: WorkerSpec, most: int) -> _Opened:
    with onnx_failures():
        encoder = OnnxEncoder(OnnxSession(files.weights[0], [CPU], threads=spec.threads))
    positions = _positions(_config(files, "config.json"))
    return _Opened("ONNX Runtime", encoder, _tokenizer(files), min(most, positions))


def _config(files: ModelFiles, name: str) -> dict[str, Any]:
    return read_json(files.side_files[name]) if name in files.side_files else {}


def _positions(config: dict[str, Any]) -> int:
    return int(config.get("max_position_embeddings", USUAL_POSITIONS)) - first_position(config)


def _vocabulary_of(model: LlamaModel) -> Tokenize:
    normalise = normaliser(model)
    return lambda text: model.vocabulary.encode(normalise(text), marks=True)


def _tokenizer(files: ModelFiles) -> Tokenize:
    tokenizer = _own_tokenizer(files)
    return lambda text: list(tokenizer.encode(text, encode_special_tokens=True).ids)


def _own_tokenizer(files: ModelFiles) -> Any:
    if "tokenizer.json" not in files.side_files:
        raise Unavailable("The model's tokenizer.json is missing.")
    return open_tokenizer(files.side_files["tokenizer.json"])


def open_tokenizer(path: Path) -> Any:
    from tokenizers import Tokenizer

    try:
        definition = Tokenizer.from_file(path)
        definition.padding = definition.truncation = None
        return definition.compile()
    except ValueError:
        raise Unavailable("tokenizer.json is truncated or not a tokenizer.") from None
