"""A checkpoint's language model to GGUF, by its row of ARCHITECTURES."""

import errno
import shutil
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import gguf
import numpy as np

from engines.models.convert.architectures import Architecture, Config
from engines.models.convert.checkpoint import Checkpoint
from engines.models.convert.layout import Layout
from engines.models.convert.rope import add_rope
from engines.models.convert.tensors import Tensor, write_gguf
from engines.models.convert.text_config import context_length, text_config, unsupported
from engines.models.convert.vocabulary import add_vocabulary
from engines.models.files import Base
from native.binding import NativeError
from native.llama.model import quantise

DIRECT_QUANTS = ("F32", "F16", "Q8_0")  # the others go through F16 and llama.cpp's quantiser

# Parts of tensors' names.
OTHER_MODELS = ("vision_model.", "vision_tower.", "visual.", "connector.", "multi_modal_projector.", "mtp.")
BUFFERS = (".rotary_emb.inv_freq", ".attn.bias", ".attn.masked_bias")  # constants that older checkpoints saved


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


def write_with_wide_head(checkpoint: Checkpoint, quant: str, path: Path) -> None:
    _write(checkpoint, quant, path, wide_head=True)


def _write(checkpoint: Checkpoint, quant: str, path: Path, *, wide_head: bool = False) -> None:
    architecture, config = text_config(checkpoint.config)
    tensors = list(_tensors(checkpoint, architecture, config))
    shapes = {tensor.name: tensor.shape for tensor in tensors}
    head = "output.weight" if "output.weight" in shapes else "token_embd.weight"
    tensors = [replace(tensor, is_wide=wide_head and tensor.name == head) for tensor in tensors]

    writer = gguf.GGUFWriter(None, architecture.name)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(context_length(config))
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(shapes["blk.0.ffn_down.weight"][1])
    _add_attention(writer, config)
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    rope_tensors = add_rope(writer, config)
    for key, source in architecture.floats.items():
        if config.get(source) is not None:
            writer.add_float32(f"{architecture.name}.{key}", config[source])
    for key, source in architecture.integers.items():
        writer.add_uint32(f"{architecture.name}.{key}", config[source])
    for key, value in (architecture.metadata(config) if architecture.metadata else {}).items():
        writer.add_key_value(f"{architecture.name}.{key}", value, _value_type(value))
    add_vocabulary(writer, checkpoint, size=shapes["token_embd.weight"][0])
    write_gguf(writer, rope_tensors + tensors, quant, path, checkpoint.report)


def _value_type(value: object) -> gguf.GGUFValueType:
    """llama.cpp wants a lone integer unsigned, and those in an array signed."""
    return gguf.GGUFValueType.UINT32 if type(value) is int else gguf.GGUFValueType.get_type(value)


def _add_attention(writer: gguf.GGUFWriter, config: Config) -> None:
    layer_types = config["layer_types"]
    kv_heads = config["num_key_value_heads"]
    if {"conv", "mamba"} & set(layer_types):  # llama.cpp tells these layers by their having none
        kv_heads = [0 if layer_type in ("conv", "mamba") else kv_heads for layer_type in layer_types]
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(kv_heads)
    writer.add_key_length(config["head_dim"])
    writer.add_value_length(config["head_dim"])
    if "sliding_attention" in layer_types:
        writer.add_sliding_window_pattern([layer_type == "sliding_attention" for layer_type in layer_types])


def _tensors(checkpoint: Checkpoint, architecture: Architecture, config: Config) -> Iterator[Tensor]:
    linear_attention = (
        config.get(f"linear_{key}", 0) for key in ("num_key_heads", "num_value_heads", "value_head_dim")
    )
    base = Base(architecture.name, config["num_hidden_layers"], config["head_dim"], *linear_attention)
    layout = Layout(architecture, base)
    for source, shape in checkpoint.shapes.items():
        if source.endswith(BUFFERS) or any(part in source for part in OTHER_MODELS):
            continue
        for tensor in layout.parts(Tensor(source, shape, partial(checkpoint.tensor, source))):
            if not tensor.name:
                raise unsupported(f"the tensor {source} has no place in {architecture.name}")
            if tensor.name != "output.weight" or not config["tie_word_embeddings"]:
                yield _as_stored(layout.with_columns_ordered(layout.with_rows_ordered(tensor)), architecture)


def _as_stored(tensor: Tensor, architecture: Architecture) -> Tensor:
    if tensor.name.endswith("ssm_a"):  # a rate of decay, which is trained as the logarithm of its negative
        tensor = tensor.mapped(lambda values: -np.exp(values))
    if tensor.name.endswith(architecture.columns):
        return tensor.mapped(lambda values: values[:, None], shape=(*tensor.shape, 1))
    if tensor.name.endswith(architecture.transposed):
        return tensor.mapped(np.transpose, shape=tensor.shape[::-1])
    if tensor.name.endswith(architecture.plus_one):
        return tensor.mapped(lambda values: values + 1)
    if len(tensor.shape) == 3:  # a depthwise convolution: [channels, 1, taps]
        return tensor.mapped(np.squeeze, shape=tensor.shape[::2])
    return tensor
