"""BERT and XLM-RoBERTa checkpoints to GGUF. The file holds no vocabulary: tokenizer.json is used as it is."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import gguf
import numpy as np

from engines.models.convert.checkpoint import Checkpoint
from engines.models.convert.tensors import Tensor, write_gguf
from engines.types.errors import Unavailable
from engines.types.messages import Floats

# The rest, such as a pooler or a classifier, has no part in a text's states.
NAMES = {
    "embeddings.word_embeddings": "token_embd",
    "embeddings.token_type_embeddings": "token_types",
    "embeddings.position_embeddings": "position_embd",
    "embeddings.LayerNorm": "token_embd_norm",
    "attention.self.query": "attn_q",
    "attention.self.key": "attn_k",
    "attention.self.value": "attn_v",
    "attention.output.dense": "attn_output",
    "attention.output.LayerNorm": "attn_output_norm",
    "intermediate.dense": "ffn_up",
    "output.dense": "ffn_down",
    "output.LayerNorm": "layer_output_norm",
}
# A reranker's classifier, as BERT and RoBERTa name its two layers.
HEAD_NAMES = {
    "pooler.dense": "cls",
    "classifier": "cls.output",
    "classifier.dense": "cls",
    "classifier.out_proj": "cls.output",
}
PARAMETERS = {"weight": "weight", "bias": "bias", "gamma": "weight", "beta": "bias"}
_SOURCE = re.compile(r"(?:bert\.|roberta\.)?(?:encoder\.layer\.(?P<layer>\d+)\.)?(?P<module>.+)\.(?P<parameter>\w+)")


def check_config(checkpoint: Checkpoint) -> None:
    config = checkpoint.config
    if config.get("position_embedding_type", "absolute") != "absolute" or "gelu" not in config["hidden_act"]:
        raise Unavailable("Unsupported architecture: an encoder must have absolute positions and GELU. Use its ONNX.")
    if "tokenizer.json" not in checkpoint.side_files:
        raise Unavailable(f"{checkpoint.name} has no tokenizer.json.")


def first_position(config: Mapping[str, Any]) -> int:
    """RoBERTa counts positions from just past its padding token."""
    return config.get("pad_token_id", 1) + 1 if "roberta" in config.get("model_type", "") else 0


def write(checkpoint: Checkpoint, quant: str, path: Path) -> None:
    tensors = [_used_part(tensor, checkpoint.config) for tensor in _tensors(checkpoint, NAMES)]
    _write(checkpoint, tensors, quant, path)


def write_reranker(checkpoint: Checkpoint, quant: str, path: Path) -> None:
    """llama.cpp gives every token the first type, and a reranker's second text has the second.

    So the token table is written once for each type, with that type's difference from the first added to it.
    """
    tensors = {tensor.name: tensor for tensor in _tensors(checkpoint, NAMES | HEAD_NAMES)}
    scores = tensors.get("cls.output.weight")
    if not scores or scores.shape[0] != 1:
        raise Unavailable(f"{checkpoint.name} is not a reranker: it gives no single score for a pair of texts.")
    types = tensors["token_types.weight"].read()
    table = tensors["token_embd.weight"]

    def for_each_type(rows: Floats) -> Floats:
        return np.concatenate([rows + difference for difference in types - types[0]])

    tensors[table.name] = table.mapped(for_each_type, shape=(len(types) * table.shape[0], table.shape[1]))
    _write(checkpoint, [_used_part(tensor, checkpoint.config) for tensor in tensors.values()], quant, path)


def _write(checkpoint: Checkpoint, tensors: Sequence[Tensor], quant: str, path: Path) -> None:
    config = checkpoint.config
    writer = gguf.GGUFWriter(None, "bert")
    writer.add_name(checkpoint.name)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"] - first_position(config))
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_layer_norm_eps(config.get("layer_norm_eps", 1e-12))
    writer.add_causal_attention(False)
    writer.add_token_type_count(1)
    writer.add_tokenizer_model("no_vocab")
    writer.add_vocab_size({tensor.name: tensor for tensor in tensors}["token_embd.weight"].shape[0])
    write_gguf(writer, tensors, quant, path, checkpoint.report)


def _tensors(checkpoint: Checkpoint, names: Mapping[str, str]) -> Iterator[Tensor]:
    for source, shape in checkpoint.shapes.items():
        parts = _SOURCE.fullmatch(source)
        if not parts or parts["module"] not in names:
            continue
        block = f"blk.{parts['layer']}." if parts["layer"] else ""
        name = f"{block}{names[parts['module']]}.{PARAMETERS[parts['parameter']]}"
        yield Tensor(name, shape, partial(checkpoint.tensor, source))


def _used_part(tensor: Tensor, config: Mapping[str, Any]) -> Tensor:
    if tensor.name == "token_types.weight":  # a lone text's tokens are all of the first type
        return tensor.mapped(lambda rows: rows[0], shape=tensor.shape[1:])
    if tensor.name == "position_embd.weight":
        first = first_position(config)
        return tensor.mapped(lambda rows: rows[first:], shape=(tensor.shape[0] - first, tensor.shape[1]))
    return tensor
