"""Tiny models with random weights, for architectures that have no small public model."""

import json
import re
import shutil
from pathlib import Path

import gguf
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file, save_file

from engines.models.convert.checkpoint import Checkpoint
from engines.models.convert.vocabulary import add_vocabulary
from tests.support import CHAT, tiny_layouts
from tests.support.tiny_layouts import HEADS, ROW, SQUARE, VOCABULARY, WIDTH

TOKENIZER_FILES = ("tokenizer.json", "tokenizer_config.json")


def copy_tokenizer(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for name in TOKENIZER_FILES:
        shutil.copy(hf_hub_download(CHAT, name), folder / name)


def random_tensors(shapes):
    random = np.random.default_rng(0)
    means = {name: 1 if "norm" in name else 0 for name in shapes}
    return {name: random.normal(means[name], 0.2, shape).astype(np.float32) for name, shape in shapes.items()}


def checkpoint(folder, kind="llama", **config):
    """A safetensors checkpoint with SmolLM2's tokenizer. `kind` is a key of tiny_layouts.KINDS."""
    copy_tokenizer(folder)
    settings, shapes = tiny_layouts.layout(kind)
    save_file(random_tensors(shapes), folder / "model.safetensors", {"format": "pt"})
    (folder / "config.json").write_text(json.dumps(settings | config))
    return folder


def adapter(folder, base, merged=None, targets=r"\.(layers|h)\.", **config):
    """A PEFT folder of rank 2 for the checkpoint `base`. In the folder `merged` goes the model that they add up to."""
    weights = load_file(base / "model.safetensors")
    random = np.random.default_rng(1)
    halves = {}
    for name, weight in weights.items():
        if weight.ndim == 2 and re.search(targets, name):
            is_transposed = config.get("fan_in_fan_out")
            outputs, inputs = weight.T.shape if is_transposed else weight.shape
            a, b = (random.normal(0, 0.1, shape).astype(np.float32) for shape in ((2, inputs), (outputs, 2)))
            module = "base_model.model." + name.removesuffix(".weight")
            halves |= {f"{module}.lora_A.weight": a, f"{module}.lora_B.weight": b}
            weights[name] = weight + 3 * ((b @ a).T if is_transposed else b @ a)
    modules = sorted({name.removeprefix("base_model.model.").rpartition(".lora_")[0] for name in halves})
    folder.mkdir(parents=True)
    save_file(halves, folder / "adapter_model.safetensors")
    usual = {
        "peft_type": "LORA",
        "r": 2,
        "lora_alpha": 6,
        "target_modules": modules,
        "base_model_name_or_path": str(base),
    }
    (folder / "adapter_config.json").write_text(json.dumps(usual | config))
    if merged:
        shutil.copytree(base, merged)
        save_file(weights, merged / "model.safetensors", {"format": "pt"})
    return folder


def text_gguf(path, architecture, tokenizer=None, tokens=VOCABULARY, formats=None, metadata=None, **writer_options):
    """`llama`, `qwen2vl` (M-RoPE) or `mamba` (a memory that cannot be cut back).

    `tokenizer` is a folder with another tokenizer than SmolLM2's, of at most `tokens` tokens. `metadata` adds keys.
    `formats` gives the quantisation of some tensors, by their names.
    """
    writer = gguf.GGUFWriter(path, architecture, **writer_options)
    writer.add_block_count(1)
    writer.add_context_length(4096)
    writer.add_embedding_length(WIDTH)
    writer.add_layer_norm_rms_eps(1e-6)
    if metadata:
        metadata(writer)
    if tokenizer:
        side_files = Checkpoint(tokenizer.name, {file.name: file for file in tokenizer.iterdir()}, [], print)
    else:
        files = {name: Path(hf_hub_download(CHAT, name)) for name in (*TOKENIZER_FILES, "config.json")}
        side_files = Checkpoint(CHAT, files, [], print)
    add_vocabulary(writer, side_files, tokens)
    if architecture == "mamba":
        inner = 2 * WIDTH
        writer.add_ssm_conv_kernel(4)
        writer.add_ssm_inner_size(inner)
        writer.add_ssm_state_size(16)
        writer.add_ssm_time_step_rank(4)
        layer = {"in.weight": (2 * inner, WIDTH), "conv1d.weight": (inner, 4), "conv1d.bias": (inner,)}
        layer |= {"x.weight": (36, inner), "dt.weight": (inner, 4), "dt.bias": (inner,), "a": (inner, 16)}
        layer = {f"ssm_{n}": shape for n, shape in (layer | {"d": (inner,), "out.weight": (WIDTH, inner)}).items()}
    else:
        layer = {f"attn_{name}.weight": SQUARE for name in ("q", "k", "v", "output")}
        layer |= {f"ffn_{name}.weight": SQUARE for name in ("gate", "up", "down")} | {"ffn_norm.weight": ROW}
    if architecture == "qwen2vl":
        writer.add_rope_dimension_sections([4, 6, 6, 0])
        layer |= {f"attn_{name}.bias": ROW for name in "qkv"}
    writer.add_head_count(0 if architecture == "mamba" else HEADS)
    writer.add_feed_forward_length(0 if architecture == "mamba" else WIDTH)
    shapes = {f"blk.0.{name}": shape for name, shape in (layer | {"attn_norm.weight": ROW}).items()}
    shapes |= {f"{name}.weight": (tokens, WIDTH) for name in ("token_embd", "output")}
    tensors = random_tensors(shapes | {"output_norm.weight": ROW})
    for name, kind in (formats or {}).items():
        kind = gguf.GGMLQuantizationType[kind]
        block, block_bytes = gguf.GGML_QUANT_SIZES[kind]
        height, width = tensors.pop(name).shape
        writer.add_tensor(name, np.full((height, width // block * block_bytes), 0x21, np.uint8), raw_dtype=kind)
    return _write(writer, {name: -abs(t) if name.endswith("ssm_a") else t for name, t in tensors.items()}, path)


def projector_gguf(path, kind):
    """`qwen2vl_merger` places its rows with M-RoPE; those of `gemma3` all see each other."""
    writer = gguf.GGUFWriter(path, "clip")
    writer.add_clip_has_vision_encoder(True)
    writer.add_clip_projector_type(kind)
    writer.add_vision_image_size(448)
    writer.add_vision_patch_size(14)
    writer.add_vision_embedding_length(WIDTH)
    writer.add_vision_feed_forward_length(2 * WIDTH)
    writer.add_vision_block_count(1)
    writer.add_vision_head_count(HEADS)
    writer.add_vision_projection_dim(WIDTH)
    writer.add_vision_attention_layernorm_eps(1e-6)
    writer.add_vision_image_mean([0.5] * 3)
    writer.add_vision_image_std([0.5] * 3)
    patch = (WIDTH, 3, 14, 14)
    shapes = {f"v.blk.0.attn_{name}.weight": SQUARE for name in ("q", "k", "v", "out")}
    shapes |= {f"v.blk.0.attn_{name}.bias": ROW for name in ("q", "k", "v", "out")}
    shapes |= {f"v.{norm}.{part}": ROW for norm in ("blk.0.ln1", "blk.0.ln2", "post_ln") for part in ("weight", "bias")}
    shapes |= {"v.blk.0.ffn_up.weight": (2 * WIDTH, WIDTH), "v.blk.0.ffn_down.weight": (WIDTH, 2 * WIDTH)}
    shapes |= {"v.patch_embd.weight": patch}
    if kind == "gemma3":
        shapes |= {"v.position_embd.weight": (1024, WIDTH), "mm.input_projection.weight": SQUARE}
        shapes |= {"mm.soft_emb_norm.weight": ROW}
    else:
        shapes |= {"v.patch_embd.weight.1": patch, "mm.0.weight": (WIDTH, 4 * WIDTH), "mm.0.bias": ROW}
        shapes |= {"mm.2.weight": SQUARE, "mm.2.bias": ROW}
    return _write(writer, random_tensors(shapes), path)


def _write(writer, tensors, path):
    for name, tensor in tensors.items():
        writer.add_tensor(name, tensor)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path
