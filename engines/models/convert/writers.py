"""The converter that writes each file of a recipe. Importing them takes time that a start from the cache is spared."""

from collections.abc import Callable
from pathlib import Path

from engines.models.convert import encoder, projector, text, whisper
from engines.models.convert.checkpoint import Checkpoint
from engines.models.convert.tokenizer import read_tokenizer

# Each takes the checkpoint, the quantisation and the path to write.
WRITERS: dict[str, Callable[[Checkpoint, str, Path], None]] = {
    "model.gguf": text.write,
    "model-wide-head.gguf": text.write_with_wide_head,
    "mmproj.gguf": projector.write,
    "ggml.bin": whisper.write,
    "encoder.gguf": encoder.write,
    "reranker.gguf": encoder.write_reranker,
}
# What can be found wrong from the side files alone, and so before the weights are downloaded.
EARLY_CHECKS: dict[str, Callable[[Checkpoint], object]] = {
    "model.gguf": read_tokenizer,
    "encoder.gguf": encoder.check_config,
    "reranker.gguf": encoder.check_config,
}
