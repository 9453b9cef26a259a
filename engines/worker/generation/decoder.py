"""What a back end provides in order to share the scheduler, the prefix cache and the text stream."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

from engines.types.capabilities import Capabilities, Capability
from engines.types.messages import Floats, Span
from engines.types.sampling import Sampling

POOL_CONTEXTS = 2  # the KV pool holds this many full conversations, and any number of shorter ones
SHORTLIST = 64  # tokens. A Decoder that shortlists finds twice as many by rough logits, and makes those exact.
# What any Decoder that gives real logits can do.
FROM_LOGITS = frozenset({Capability.LOGIT_BIAS, Capability.LOGPROBS, Capability.JSON_SCHEMA, Capability.GRAMMAR})


class Vocabulary(Hashable, Protocol):
    """Text to token ids, and each id to its bytes, which are its piece."""

    size: int
    bos: int | None
    eos: int | None
    adds_bos: bool

    @property
    def control_tokens(self) -> Mapping[str, int]: ...

    def encode(self, text: str, *, special: bool = False) -> list[int]:
        """Adds no BOS. The text of a control token is plain text unless `special`."""

    def piece(self, token: int, *, special: bool = False) -> bytes: ...

    def ends_text(self, token: int) -> bool: ...


class Sampler(Protocol):
    """Chooses the tokens of one answer."""

    def sample(self, logits: Floats) -> int:
        """Choose a token and remember it."""

    def close(self) -> None: ...


@runtime_checkable
class Guesser(Protocol):
    """A Sampler that knows its coming random numbers, and so can tell what it would make of a draft model's logits."""

    def guess(self, logits: Floats, ahead: int) -> tuple[int, float]:
        """Its choice after `ahead` more tokens, and how clear that is, from 0 to 1. It remembers nothing."""


@dataclass(frozen=True)
class Capacity:
    """What a Decoder can hold, and take in one step."""

    context: int  # cells for one sequence
    cells: int  # for all sequences together
    slots: int  # sequences held, running or cached
    parallel: int  # sequences running
    batch: int  # cells in one step
    can_cut: bool = True  # False: a slot is only ever extended, copied whole or emptied
    whole_prompt: int = 0  # if set, a prompt starts from an empty slot, with up to this many cells in its first step
    fixed_prefill: int = 0  # if set, a prompt is read in chunks of exactly this, whatever the machine's speed
    multi_rope: bool = False  # rows may bring positions of their own
    sliding_window: int = 0  # if set, cells further than this from a slot's end may be lost


@dataclass(frozen=True)
class BatchEntry:
    """One sequence's part of a step."""

    slot: int
    position: int
    span: Span
    outputs: int  # how many of the last cells to return logits for
    hidden: bool = False  # return final hidden states instead of logits
    shortlist: bool = False  # only the leading logits need be exact
    adapter: int = 0  # a handle, and the same for all the entries of a step


class KvSwap(Protocol):
    """Moves a slot's cells between the KV pool and plain memory."""

    def swap_out(self, slot: int) -> object:
        """Empty the slot, and return what it held."""

    def swap_in(self, slot: int, cells: Any) -> None:
        """Fill any empty slot with what `swap_out` returned. All of it must fit the pool."""


class KvPool(Protocol):
    """The model's memory, by slot. It keeps no account of its own: PrefixCache does."""

    @property
    def swap(self) -> KvSwap | None:
        """Given where idle cells in the pool would slow the running sequences."""

    def cut(self, slot: int, position: int) -> None:
        """Forget `position` and all that follows."""

    def copy(self, source: int, target: int, position: int) -> None:
        """Fill the empty `target` with what `source` holds before `position`."""


class Decoder(KvPool, Protocol):
    """A loaded language model: spans in, logits out."""

    @property
    def vocabulary(self) -> Vocabulary: ...

    @property
    def capacity(self) -> Capacity: ...

    @property
    def capabilities(self) -> Capabilities:
        """Those of its sampler and its outputs. The runner adds its own."""

    def decode(self, entries: Sequence[BatchEntry], threads: int) -> list[Floats]:
        """For each entry, [outputs, vocabulary]. The caller may change the arrays until the next call."""

    def sampler(self, sampling: Sampling, history: Sequence[int]) -> Sampler:
        """The caller applies `logit_bias`, `grammar` and `json_schema` to the logits first."""

    def close(self) -> None: ...
