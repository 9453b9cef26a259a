"""SmolVLM's image encoder and connector to an mtmd projector."""

import re
from functools import partial
from pathlib import Path

import gguf

from engines.models.convert.checkpoint import Checkpoint
from engines.models.convert.tensors import Tensor, write_gguf
from engines.types.errors import Unavailable

# transformers leaves these out of a config.json that does not change them.
DEFAULTS = {"image_size": 224, "patch_size": 32, "num_attention_heads": 16, "layer_norm_eps": 1e-6}
# Applied in order to each tensor's name.
RENAMES = {
    r"model\.connector\.modality_projection\.proj": "mm.model.fc",
    r"model\.vision_model\.": "v.",
    r"embeddings\.patch_embedding": "patch_embd",
    r"embeddings\.position_embedding": "position_embd",
    r"post_layernorm": "post_ln",
    r"encoder\.layers": "blk",
    r"layer_norm(\d)": r"ln\1",
    r"self_attn\.(\w+)_proj": r"attn_\1",
    r"mlp\.fc1": "ffn_up",
    r"mlp\.fc2": "ffn_down",
}


def write(checkpoint: Checkpoint, quant: str, path: Path) -> None:
    config = DEFAULTS | checkpoint.config.get("vision_config", {})
    preprocessor = checkpoint.json("preprocessor_config.json")
    sources = [name for name in checkpoint.shapes if "vision_model." in name or "connector." in name]
    if not sources:
        raise Unavailable(f"{checkpoint.name} has no image encoder.")
    tensors = [Tensor(_renamed(name), checkpoint.shapes[name], partial(checkpoint.tensor, name)) for name in sources]
    shapes = {tensor.name: tensor.shape for tensor in tensors}
    feed_forward, width = shapes["v.blk.0.ffn_up.weight"]

    writer = gguf.GGUFWriter(None, "clip")
    writer.add_type(gguf.GGUFType.MMPROJ)
    writer.add_clip_has_vision_encoder(True)
    writer.add_clip_projector_type("idefics3")
    writer.add_vision_image_size(config["image_size"])
    # Quartet cuts its own tiles, so mtmd is to take each as it comes instead of enlarging it.
    writer.add_vision_preproc_image_size(config["image_size"])
    writer.add_vision_patch_size(config["patch_size"])
    writer.add_vision_embedding_length(width)
    writer.add_vision_feed_forward_length(feed_forward)
    writer.add_vision_block_count(sum(name.endswith("ffn_up.weight") for name in shapes))
    writer.add_vision_head_count(config["num_attention_heads"])
    writer.add_vision_attention_layernorm_eps(config["layer_norm_eps"])
    writer.add_vision_use_gelu(True)
    writer.add_vision_projection_dim(shapes["mm.model.fc.weight"][0])
    writer.add_vision_projector_scale_factor(checkpoint.config.get("scale_factor", 2))
    writer.add_vision_image_mean(preprocessor.get("image_mean", [0.5] * 3))
    writer.add_vision_image_std(preprocessor.get("image_std", [0.5] * 3))
    write_gguf(writer, tensors, quant if quant in ("F16", "F32") else "Q8_0", path, checkpoint.report)


def _renamed(name: str) -> str:
    for pattern, replacement in RENAMES.items():
        name = re.sub(pattern, replacement, name)
    return name
