"""Rotary position embeddings, and the ways of stretching them, as GGUF metadata and tensors."""

import math

import gguf
import numpy as np
from numpy.typing import ArrayLike

from engines.models.convert.architectures import Config
from engines.models.convert.tensors import Tensor


def add_rope(writer: gguf.GGUFWriter, config: Config) -> list[Tensor]:
    """Add the metadata, and return the tensors that go with it."""
    rope = config["rope"]
    dimensions = int(config["head_dim"] * config["partial_rotary_factor"])
    writer.add_rope_dimension_count(dimensions)
    writer.add_rope_freq_base(rope["rope_theta"])
    match rope["rope_type"]:
        case "linear" | "yarn":
            writer.add_rope_scaling_type(gguf.RopeScalingType(rope["rope_type"]))
            writer.add_rope_scaling_factor(rope["factor"])
            if original := rope.get("original_max_position_embeddings"):
                writer.add_rope_scaling_orig_ctx_len(original)
        case "llama3":
            return [_constant("rope_freqs.weight", _llama3_divisors(rope, dimensions))]
        case "longrope":
            writer.add_rope_scaling_attn_factors(_longrope_magnitude(config))
            # llama.cpp chooses a set by the size of its whole cache. Within `context_length` the short one is right.
            return [_constant(f"rope_factors_{length}.weight", rope["short_factor"]) for length in ("long", "short")]
    return []


def _llama3_divisors(rope: Config, dimensions: int) -> ArrayLike:
    """Slow dimensions are stretched by the whole factor, fast ones not at all, and those between by a ramp."""
    frequencies = rope["rope_theta"] ** (-np.arange(0, dimensions, 2) / dimensions)
    turns = rope["original_max_position_embeddings"] * frequencies / (2 * np.pi)
    kept = np.interp(turns, [rope["low_freq_factor"], rope["high_freq_factor"]], [0, 1])
    return np.asarray(1 / (kept + (1 - kept) / rope["factor"]))


def _longrope_magnitude(config: Config) -> float:
    """What queries and keys are multiplied by, to keep attention as sharp over the stretched context."""
    rope = config["rope"]
    original = config["original_max_position_embeddings"]
    stretch = max(1, rope.get("factor") or config["max_position_embeddings"] / original)
    return float(rope.get("attention_factor") or math.sqrt(1 + math.log(stretch, original)))


def _constant(name: str, values: ArrayLike) -> Tensor:
    array = np.asarray(values, np.float32)
    return Tensor(name, array.shape, lambda: array)
