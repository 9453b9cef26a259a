"""An Encoder on each library."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from engines.types.errors import Unavailable
from engines.types.messages import Floats
from engines.worker.backends.embedding.runner import MAX_BATCH_TEXTS
from native.llama.context import ContextOptions, LlamaContext
from native.llama.model import LlamaModel
from native.onnx import OnnxSession

ENCODER_INPUTS = {"input_ids", "attention_mask", "token_type_ids"}
STATE_OUTPUTS = ("last_hidden_state", "token_embeddings")


class LlamaEncoder:
    """Packs a batch's texts end to end. Attention is computed across all of them and masked, so batches are short."""

    batch_tokens = 256

    def __init__(self, model: LlamaModel, max_tokens: int, threads: int) -> None:
        batch = max(max_tokens, self.batch_tokens)
        # Unlike a chat model's, an encoder's attention is faster fused, even on a CPU.
        options = ContextOptions(batch, MAX_BATCH_TEXTS, batch, threads, flash=True, hidden=True)
        self._model = model
        self._context = LlamaContext(model, options)

    def encode(self, texts: Sequence[list[int]], threads: int) -> list[Floats]:
        lengths = [len(text) for text in texts]
        tokens = np.concatenate(texts, dtype=np.int32)
        slots = np.repeat(np.arange(len(texts)), lengths)
        positions = np.concatenate([np.arange(length) for length in lengths])
        self._context.set_threads(threads)
        states = self._context.decode(tokens, slots, positions, np.ones(len(tokens), bool), hidden=True)
        for slot in range(len(texts)):  # a decoder that was trained to embed has a KV cache
            self._context.cut(slot, 0)
        return np.split(states, np.cumsum(lengths[:-1], dtype=int))

    def close(self) -> None:
        self._context.close()
        self._model.close()


class OnnxEncoder:
    """Pads a batch's texts to the longest."""

    batch_tokens = 512

    def __init__(self, session: OnnxSession) -> None:
        self._session = session
        self._output = next((name for name in STATE_OUTPUTS if name in session.outputs), "")
        if not self._output or session.inputs.keys() - ENCODER_INPUTS:
            raise Unavailable("Unsupported graph: an encoder takes input_ids and gives last_hidden_state.")

    def encode(self, texts: Sequence[list[int]], threads: int) -> list[Floats]:
        """ONNX Runtime fixes its threads when a session opens, so `threads` has no effect."""
        ids = padded(texts)
        mask = padded([[1] * len(text) for text in texts])
        values = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        states = self._session.run(self._output, {name: values[name] for name in self._session.inputs})
        return [np.asarray(each[: len(text)], np.float32) for each, text in zip(states, texts, strict=True)]

    def close(self) -> None:
        self._session.close()


def padded(rows: Sequence[Sequence[int]]) -> NDArray[np.int64]:
    """[rows, longest], with zeros after each row's end."""
    table = np.zeros((len(rows), max(map(len, rows))), np.int64)
    for number, row in enumerate(rows):
        table[number, : len(row)] = row
    return table
