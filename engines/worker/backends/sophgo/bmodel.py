"""A language model compiled by tpu-mlir: one net for each layer, with the cache kept on the device.

    net              inputs                                    outputs
    embedding        ids                                       states
    block_N          states, positions, mask                   states, keys, values
    embedding_cache  id                                        state
    block_cache_N    state, position, mask, past keys, values  state, key, value
    lm_head          state                                     logits, or the likeliest token

The first two read a whole prompt, padded to a fixed length. The next two take one token.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from engines.types.errors import Unavailable
from engines.types.messages import Floats, Tokens
from engines.types.sampling import DEFAULT_SAMPLING, Sampling
from engines.worker.generation.decoder import FROM_LOGITS, BatchEntry, Capacity, Vocabulary
from engines.worker.generation.output.numpy_sampler import NumpySampler
from native.sophgo.runtime import Buffer, Net, SophgoRuntime

MASKED = -10_000.0  # what the additive masks hold where attention is barred
_INPUT_COUNTS = {"embedding": 1, "embedding_cache": 1, "block_0": 3, "block_cache_0": 5, "lm_head": 1}


class BmodelDecoder:
    """A Decoder with one slot, which reads a prompt in one pass and then takes a token at a time."""

    swap = None

    def __init__(self, runtime: SophgoRuntime, nets: Mapping[str, Net], vocabulary: Vocabulary) -> None:
        _check_nets(nets)
        self.vocabulary = vocabulary
        self._runtime = runtime
        self._nets = nets

        states, positions, prefill_mask = nets["block_0"].inputs
        _, _, step_mask, keys, values = nets["block_cache_0"].inputs
        head_output = nets["lm_head"].outputs[0]
        context = keys.shape[1]
        self._prefill_length = states.shape[1]
        self._greedy = head_output.dtype.kind == "i"  # the model names one token, and gives no logits
        self.capacity = Capacity(
            context=context,
            cells=context,
            slots=1,
            parallel=1,
            batch=1,
            can_cut=False,
            whole_prompt=self._prefill_length,
        )
        self.capabilities = frozenset() if self._greedy else NumpySampler.capabilities | FROM_LOGITS

        layers = sum(name.startswith("block_cache_") for name in nets)
        self._cache = [(runtime.allocate(keys), runtime.allocate(values)) for _ in range(layers)]
        # A decoding step uses the start of each prefill buffer.
        self._states = runtime.allocate(states)
        self._next_states = runtime.allocate(states)
        self._ids = runtime.allocate(nets["embedding"].inputs[0])
        self._positions = runtime.allocate(positions)
        self._mask = runtime.allocate(max(prefill_mask, step_mask, key=lambda port: port.size))
        self._output = runtime.allocate(head_output)

    def decode(self, entries: Sequence[BatchEntry], threads: int) -> list[Floats]:
        (entry,) = entries
        assert isinstance(entry.span, Tokens)
        ids = entry.span.ids
        state = self._step(ids[0], entry.position) if entry.position else self._prefill(ids)
        if not entry.outputs:
            return [np.empty((0, self.vocabulary.size), np.float32)]
        return [self._logits(state)[np.newaxis]]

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
        positions = np.arange(self._prefill_length)
        causal_mask = np.where(positions <= positions[:, np.newaxis], 0, MASKED)  # [query, key]
        padding = self._prefill_length - len(ids)
        self._embed("embedding", np.pad(ids, (0, padding)))
        self._set_attention("block_0", positions, causal_mask)
        for layer, cache in enumerate(self._cache):
            self._run_block(f"block_{layer}", past=(), present=cache)
        state_bytes = self._nets["lm_head"].inputs[0].size
        return self._states.part((len(ids) - 1) * state_bytes, state_bytes)

    def _step(self, token: int, position: int) -> Buffer:
        """The net sees the new key and value in an extra last column, and writes them to row `position`."""
        mask = np.full(self.capacity.context + 1, MASKED)
        mask[:position] = 0
        mask[-1] = 0
        self._embed("embedding_cache", token)
        self._set_attention("block_cache_0", position, mask)
        _, key, value = self._nets["block_cache_0"].outputs
        for layer, (keys, values) in enumerate(self._cache):
            key_row = keys.part(position * key.size, key.size)
            value_row = values.part(position * value.size, value.size)
            self._run_block(f"block_cache_{layer}", past=(keys, values), present=(key_row, value_row))
        return self._states

    def _embed(self, name: str, ids: ArrayLike) -> None:
        net = self._nets[name]
        self._runtime.write(self._ids, net.inputs[0], ids)
        self._runtime.launch(net, [self._ids], [self._states])

    def _set_attention(self, name: str, positions: ArrayLike, mask: ArrayLike) -> None:
        """Every block of a pass takes these, in the shapes that the net `name` has."""
        positions_port, mask_port = self._nets[name].inputs[1:3]
        self._runtime.write(self._positions, positions_port, positions)
        self._runtime.write(self._mask, mask_port, mask)

    def _run_block(self, name: str, past: Sequence[Buffer], present: Sequence[Buffer]) -> None:
        inputs = [self._states, self._positions, self._mask, *past]
        self._runtime.launch(self._nets[name], inputs, [self._next_states, *present])
        self._states, self._next_states = self._next_states, self._states

    def _logits(self, state: Buffer) -> Floats:
        head = self._nets["lm_head"]
        self._runtime.launch(head, [state], [self._output])
        output = self._runtime.read(self._output, head.outputs[0]).ravel()
        if not self._greedy:
            return output[: self.vocabulary.size].astype(np.float32)
        is_chosen = np.arange(self.vocabulary.size) == output[0]
        return np.where(is_chosen, 0, -np.inf).astype(np.float32)


def _check_nets(nets: Mapping[str, Net]) -> None:
    for name, count in _INPUT_COUNTS.items():
        if name not in nets or len(nets[name].inputs) != count:
            raise Unavailable(f"Unsupported .bmodel: it needs a net {name} with {count} inputs (a static build).")
    state_ports = (nets["embedding"].outputs[0], nets["block_0"].inputs[0], nets["lm_head"].inputs[0])
    if len({port.dtype for port in state_ports}) > 1:
        raise Unavailable("The .bmodel's nets disagree on their float type. Compile it in the checkpoint's own.")
