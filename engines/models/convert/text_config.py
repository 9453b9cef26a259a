"""A language model's config.json in one spelling, and whether llama.cpp can run what it describes."""

import json
from collections.abc import Iterator
from typing import Any

from engines.models.convert.architectures import (
    ARCHITECTURES,
    GRANITE_WITH_MAMBA,
    LLAMA_DEFAULTS,
    MULTIMODAL,
    Architecture,
    Config,
)
from engines.types.errors import Unavailable

# llama.cpp computes YaRN with these values only.
_PLAIN_YARN = {"attention_factor": None, "beta_fast": 32, "beta_slow": 1, "truncate": True}
_OTHER_HEADS = ("ForSequenceClassification", "ForTokenClassification", "ForQuestionAnswering")


def unsupported(cause: str) -> Unavailable:
    return Unavailable(
        f"Unsupported architecture: {cause}. Name a ready-made GGUF or ggml file of this model, "
        "or a server that runs it, as openai:URL#model."
    )


def text_config(whole: Config) -> tuple[Architecture, Config]:
    """The language model's row and settings, under Llama's keys and with transformers' defaults filled in.

    The RoPE parameters, which transformers has kept in several places, are gathered under "rope".
    """
    given = whole
    model_type = whole["model_type"]
    if model_type in MULTIMODAL:
        given = whole.get("text_config") or {}
        if "tie_word_embeddings" in whole:
            given = given | {"tie_word_embeddings": whole["tie_word_embeddings"]}
        model_type = given.get("model_type", MULTIMODAL[model_type])
    if model_type not in ARCHITECTURES:
        raise unsupported(f"its language model is {json.dumps(model_type)}")
    architecture = ARCHITECTURES[model_type]
    if model_type == "granitemoehybrid":
        given = given | {"layer_types": _granite_layer_types(LLAMA_DEFAULTS | given)}
        if "mamba" in given["layer_types"]:
            architecture = GRANITE_WITH_MAMBA

    config: Config = {**LLAMA_DEFAULTS, **architecture.defaults, **given}
    config |= {usual: given[own] for own, usual in architecture.aliases.items() if own in given}
    config["head_dim"] = config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"]
    config["num_key_value_heads"] = config.get("num_key_value_heads") or config["num_attention_heads"]
    config["layer_types"] = config.get("layer_types") or _layer_types(config)
    config |= _rope_settings(model_type, config)
    if cause := next(_obstacles(architecture, config), None):
        raise unsupported(f"{model_type} with {cause}")
    return architecture, config


def context_length(config: Config) -> int:
    """The longest context over which llama.cpp computes what transformers does."""
    limits = [config["max_position_embeddings"]]
    # Outside Gemma, llama.cpp attends to every earlier token, which is the same only until the window is full.
    if config.get("use_sliding_window") and config.get("sliding_window"):
        limits.append(config["sliding_window"])
    # transformers changes LongRoPE's factors when a text outgrows this length. llama.cpp cannot change them.
    if config["rope"]["rope_type"] == "longrope":
        limits.append(config["original_max_position_embeddings"])
    return int(min(limits))


def _granite_layer_types(config: Config) -> list[str]:
    given = config.get("layer_types") or config.get("layers_block_type") or ["mamba"] * config["num_hidden_layers"]
    return ["mamba" if kind == "linear_attention" else kind for kind in given]  # transformers has renamed them


def _layer_types(config: Config) -> list[str]:
    """What older files say in other ways."""
    layers = range(config["num_hidden_layers"])
    if period := config.get("full_attention_interval"):
        return ["linear_attention" if (layer + 1) % period else "full_attention" for layer in layers]
    if period := config.get("sliding_window_pattern"):
        return ["sliding_attention" if (layer + 1) % period else "full_attention" for layer in layers]
    attending = config.get("full_attn_idxs") or layers
    return ["full_attention" if layer in attending else "conv" for layer in layers]


def _rope_settings(model_type: str, config: Config) -> Config:
    settings: Config = {}
    rope = config.get("rope_parameters") or config.get("rope_scaling") or {}
    if "full_attention" in rope:  # a set for each type of layer
        local = rope.get("sliding_attention") or {}
        settings["rope_local_base_freq"] = local.get("rope_theta", config.get("rope_local_base_freq"))
        rope = rope["full_attention"] or {}
    rope_type = rope.get("rope_type") or rope.get("type") or "default"
    if model_type == "phi3" and rope_type in ("su", "yarn"):  # its first names for LongRoPE
        rope_type = "longrope"
    settings["partial_rotary_factor"] = rope.get("partial_rotary_factor", config.get("partial_rotary_factor", 1))
    settings["rope"] = {"rope_theta": config["rope_theta"], **rope, "rope_type": rope_type}
    return settings


def _obstacles(architecture: Architecture, config: Config) -> Iterator[str]:
    for name in config.get("architectures") or ():
        if name.endswith(_OTHER_HEADS):
            yield f"the head of {name}, which writes no text"
    for layer_type in config["layer_types"]:
        if layer_type not in architecture.layer_types:
            yield f"{layer_type} layers"
    allowed = dict(architecture.requires)
    if architecture.built_in:
        allowed |= {key: (value, None) for key, value in architecture.built_in(config).items()}
    for key, values in allowed.items():
        if key in config and config[key] not in values:
            yield _setting(key, config[key])
    for key in architecture.floats.values():
        if architecture.defaults.get(key) and config[key] is None:  # llama.cpp would use its default instead
            yield _setting(key, None)
    rope = config["rope"]
    if rope["rope_type"] not in architecture.rope_types:
        yield f"RoPE scaling of the kind {json.dumps(rope['rope_type'])}"
    if rope["rope_type"] == "yarn":
        if rope.get("mscale") not in architecture.yarn_mscale:
            yield f"YaRN's {_setting('mscale', rope['mscale'])}"
        for key, plain in _PLAIN_YARN.items():
            if rope.get(key) not in (plain, None):
                yield f"YaRN's {_setting(key, rope[key])}"


def _setting(key: str, value: Any) -> str:
    return f"{key} = {json.dumps(value)}"
