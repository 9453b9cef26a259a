"""The Runner of a cross-encoder, which reads a query and a text together and says how well they match."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from engines.protocol.heartbeat import heartbeat
from engines.protocol.runner import Job, JobSteps, Runner
from engines.types.errors import Unavailable
from engines.types.events import Progress, Relevance
from engines.types.messages import Floats
from engines.types.model import ModelInfo
from engines.types.requests import Rerank
from engines.worker.backends.embedding.encoders import ENCODER_INPUTS, LlamaEncoder, OnnxEncoder, padded
from engines.worker.backends.embedding.runner import batches
from engines.worker.turns import in_slices
from native.onnx import OnnxSession

# Text past this many characters for each token of the context is not tokenized. The query is tokenized once
# for each text, so a long one would otherwise cost its length times their number.
MAX_CHARS_PER_TOKEN = 16

Pair = Any  # the tokenizer's Encoding, with `ids` and `type_ids`


class CrossEncoder(Protocol):
    batch_tokens: int  # a batch of about this many runs fastest

    def logits(self, pairs: Sequence[Pair], threads: int) -> Floats:
        """One for each pair."""

    def close(self) -> None: ...


class LlamaCrossEncoder:
    """llama.cpp gives the state of a pair's first token, and the classifier's two small layers are applied here."""

    batch_tokens = LlamaEncoder.batch_tokens

    def __init__(self, encoder: LlamaEncoder, file: Path, vocabulary_size: int) -> None:
        import gguf  # which an embedding model is spared

        self._encoder = encoder
        self._vocabulary_size = vocabulary_size
        head = (tensor for tensor in gguf.GGUFReader(file).tensors if tensor.name.startswith("cls."))
        self._head = {tensor.name: gguf.quants.dequantize(tensor.data, tensor.tensor_type) for tensor in head}

    def logits(self, pairs: Sequence[Pair], threads: int) -> Floats:
        # The converter has written a copy of the token table for each token type.
        texts = [(np.array(pair.type_ids) * self._vocabulary_size + pair.ids).tolist() for pair in pairs]
        first_states = np.stack([states[0] for states in self._encoder.encode(texts, threads)])
        pooled = np.tanh(first_states @ self._head["cls.weight"].T + self._head["cls.bias"])
        logits: Floats = pooled @ self._head["cls.output.weight"][0] + self._head["cls.output.bias"]
        return logits

    def close(self) -> None:
        self._encoder.close()


class OnnxCrossEncoder:
    batch_tokens = OnnxEncoder.batch_tokens

    def __init__(self, session: OnnxSession) -> None:
        self._session = session
        if "logits" not in session.outputs or session.inputs.keys() - ENCODER_INPUTS:
            raise Unavailable("Unsupported graph: a reranker takes input_ids and gives logits.")

    def logits(self, pairs: Sequence[Pair], threads: int) -> Floats:
        values = {
            "input_ids": padded([pair.ids for pair in pairs]),
            "attention_mask": padded([pair.attention_mask for pair in pairs]),
            "token_type_ids": padded([pair.type_ids for pair in pairs]),
        }
        logits = self._session.run("logits", {name: values[name] for name in self._session.inputs})
        if logits.shape != (len(pairs), 1):
            raise Unavailable("Unsupported graph: a reranker gives one score for each pair of texts.")
        return np.asarray(logits[:, 0], np.float32)

    def close(self) -> None:
        self._session.close()


class RerankRunner(Runner):
    """Scores a job's texts in batches, and pauses after each so that a short job never waits for a long one."""

    def __init__(self, info: ModelInfo, encoder: CrossEncoder, tokenizer: Any, *, sigmoid: bool) -> None:
        from tokenizers import Truncation

        self.info = info
        self._encoder = encoder
        self._tokenizer = tokenizer
        self._truncation = Truncation(info.context)  # the longer text first, as in sentence-transformers
        self._sigmoid = sigmoid

    def run(self, job: Job) -> JobSteps:
        assert isinstance(job.request, Rerank)
        return in_slices(self._rerank(job.request))

    def close(self) -> None:
        self._encoder.close()

    def _rerank(self, request: Rerank) -> JobSteps:
        encoded = []
        for text in request.texts:
            encoded.append(self._encode(request.query.strip(), text.strip()))
            yield None
        pairs = [pair for pair, _ in encoded]
        logits: dict[int, float] = {}
        for batch in batches([len(pair) for pair in pairs], self._encoder.batch_tokens):
            with heartbeat.forward_pass(sum(len(pairs[number]) for number in batch)):
                found = self._encoder.logits([pairs[number] for number in batch], self.threads)
            logits.update(zip(batch, found.tolist(), strict=True))
            yield Progress("Ranking", len(logits) / len(pairs))
            yield None
        for number, (pair, truncated) in enumerate(encoded):
            logit = logits[number]
            score = (1 + math.tanh(logit / 2)) / 2 if self._sigmoid else logit
            yield Relevance(score, logit, len(pair), truncated)

    def _encode(self, query: str, text: str) -> tuple[Pair, bool]:
        """The pair's tokens, and whether any text was cut to fit them into the context."""
        most = self.info.context * MAX_CHARS_PER_TOKEN
        texts = (query[:most], text[:most])
        pair = self._tokenizer.encode(texts, encode_special_tokens=True)
        if len(pair) > self.info.context:
            return self._tokenizer.encode(texts, encode_special_tokens=True, truncation=self._truncation), True
        return pair, texts != (query, text)


def uses_sigmoid(config: Mapping[str, Any], own_config: Mapping[str, Any]) -> bool:
    """sentence-transformers applies one unless the model says otherwise. Its versions record that in three places."""
    activation = (
        own_config.get("activation_fn")
        or config.get("sentence_transformers", {}).get("activation_fn")
        or config.get("sbert_ce_default_activation_function")
    )
    return not str(activation).endswith("Identity")
