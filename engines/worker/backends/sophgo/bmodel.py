"""A language model compiled by tpu-mlir: one net for each layer, with the cache kept on the device."""

from collections.abc import Mapping, Sequence

import numpy as np

from engines.types.errors import Unavailable
from engines.types.messages import Floats, Tokens
from engines.types.sampling import DEFAULT_SAMPLING, Sampling
from engines.worker.generation.decoder import FROM_LOGITS, BatchEntry, Capacity, Vocabulary
from engines.worker.generation.output.numpy_sampler import NumpySampler
from native.sophgo.runtime import Buffer, Net, SophgoRuntime

HIDDEN = -10_000.0  # what the additive masks hold where attention is barred
_INPUTS = {"embedding": 1, "embedding_cache": 1, "block_0": 3, "block_cache_0": 5, "lm_head": 1}


class BmodelDecoder:
    """A Decoder with one slot, which reads a prompt in one pass and then takes a token at a time."""

    swap = None

    def __init__(self, runtime: SophgoRuntime, nets: Mapping[str, Net], vocabulary: Vocabulary) -> None:
        for name, count in _INPUTS.items():
            if name not in nets or len(nets[name].inputs) != count:
                raise Unavailable(f"Unsupported .bmodel: it needs a net {name} with {count} inputs (a static build).")
        self.vocabulary = vocabulary
        self._runtime = runtime
        self._nets = nets
        block, cached, head = nets["block_0"], nets["block_cache_0"], nets["lm_head"]
        if len({nets["embedding"].outputs[0].dtype, block.inputs[0].dtype, head.inputs[0].dtype}) > 1:
            raise Unavailable("The .bmodel's nets disagree on their float type. Compile it in the checkpoint's own.")
        self._prefill_length, length = block.inputs[0].shape[1], cached.inputs[3].shape[1]
        self._greedy = head.outputs[0].dtype.kind == "i"  # the model names one token, and gives no logits
        self.capacity = Capacity(length, length, 1, 1, batch=1, can_cut=False, whole_prompt=self._prefill_length)
        self.capabilities = frozenset() if self._greedy else NumpySampler.capabilities | FROM_LOGITS
        layers = sum(name.startswith("block_cache_") for name in nets)
        self._cache = [[runtime.allocate(port) for port in cached.inputs[3:]] for _ in range(layers)]
        # A decoding step uses the start of each prefill buffer. The states go back and forth between two.
        self._states = [runtime.allocate(block.inputs[0]) for _ in range(2)]
        self._ids, self._positions = runtime.allocate(nets["embedding"].inputs[0]), runtime.allocate(block.inputs[1])
        self._mask = runtime.allocate(max(block.inputs[2], cached.inputs[2], key=lambda port: port.size))
        self._output = runtime.allocate(head.outputs[0])

    def decode(self, entries: Sequence[BatchEntry], threads: int) -> list[Floats]:
        (entry,) = entries
        assert isinstance(entry.span, Tokens)
        ids = entry.span.ids
        state = self._step(ids[0], entry.position) if entry.position else self._prefill(ids)
        return [self._logits(state)[None] if entry.outputs else np.empty((0, self.vocabulary.size), np.float32)]

    def cut(self, slot: int, position: int) -> None:
        """The next step's mask hides whatever lies past its position."""

    def copy(self, source: int, target: int, position: int) -> None:
        raise NotImplementedError("there is one slot")

    def sampler(self, sampling: Sampling, history: Sequence[int]) -> NumpySampler:
        return NumpySampler(sampling.over(DEFAULT_SAMPLING), history)

    def close(self) -> None:
        self._runtime.close()

    def _prefill(self, ids: Sequence[int]) -> Buffer:
        """Returns the last token's state. The keys and values land in the first rows of the cache."""
        places = np.arange(self._prefill_length)
        padded = np.pad(ids, (0, len(places) - len(ids)))
        self._embed("embedding", "block_0", padded, places, np.where(places <= places[:, None], 0, HIDDEN))
        for layer, cache in enumerate(self._cache):
            self._layer(f"block_{layer}", [], cache)
        row = self._nets["lm_head"].inputs[0].size
        return self._states[0].part((len(ids) - 1) * row, row)

    def _step(self, token: int, position: int) -> Buffer:
        """The net sees the new key and value in an extra last slot, and writes them to row `position`."""
        mask = np.full(self.capacity.context + 1, HIDDEN)
        mask[:position] = mask[-1] = 0
        self._embed("embedding_cache", "block_cache_0", np.array(token), np.array(position), mask)
        rows = [port.size for port in self._nets["block_cache_0"].outputs[1:]]
        for layer, cache in enumerate(self._cache):
            new = [buffer.part(position * row, row) for buffer, row in zip(cache, rows, strict=True)]
            self._layer(f"block_cache_{layer}", cache, new)
        return self._states[0]

    def _embed(self, embedding: str, block: str, *values: np.ndarray) -> None:
        ports = (*self._nets[embedding].inputs, *self._nets[block].inputs[1:3])
        for buffer, port, array in zip((self._ids, self._positions, self._mask), ports, values, strict=True):
            self._runtime.write(buffer, port, array)
        self._runtime.launch(self._nets[embedding], [self._ids], self._states[:1])

    def _layer(self, name: str, past: Sequence[Buffer], new: Sequence[Buffer]) -> None:
        source, target = self._states
        self._runtime.launch(self._nets[name], [source, self._positions, self._mask, *past], [target, *new])
        self._states.reverse()

    def _logits(self, state: Buffer) -> Floats:
        head = self._nets["lm_head"]
        self._runtime.launch(head, [state], [self._output])
        output = self._runtime.read(self._output, head.outputs[0]).ravel()
        if not self._greedy:
            return output[: self.vocabulary.size].astype(np.float32)
        return np.where(np.arange(self.vocabulary.size) == output[0], 0, -np.inf).astype(np.float32)
