"""The language models that convert: a row for each `model_type` of config.json."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

Config = dict[str, Any]


@dataclass(frozen=True)
class Architecture:
    """How one kind of checkpoint differs from what llama.cpp loads. Tensors go by their GGUF names unless noted."""

    name: str  # llama.cpp's

    # config.json
    aliases: Mapping[str, str] = field(default_factory=dict)  # its own key: Llama's key for the same thing
    defaults: Mapping[str, Any] = field(default_factory=dict)  # transformers', where they differ from Llama's
    requires: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)  # key: the values that llama.cpp can run
    built_in: Callable[[Config], Config] | None = None  # values that llama.cpp works out instead of reading them
    layer_types: tuple[str, ...] = ("full_attention", "sliding_attention")
    rope_types: tuple[str, ...] = ("default", "linear", "yarn")
    yarn_mscale: tuple[float | None, ...] = (None,)

    # GGUF key: config key
    floats: Mapping[str, str] = field(default_factory=dict)
    integers: Mapping[str, str] = field(default_factory=dict)
    metadata: Callable[[Config], Config] | None = None  # GGUF key: a value that is worked out

    # Tensors
    renames: Mapping[str, str] = field(default_factory=dict)  # parts of the checkpoint's names that gguf does not know
    fused: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # a checkpoint's tensor: its equal parts
    interleaved: tuple[str, ...] = ()  # transformers rotates dimension i with i + half, llama.cpp with its neighbour
    transposed: tuple[str, ...] = ()  # stored as [inputs, outputs]
    plus_one: tuple[str, ...] = ()  # stored as the difference from 1
    columns: tuple[str, ...] = ()  # vectors that llama.cpp wants as [n, 1]
    tiles_value_heads: bool = False  # those of its linear attention


LLAMA_DEFAULTS = {
    "hidden_size": 4096,
    "num_hidden_layers": 32,
    "num_attention_heads": 32,
    "max_position_embeddings": 2048,
    "rms_norm_eps": 1e-6,
    "rope_theta": 10_000.0,
    "tie_word_embeddings": False,
}

_SWIGLU = {"hidden_act": ("silu", "swish"), "partial_rotary_factor": (1,)}
_NO_BIAS = {"attention_bias": (False,), "mlp_bias": (False,)}
_QUERY_AND_KEY = ("attn_q.weight", "attn_q.bias", "attn_k.weight", "attn_k.bias")
_LLAMA_ROPE = ("default", "linear", "yarn", "llama3")

_GRANITE_SCALES = {
    "embedding_scale": "embedding_multiplier",
    "attention.scale": "attention_multiplier",
    "residual_scale": "residual_multiplier",
    "logit_scale": "logits_scaling",
}
_GRANITE_DEFAULTS = dict.fromkeys(_GRANITE_SCALES.values(), 1.0)

_GEMMA_DEFAULTS = {
    "hidden_size": 2304,
    "num_hidden_layers": 26,
    "num_attention_heads": 8,
    "num_key_value_heads": 4,
    "head_dim": 256,
    "query_pre_attn_scalar": 256,
    "sliding_window": 4096,
    "tie_word_embeddings": True,
}
_GEMMA_REQUIRES = {
    "hidden_activation": ("gelu_pytorch_tanh",),
    "attention_bias": (False,),
    "use_bidirectional_attention": (False, None),
}


def _gemma_query_scale(layers_of_27b: int) -> Callable[[Config], Config]:
    def built_in(config: Config) -> Config:
        if config["num_hidden_layers"] == layers_of_27b:
            return {"query_pre_attn_scalar": config["hidden_size"] // config["num_attention_heads"]}
        return {"query_pre_attn_scalar": config["head_dim"]}

    return built_in


def _every_fourth_layer_without_rope(config: Config) -> Config:
    has_rope = [int(layer % 4 != 3) for layer in range(config["num_hidden_layers"])]
    return {"no_rope_layer_interval": 4, "no_rope_layers": has_rope}


def _ministral_metadata(config: Config) -> Config:
    rope = config["rope"]
    return {
        "attention.temperature_scale": float(rope.get("llama_4_scaling_beta") or 0),
        "rope.scaling.yarn_log_multiplier": float((rope.get("mscale") and rope.get("mscale_all_dim")) or 0),
    }


def _qwen_hybrid_metadata(config: Config) -> Config:
    return {
        "ssm.inner_size": config["linear_num_value_heads"] * config["linear_value_head_dim"],
        "attention.recurrent_layers": [int(kind == "linear_attention") for kind in config["layer_types"]],
        # In a text the three axes of M-RoPE are equal, so any sections do that leave none to the fourth.
        "rope.dimension_sections": [11, 11, 10, 0],
    }


def _mamba_metadata(config: Config) -> Config:
    return {
        "ssm.inner_size": config["mamba_expand"] * config["hidden_size"],
        "rope.scaling.finetuned": config["position_embedding_type"] == "rope",  # Granite's switch for RoPE
    }


ARCHITECTURES = {
    "llama": Architecture("llama", requires=_SWIGLU, rope_types=_LLAMA_ROPE, interleaved=_QUERY_AND_KEY),
    "mistral": Architecture(
        "llama",
        defaults={
            "num_key_value_heads": 8,
            "max_position_embeddings": 131_072,
            "use_sliding_window": True,
            "sliding_window": 4096,
        },
        requires=_SWIGLU,
        rope_types=_LLAMA_ROPE,
        interleaved=_QUERY_AND_KEY,
    ),
    "ministral3": Architecture(
        "mistral3",
        defaults={
            "num_hidden_layers": 34,
            "num_key_value_heads": 8,
            "head_dim": 128,
            "max_position_embeddings": 262_144,
            "rms_norm_eps": 1e-5,
            "use_sliding_window": True,
        },
        requires=_SWIGLU,
        rope_types=("yarn",),
        yarn_mscale=(None, 1),
        metadata=_ministral_metadata,
        interleaved=_QUERY_AND_KEY,
    ),
    "qwen2": Architecture("qwen2", defaults={"max_position_embeddings": 32_768}, requires=_SWIGLU),
    "qwen3": Architecture(
        "qwen3", defaults={"max_position_embeddings": 32_768, "head_dim": 128}, requires=_SWIGLU | _NO_BIAS
    ),
    "qwen3_5_text": Architecture(
        "qwen35",
        defaults={
            "num_attention_heads": 16,
            "num_key_value_heads": 4,
            "head_dim": 256,
            "max_position_embeddings": 32_768,
            "partial_rotary_factor": 0.25,
            "full_attention_interval": 4,
            "linear_conv_kernel_dim": 4,
            "linear_key_head_dim": 128,
            "linear_value_head_dim": 128,
            "linear_num_key_heads": 16,
            "linear_num_value_heads": 32,
        },
        requires={"hidden_act": ("silu", "swish"), "attention_bias": (False,)},
        built_in=lambda config: {"linear_value_head_dim": config["linear_key_head_dim"]},
        layer_types=("full_attention", "linear_attention"),
        rope_types=("default",),
        integers={
            "ssm.conv_kernel": "linear_conv_kernel_dim",
            "ssm.state_size": "linear_key_head_dim",
            "ssm.group_count": "linear_num_key_heads",
            "ssm.time_step_rank": "linear_num_value_heads",
        },
        metadata=_qwen_hybrid_metadata,
        renames={"dt_bias": "dt_proj.bias"},
        plus_one=tuple(f"{norm}_norm.weight" for norm in ("attn", "post_attention", "attn_q", "attn_k", "output")),
        tiles_value_heads=True,
    ),
    "smollm3": Architecture(
        "smollm3",
        defaults={
            "hidden_size": 2048,
            "num_hidden_layers": 36,
            "num_attention_heads": 16,
            "num_key_value_heads": 4,
            "max_position_embeddings": 32_768,
            "rope_theta": 2e6,
            "tie_word_embeddings": True,
        },
        requires=_SWIGLU | _NO_BIAS,
        built_in=_every_fourth_layer_without_rope,
        interleaved=_QUERY_AND_KEY,
    ),
    "granite": Architecture(
        "granite", defaults=_GRANITE_DEFAULTS, requires=_SWIGLU, floats=_GRANITE_SCALES, interleaved=_QUERY_AND_KEY
    ),
    # With no experts and no Mamba layers, it is a dense Granite under another name.
    "granitemoehybrid": Architecture(
        "granite",
        defaults=_GRANITE_DEFAULTS | {"num_local_experts": 8, "position_embedding_type": None},
        requires=_SWIGLU | {"num_local_experts": (0,), "position_embedding_type": ("rope",)},
        layer_types=("attention", "full_attention"),
        floats=_GRANITE_SCALES,
        renames={"shared_mlp.output_linear": "mlp.down_proj"},
        fused={"shared_mlp.input_linear": ("mlp.gate_proj", "mlp.up_proj")},
        interleaved=_QUERY_AND_KEY,
    ),
    "gemma2": Architecture(
        "gemma2",
        defaults=_GEMMA_DEFAULTS
        | {
            "max_position_embeddings": 8192,
            "sliding_window_pattern": 2,
            "attn_logit_softcapping": 50.0,
            "final_logit_softcapping": 30.0,
        },
        requires=_GEMMA_REQUIRES | {"tie_word_embeddings": (True,)},
        built_in=_gemma_query_scale(layers_of_27b=46),
        rope_types=("default",),
        floats={
            "attn_logit_softcapping": "attn_logit_softcapping",
            "final_logit_softcapping": "final_logit_softcapping",
        },
        integers={"attention.sliding_window": "sliding_window"},
        plus_one=("norm.weight",),
    ),
    "gemma3_text": Architecture(
        "gemma3",
        defaults=_GEMMA_DEFAULTS
        | {
            "max_position_embeddings": 131_072,
            "sliding_window_pattern": 6,
            "rope_theta": 1e6,
            "rope_local_base_freq": 10_000.0,
        },
        requires=_GEMMA_REQUIRES,
        built_in=_gemma_query_scale(layers_of_27b=62),
        rope_types=("default", "linear"),
        floats={"final_logit_softcapping": "final_logit_softcapping", "rope.freq_base_swa": "rope_local_base_freq"},
        integers={"attention.sliding_window": "sliding_window"},
        plus_one=("norm.weight",),
    ),
    # Phi-4-mini too.
    "phi3": Architecture(
        "phi3",
        defaults={
            "hidden_size": 3072,
            "max_position_embeddings": 4096,
            "original_max_position_embeddings": 4096,
            "rms_norm_eps": 1e-5,
            "use_sliding_window": True,
        },
        requires={"hidden_act": ("silu", "swish")},
        rope_types=("default", "longrope"),
    ),
    "lfm2": Architecture(
        "lfm2",
        aliases={"norm_eps": "rms_norm_eps", "tie_embedding": "tie_word_embeddings"},
        defaults={
            "hidden_size": 2560,
            "num_key_value_heads": 8,
            "max_position_embeddings": 128_000,
            "rms_norm_eps": 1e-5,
            "rope_theta": 1e6,
            "tie_word_embeddings": True,
            "conv_L_cache": 3,
        },
        requires={"conv_bias": (False,)},
        layer_types=("full_attention", "conv"),
        rope_types=("default",),
        integers={"shortconv.l_cache": "conv_L_cache"},
    ),
    "gpt2": Architecture(
        "gpt2",
        aliases={
            "n_embd": "hidden_size",
            "n_layer": "num_hidden_layers",
            "n_head": "num_attention_heads",
            "n_positions": "max_position_embeddings",
        },
        defaults={
            "hidden_size": 768,
            "num_hidden_layers": 12,
            "num_attention_heads": 12,
            "max_position_embeddings": 1024,
            "layer_norm_epsilon": 1e-5,
            "tie_word_embeddings": True,
        },
        requires={
            "activation_function": ("gelu_new", "gelu_fast", "gelu_pytorch_tanh"),
            "scale_attn_weights": (True,),
            "scale_attn_by_inverse_layer_idx": (False,),
            "add_cross_attention": (False,),
        },
        floats={"attention.layer_norm_epsilon": "layer_norm_epsilon"},
        renames={"transformer.": ""},
        transposed=("attn_qkv.weight", "attn_output.weight", "ffn_up.weight", "ffn_down.weight"),
    ),
}

_GRANITE_4 = ARCHITECTURES["granitemoehybrid"]
GRANITE_WITH_MAMBA = replace(
    _GRANITE_4,
    name="granitehybrid",
    defaults={
        **_GRANITE_4.defaults,
        "mamba_n_heads": 128,
        "mamba_n_groups": 1,
        "mamba_d_state": 256,
        "mamba_d_conv": 4,
        "mamba_expand": 2,
    },
    requires={
        **_GRANITE_4.requires,
        "position_embedding_type": ("rope", "nope", None),
        "mamba_expand": (2,),
        "mamba_n_groups": (1,),
        "mamba_proj_bias": (False,),
        "time_step_limit": (None, [0, math.inf], [0, {"__float__": "Infinity"}]),
    },
    layer_types=(*_GRANITE_4.layer_types, "mamba"),
    integers={
        "ssm.conv_kernel": "mamba_d_conv",
        "ssm.state_size": "mamba_d_state",
        "ssm.group_count": "mamba_n_groups",
        "ssm.time_step_rank": "mamba_n_heads",
    },
    metadata=_mamba_metadata,
    renames={**_GRANITE_4.renames, "dt_bias": "dt_proj.bias"},
    columns=("ssm_a", "ssm_d"),
)

# Checkpoints that hold an image encoder too: the kind of their `text_config`, where it names none.
MULTIMODAL = {
    "idefics3": "llama",
    "smolvlm": "llama",
    "gemma3": "gemma3_text",
    "mistral3": "mistral",
    "qwen3_5": "qwen3_5_text",
}
