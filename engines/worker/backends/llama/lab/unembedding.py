"""From any state to the next token's probabilities, by the model's own final norm and output head."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from engines.types.errors import BadInput
from engines.types.messages import Floats
from engines.worker.backends.llama.lab.architectures import TapPoints
from native.llama.ggml import F32
from native.llama.gguf_index import StoredTensor, map_tensor
from native.llama.head import OutputHead
from native.llama.model import LlamaModel


class Unembedding:
    """What llama.cpp does after the last block, for the states of any block."""

    def __init__(self, parts: Sequence[Path], model: LlamaModel, points: TapPoints) -> None:
        def stored(name: str) -> StoredTensor | None:
            return next(filter(None, (map_tensor(part, name) for part in parts)), None)

        def number(key: str) -> float:
            return float(model.metadata(f"{model.architecture}.{key}") or 0)

        weights = stored("output.weight") or stored("token_embd.weight")
        gain = stored(f"{points.final_norm}.weight")
        bias = stored(f"{points.final_norm}.bias")
        if not weights or not gain or gain.ggml_type != F32 or stored("output.bias"):
            raise BadInput("This model's output head is of a kind that the lens does not know.")
        self._centred = points.centred
        self._epsilon = number("attention.layer_norm_epsilon" if points.centred else "attention.layer_norm_rms_epsilon")
        self._gain = np.array(gain.data).view(np.float32)
        self._bias = np.array(bias.data).view(np.float32) if bias else np.float32(0)
        self._logit_scale = np.float32(number("logit_scale") or 1)  # Granite divides its logits by it
        self._soft_cap = number("final_logit_softcapping")
        self._head = OutputHead(weights, len(self._gain), model.vocabulary.size)

    def probabilities(self, states: Floats, threads: int) -> Floats:
        """[states, width] to [states, vocabulary]. The caller may change the result until the next call."""
        if self._centred:
            states = states - states.mean(axis=1, keepdims=True)
        mean_square = np.square(states, dtype=np.float64).mean(axis=1, keepdims=True)
        normed = states * (1 / np.sqrt(mean_square + self._epsilon)).astype(np.float32) * self._gain + self._bias
        return self._head.probabilities(normed / self._logit_scale, threads, soft_cap=self._soft_cap)

    def close(self) -> None:
        self._head.close()
