"""Llama, Qwen2 and Qwen3 checkpoints, and SmolVLM's language model, to GGUF."""

import errno
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import gguf
import numpy as np

from engines.models.convert.checkpoint import Checkpoint
from engines.models.convert.tensors import Tensor, write_gguf
from engines.models.convert.vocabulary import add_vocabulary
from engines.types.errors import Unavailable
from engines.types.messages import Floats
from native.errors import NativeError
from native.llama.model import quantise

ARCHITECTURES = {"llama": gguf.MODEL_ARCH.LLAMA, "qwen2": gguf.MODEL_ARCH.QWEN2, "qwen3": gguf.MODEL_ARCH.QWEN3}
ARCHITECTURES["granite"] = gguf.MODEL_ARCH.GRANITE
DIRECT_QUANTS = ("F32", "F16", "Q8_0")  # the others go through F16 and llama.cpp's quantiser
SKIPPED = ("vision_model.", "connector.", "rotary_emb.inv_freq")


def write(checkpoint: Checkpoint, quant: str, path: Path) -> None:
    if quant in DIRECT_QUANTS:
        _write(checkpoint, quant, path)
        return
    full = path.with_name(path.name + ".f16")
    try:
        _write(checkpoint, "F16", full)
        quantise(full, path, quant)
    except NativeError as error:
        if shutil.disk_usage(path.parent).free < full.stat().st_size:
            raise OSError(errno.ENOSPC, str(error)) from error
        raise
    finally:
        full.unlink(missing_ok=True)


def _write(checkpoint: Checkpoint, quant: str, path: Path) -> None:
    config = checkpoint.config.get("text_config", checkpoint.config)
    architecture = config.get("model_type", "llama")
    if architecture == "granitemoehybrid" and not config["num_local_experts"] and "mamba" not in config["layer_types"]:
        architecture = "granite"
        config = config | {"intermediate_size": config["shared_intermediate_size"]}
    if architecture not in ARCHITECTURES:
        raise Unavailable(f"Unsupported architecture {architecture!r} for the language model.")
    heads = config["num_attention_heads"]
    head_width = config.get("head_dim") or config["hidden_size"] // heads
    rope = {"rope_theta": config.get("rope_theta", 10000.0)}
    rope |= config.get("rope_parameters") or config.get("rope_scaling") or {}

    writer = gguf.GGUFWriter(None, architecture)
    writer.add_name(checkpoint.name)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(config.get("num_key_value_heads") or heads)
    writer.add_key_length(head_width)
    writer.add_value_length(head_width)
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_dimension_count(head_width)
    writer.add_rope_freq_base(rope["rope_theta"])
    if architecture == "granite":
        writer.add_embedding_scale(config["embedding_multiplier"])
        writer.add_attention_scale(config["attention_multiplier"])
        writer.add_residual_scale(config["residual_multiplier"])
        writer.add_logit_scale(config["logits_scaling"])
    add_vocabulary(writer, checkpoint, config["vocab_size"])
    tensors = [*_scale_rope(writer, rope, head_width), *_tensors(checkpoint, config, architecture, head_width)]
    write_gguf(writer, tensors, quant, path, checkpoint.report)


def _tensors(checkpoint: Checkpoint, config: dict[str, Any], architecture: str, head_width: int) -> Iterator[Tensor]:
    names = gguf.get_tensor_name_map(ARCHITECTURES[architecture], config["num_hidden_layers"])
    for source, shape in checkpoint.shapes.items():
        tied = source == "lm_head.weight" and checkpoint.config.get("tie_word_embeddings")
        if tied or any(part in source for part in SKIPPED):
            continue
        if source.endswith("shared_mlp.input_linear.weight"):
            for half, part in enumerate(("gate", "up")):
                target = f"blk.{source.split('.')[2]}.ffn_{part}.weight"
                yield Tensor(target, (shape[0] // 2, shape[1]), partial(_half, checkpoint, source, half))
            continue
        usual = source.replace("text_model.", "").replace("shared_mlp.output_linear", "mlp.down_proj")
        name = names.get_name(usual, try_suffixes=(".weight", ".bias"))
        if name is None:
            raise Unavailable(f"Unsupported architecture: the tensor {source} has no place in {architecture}.")
        read = partial(checkpoint.tensor, source)
        if architecture in ("llama", "granite") and (".attn_q." in name or ".attn_k." in name):
            read = partial(_interleaved, checkpoint, source, head_width)
        yield Tensor(name, shape, read)


def _half(checkpoint: Checkpoint, name: str, half: int) -> Floats:
    return np.split(checkpoint.tensor(name), 2)[half]


def _interleaved(checkpoint: Checkpoint, name: str, head_width: int) -> Floats:
    """transformers rotates dimension i with i + half; llama.cpp's Llama rotates neighbours."""
    tensor = checkpoint.tensor(name)
    order = np.arange(len(tensor)).reshape(-1, 2, head_width // 2).transpose(0, 2, 1).ravel()
    return tensor[order]


def _scale_rope(writer: gguf.GGUFWriter, rope: dict[str, Any], head_width: int) -> Iterator[Tensor]:
    kind = rope.get("rope_type") or rope.get("type") or "default"
    if kind in ("linear", "yarn"):
        writer.add_rope_scaling_type(gguf.RopeScalingType(kind))
        writer.add_rope_scaling_factor(rope["factor"])
        if original := rope.get("original_max_position_embeddings"):
            writer.add_rope_scaling_orig_ctx_len(original)
    elif kind == "llama3":
        # Slow dimensions are stretched by the whole factor, fast ones not at all, and those between by a ramp.
        frequencies = rope["rope_theta"] ** (-np.arange(0, head_width, 2) / head_width)
        turns = rope["original_max_position_embeddings"] * frequencies / (2 * np.pi)
        kept = np.interp(turns, [rope["low_freq_factor"], rope["high_freq_factor"]], [0, 1])
        divisors = (1 / (kept + (1 - kept) / rope["factor"])).astype(np.float32)
        yield Tensor("rope_freqs.weight", divisors.shape, lambda: divisors)
    elif kind != "default":
        raise Unavailable(f"Unsupported architecture: RoPE scaling of the kind {kind!r}.")
