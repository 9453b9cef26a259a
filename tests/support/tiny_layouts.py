"""The config.json and the tensor shapes of a tiny checkpoint of each kind, as transformers saves them.

Settings are far from their defaults, so that a converter which ignored one would give other logits.
"""

WIDTH = 64
HEADS = 2
HEAD = WIDTH // HEADS
FEED_FORWARD = 96
LAYERS = 4
VOCABULARY = 49152
WINDOW = 6  # shorter than the prompts of the tests
ROW = (WIDTH,)
SQUARE = (WIDTH, WIDTH)

SIZES = {
    "vocab_size": VOCABULARY,
    "hidden_size": WIDTH,
    "intermediate_size": FEED_FORWARD,
    "num_hidden_layers": LAYERS,
    "num_attention_heads": HEADS,
    "num_key_value_heads": 1,
    "head_dim": HEAD,
    "max_position_embeddings": 4096,
    "rms_norm_eps": 1e-6,
    "tie_word_embeddings": False,
    "pad_token_id": 2,
}

UP = (FEED_FORWARD, WIDTH)
DOWN = (WIDTH, FEED_FORWARD)
FUSED_UP = (2 * FEED_FORWARD, WIDTH)
QKV = {
    "self_attn.q_proj.weight": SQUARE,
    "self_attn.k_proj.weight": (HEAD, WIDTH),
    "self_attn.v_proj.weight": (HEAD, WIDTH),
}
QKV_BIAS = {name.replace("weight", "bias"): shape[:1] for name, shape in QKV.items()}
QK_NORMS = {"self_attn.q_norm.weight": (HEAD,), "self_attn.k_norm.weight": (HEAD,)}
OUT = {"self_attn.o_proj.weight": SQUARE}
MLP = {"mlp.gate_proj.weight": UP, "mlp.up_proj.weight": UP, "mlp.down_proj.weight": DOWN}
NORMS = {"input_layernorm.weight": ROW, "post_attention_layernorm.weight": ROW}

LLAMA = QKV | OUT | MLP | NORMS
GEMMA = LLAMA | {"pre_feedforward_layernorm.weight": ROW, "post_feedforward_layernorm.weight": ROW}
GRANITE_4 = QKV | OUT | NORMS | {"shared_mlp.input_linear.weight": FUSED_UP, "shared_mlp.output_linear.weight": DOWN}
PHI = OUT | NORMS | {"self_attn.qkv_proj.weight": (WIDTH + 2 * HEAD, WIDTH)}
PHI |= {"mlp.gate_up_proj.weight": FUSED_UP, "mlp.down_proj.weight": DOWN}
LFM2 = {"operator_norm.weight": ROW, "ffn_norm.weight": ROW}
LFM2 |= {"feed_forward.w1.weight": UP, "feed_forward.w3.weight": UP, "feed_forward.w2.weight": DOWN}
LFM2_ATTENTION = LFM2 | QKV | {"self_attn.out_proj.weight": SQUARE}
LFM2_ATTENTION |= {"self_attn.q_layernorm.weight": (HEAD,), "self_attn.k_layernorm.weight": (HEAD,)}
LFM2_CONV = LFM2 | {"conv.conv.weight": (WIDTH, 1, 3)}
LFM2_CONV |= {"conv.in_proj.weight": (3 * WIDTH, WIDTH), "conv.out_proj.weight": SQUARE}
GPT2 = {"attn.c_attn.weight": (WIDTH, 3 * WIDTH), "attn.c_proj.weight": SQUARE, "ln_1.weight": ROW, "ln_2.weight": ROW}
GPT2 |= {"mlp.c_fc.weight": UP[::-1], "mlp.c_proj.weight": DOWN[::-1]}
GPT2 |= {name.replace("weight", "bias"): shape[-1:] for name, shape in GPT2.items()}

# Qwen3.5: two key heads, each with two value heads, of 16 floats. Its queries come with a gate.
DELTA = {
    "in_proj_qkv.weight": (128, WIDTH),
    "in_proj_z.weight": SQUARE,
    "out_proj.weight": SQUARE,
    "norm.weight": (16,),
}
DELTA |= {"in_proj_a.weight": (4, WIDTH), "in_proj_b.weight": (4, WIDTH), "A_log": (4,), "dt_bias": (4,)}
DELTA |= {"conv1d.weight": (128, 1, 3)}
QWEN_LINEAR = MLP | NORMS | {f"linear_attn.{name}": shape for name, shape in DELTA.items()}
QWEN_GATED = LLAMA | QK_NORMS | {"self_attn.q_proj.weight": (2 * WIDTH, WIDTH)}
# Mamba 2: four heads of 32 floats, and a state of 16.
MAMBA = {"in_proj.weight": (292, WIDTH), "out_proj.weight": (WIDTH, 128), "norm.weight": (128,)}
MAMBA |= {"conv1d.weight": (160, 1, 3), "conv1d.bias": (160,), "A_log": (4,), "D": (4,), "dt_bias": (4,)}
GRANITE_MAMBA = {name: shape for name, shape in GRANITE_4.items() if "self_attn" not in name}
GRANITE_MAMBA |= {f"mamba.{name}": shape for name, shape in MAMBA.items()}

TIED = {"tie_word_embeddings": True}
GRANITE_SCALES = {"embedding_multiplier": 12, "attention_multiplier": 0.1, "residual_multiplier": 0.6}
GRANITE_SCALES |= {"logits_scaling": 0.5}
GEMMA_SETTINGS = TIED | {"sliding_window": WINDOW, "query_pre_attn_scalar": HEAD}
LLAMA3_ROPE = {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
LONG_ROPE = {"type": "longrope", "short_factor": [1 + n / 4 for n in range(12)], "long_factor": [30.0] * 12}

MINISTRAL_ROPE = {"rope_type": "yarn", "rope_theta": 100.0, "factor": 512.0, "original_max_position_embeddings": 8}
MINISTRAL_ROPE |= {"mscale": 1.0, "mscale_all_dim": 1.0, "llama_4_scaling_beta": 0.5}
QWEN_HYBRID = {
    "model_type": "qwen3_5_text",
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
    "linear_key_head_dim": 16,
    "linear_value_head_dim": 16,
    "linear_conv_kernel_dim": 3,
    "rope_parameters": {
        "rope_type": "default",
        "rope_theta": 100.0,
        "partial_rotary_factor": 0.5,
        "mrope_section": [3, 3, 2],
    },
}

# kind: what its config.json adds to SIZES, and the tensors of a layer. The model_type is the kind unless it is given.
KINDS = {
    "llama": ({}, LLAMA),
    "llama-3": (
        {"model_type": "llama", "rope_scaling": LLAMA3_ROPE | {"original_max_position_embeddings": 32}},
        LLAMA,
    ),
    "qwen2": (
        {"rope_scaling": {"type": "yarn", "factor": 4.0, "original_max_position_embeddings": 1024}},
        LLAMA | QKV_BIAS,
    ),
    "qwen3": ({"rope_parameters": {"rope_type": "default", "rope_theta": 100.0}}, LLAMA | QK_NORMS),
    "mistral": ({"sliding_window": 512, "rope_theta": 100.0}, LLAMA),
    "smollm3": (TIED, LLAMA),
    "granite": (GRANITE_SCALES, LLAMA),
    "granitemoehybrid": (
        GRANITE_SCALES
        | {
            "num_local_experts": 0,
            "layer_types": ["attention"] * LAYERS,
            "position_embedding_type": "rope",
            "shared_intermediate_size": FEED_FORWARD,
        },
        GRANITE_4,
    ),
    "granite-mamba": (
        GRANITE_SCALES
        | {
            "model_type": "granitemoehybrid",
            "num_local_experts": 0,
            "layer_types": ["mamba", "mamba", "attention", "mamba"],
            "position_embedding_type": "nope",
            "shared_intermediate_size": FEED_FORWARD,
            "mamba_n_heads": 4,
            "mamba_d_state": 16,
            "mamba_d_conv": 3,
        },
        GRANITE_MAMBA,
    ),
    "ministral3": ({"rope_parameters": MINISTRAL_ROPE}, LLAMA),
    "qwen3_5_text": (QWEN_HYBRID | {"full_attention_interval": 3}, QWEN_LINEAR),
    "gemma2": (GEMMA_SETTINGS | {"attn_logit_softcapping": 5.0, "final_logit_softcapping": 20.0}, GEMMA),
    "gemma3_text": (
        GEMMA_SETTINGS
        | {
            "sliding_window_pattern": 2,
            "rope_local_base_freq": 50.0,
            "rope_scaling": {"rope_type": "linear", "factor": 8.0},
        },
        GEMMA | QK_NORMS,
    ),
    # The language model of a checkpoint that also sees, in the spelling of transformers 5.
    "gemma3": (
        GEMMA_SETTINGS
        | {
            "model_type": "gemma3_text",
            "layer_types": ["full_attention", "sliding_attention", "sliding_attention", "full_attention"],
            "rope_parameters": {
                "full_attention": {"rope_type": "linear", "factor": 8.0, "rope_theta": 1000.0},
                "sliding_attention": {"rope_type": "default", "rope_theta": 50.0},
            },
        },
        GEMMA | QK_NORMS,
    ),
    "phi3": ({"sliding_window": 2047}, PHI),
    "phi-4-mini": (
        TIED
        | {
            "model_type": "phi3",
            "partial_rotary_factor": 0.75,
            "rope_scaling": LONG_ROPE,
            "original_max_position_embeddings": 256,
        },
        PHI,
    ),
    "lfm2": (TIED | {"full_attn_idxs": [2], "norm_eps": 0.01, "block_auto_adjust_ff_dim": False}, LFM2_CONV),
    "gpt2": ({"n_embd": WIDTH, "n_head": HEADS, "n_layer": LAYERS, "n_inner": FEED_FORWARD, "n_positions": 512}, GPT2),
}
ATTENTION_OF_HYBRIDS = {"lfm2": LFM2_ATTENTION, "granite-mamba": GRANITE_4, "qwen3_5_text": QWEN_GATED}  # layer 2


def layout(kind):
    """The contents of config.json, and the shape of each tensor."""
    own, layer = KINDS[kind]
    layers = [layer] * LAYERS
    table = (VOCABULARY, WIDTH)
    if kind == "gpt2":
        config = {"model_type": kind, "vocab_size": VOCABULARY, "bos_token_id": 1, "eos_token_id": 2} | own
        shapes = {"wte.weight": table, "wpe.weight": (own["n_positions"], WIDTH), "ln_f.weight": ROW, "ln_f.bias": ROW}
        return config, _under("transformer.", shapes | _numbered("h", layers))
    config = {"model_type": kind} | SIZES | own
    final_norm = "norm.weight"
    layers[2] = ATTENTION_OF_HYBRIDS.get(kind, layer)
    if kind == "lfm2":
        final_norm = "embedding_norm.weight"
    shapes = _under("model.", {"embed_tokens.weight": table, final_norm: ROW} | _numbered("layers", layers))
    if not config["tie_word_embeddings"]:
        shapes["lm_head.weight"] = table
    if kind == "gemma3":
        encoder = {"hidden_size": HEAD, "intermediate_size": HEAD, "num_hidden_layers": 1, "num_attention_heads": 1}
        config = {"model_type": kind, "text_config": config, "vision_config": encoder}
        shapes = _under("language_model.", shapes) | {"multi_modal_projector.mm_soft_emb_norm.weight": (HEAD,)}
    return config, shapes


def as_published(config, shapes):
    """Ministral 3 and Qwen3.5 come inside models that also see. Gives the config, and the new name of each tensor."""
    if config["model_type"] == "ministral3":
        outer, names = "mistral3", {name: f"language_model.{name}" for name in shapes}
    else:
        outer, names = "qwen3_5", {name: name.replace("model.", "model.language_model.") for name in shapes}
    return {"model_type": outer, "text_config": config, "tie_word_embeddings": False}, names


def _numbered(prefix, layers):
    return {f"{prefix}.{number}.{name}": shape for number, layer in enumerate(layers) for name, shape in layer.items()}


def _under(prefix, shapes):
    return {prefix + name: shape for name, shape in shapes.items()}
