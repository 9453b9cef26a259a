"""What a GGUF file says of its model, and llama.cpp leaves to its caller to honour."""

import logging
from typing import Any

from engines.models.files import Base
from engines.models.generation_config import GGUF_KEYS
from engines.models.pieces import COMPOSES_KEY, LEADING_SPACE_KEY
from engines.types.errors import BadInput
from engines.types.sampling import INTEGERS, SAMPLING_RANGES, Sampling
from engines.worker.generation.prompt.normaliser import Normaliser
from native.llama.model import LlamaModel

log = logging.getLogger(__name__)

# Only Quartet's own conversions say whether their tokenizer composes. For other files, Qwen's splitters tell.
COMPOSING_SPLITTERS = ("qwen2", "qwen35", "deepseek-r1-qwen")


def recommended_sampling(model: LlamaModel) -> Sampling:
    values: dict[str, Any] = {}
    try:
        for name, key in GGUF_KEYS.items():
            if text := model.metadata(key):
                values[name] = int(text) if name in INTEGERS else float(text)
        # For both, a negative value means no limit.
        if values.get("top_k", 0) < 0:
            values["top_k"] = 0
        if values.get("repeat_last_n", 0) < 0:
            values["repeat_last_n"] = SAMPLING_RANGES["repeat_last_n"].highest
        return Sampling(**values)
    except (ValueError, BadInput) as error:
        log.error("The sampling that the GGUF file recommends is not used: %s", error)
        return Sampling()


def lora_base(model: LlamaModel) -> Base:
    def size(key: str) -> int:
        return int(model.metadata(f"{model.architecture}.{key}") or 0)

    head_width = size("attention.key_length") or model.input_width // model.heads
    linear_attention = map(size, ("ssm.group_count", "ssm.time_step_rank", "ssm.state_size"))
    return Base(model.architecture, model.layers, head_width, *linear_attention)


def normaliser(model: LlamaModel) -> Normaliser:
    stated = model.metadata(COMPOSES_KEY)
    composes = stated == "true" if stated else model.metadata("tokenizer.ggml.pre") in COMPOSING_SPLITTERS
    return Normaliser(composes, leading_space=model.metadata(LEADING_SPACE_KEY) == "true")
