"""Speculation with a small model: it writes a few tokens ahead, and the large one checks them all in one step.

As with n-grams, a drafted token is kept only where the answer's own sampler picks the same one.
"""

import time
from bisect import bisect
from collections import deque
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from statistics import median

from engines.protocol.heartbeat import heartbeat
from engines.types.messages import Floats, Tokens
from engines.worker.generation.decoder import BatchEntry, Decoder
from engines.worker.generation.prefix_cache import PrefixCache, Slot
from engines.worker.generation.sequence import Sequence

MAX_DRAFT = 7
CONFIDENCE_BOUNDS = (0.4, 0.6, 0.8, 0.95)
FIRST_HIT_RATES = (0.25, 0.4, 0.55, 0.7, 0.9)  # in each band of confidence
DECAY = 0.95  # weight of the past in a running hit rate
PROBE_STEPS = 32  # after so many steps in which drafting did not pay, it is tried once more

# From the small model's logits, and how many drafted tokens come before: a token, and the confidence in it.
Guess = Callable[[Floats, int], tuple[int, float]]


@dataclass(frozen=True)
class DraftOrder:
    """What one answer can use."""

    limit: int  # tokens
    guess: Guess


@dataclass
class _Follower:
    """The small model's hold on one sequence, and how often it has been right there."""

    slot: Slot
    hit_rates: list[float] = field(default_factory=lambda: list(FIRST_HIT_RATES))
    mean_hit_rate: float = 0.6
    guesses: list[tuple[int, int]] = field(default_factory=list)  # the last step's tokens, with their bands
    guessed_from: int = 0  # the cell of the first
    sure: int = 0  # of the slot's cells, those that are known to be the sequence's
    rested: int = 0  # steps

    def learn(self, sequence: Sequence) -> None:
        """Score the guesses, up to the first wrong one."""
        for (token, band), key in zip(self.guesses, sequence.cells.keys[self.guessed_from :], strict=False):
            hit = token == key
            self.hit_rates[band] = DECAY * self.hit_rates[band] + (1 - DECAY) * hit
            self.mean_hit_rate = DECAY * self.mean_hit_rate + (1 - DECAY) * hit
            if not hit:
                break
        self.guesses = []
        self.guessed_from = len(sequence)


@dataclass
class _Draft:
    """One in the making. Costs are shares of a plain step."""

    order: DraftOrder
    follower: _Follower
    tokens: list[int] = field(default_factory=list)
    all_right: float = 1.0  # the chance
    expected: float = 1.0  # tokens from the step
    cost: float = 1.0

    def extend(self, logits: Floats, pass_cost: float, token_cost: float) -> bool:
        """Add a token if checking it pays. True if guessing another would pay too."""
        token, confidence = self.order.guess(logits, len(self.tokens))
        band = bisect(CONFIDENCE_BOUNDS, confidence)
        self.follower.guesses.append((token, band))
        self.cost += pass_cost
        self.all_right *= self.follower.hit_rates[band]
        if not self._pays(self.all_right, token_cost):
            return False
        self.tokens.append(token)
        self.expected += self.all_right
        self.cost += token_cost
        has_room = len(self.tokens) < min(self.order.limit, MAX_DRAFT)
        return has_room and self._pays(self.all_right * self.follower.mean_hit_rate, pass_cost + token_cost)

    def _pays(self, tokens: float, cost: float) -> bool:
        return tokens > cost * max(1, self.expected / self.cost)


class DraftModel:
    """Follows the answering sequences in a KV pool and a prefix cache of its own, and drafts for them together.

    It reads a prompt only once the answer has begun, a batch in each step, so the first token never waits for it.
    Its pool must hold MAX_DRAFT more cells for each sequence than the large model's.
    """

    def __init__(self, decoder: Decoder) -> None:
        self._decoder = decoder
        self._cache = PrefixCache(decoder, decoder.capacity)
        self._followers: dict[Sequence, _Follower] = {}
        self._pass_seconds: deque[float] = deque(maxlen=15)

    def drafts(
        self, orders: Mapping[Sequence, DraftOrder], token_cost: float, step_seconds: float, threads: int
    ) -> dict[Sequence, tuple[int, ...]]:
        """Checking a token takes `token_cost` of a plain step, which takes `step_seconds`."""
        pass_cost = median(self._pass_seconds) / step_seconds if self._pass_seconds and step_seconds else 0
        drafts = {}
        for sequence, order in orders.items():
            follower = self._follow(sequence) if order.limit > 0 else None
            if follower and self._is_worth_trying(follower, pass_cost + token_cost):
                drafts[sequence] = _Draft(order, follower)
        demand = sum(len(sequence) + MAX_DRAFT for sequence in self._followers)
        self._cache.shrink_to(self._decoder.capacity.cells - demand)

        growing = self._read(drafts, threads)
        while growing:
            extended = [draft for draft, logits in growing if draft.extend(logits, pass_cost, token_cost)]
            growing = self._advance(extended, threads)
        return {sequence: tuple(draft.tokens) for sequence, draft in drafts.items()}

    def keep_only(self, running: Collection[Sequence]) -> None:
        """The others' cells stay as cached prefixes."""
        for sequence in self._followers.keys() - running:
            self._cache.release(self._followers.pop(sequence).slot)

    def _follow(self, sequence: Sequence) -> _Follower | None:
        """None for one with rows, or with tokens that the small model lacks."""
        keys = sequence.cells.keys
        follower = self._followers.get(sequence)
        unread = keys[follower.sure :] if follower else keys
        if min(unread, default=0) < 0 or max(unread, default=0) >= self._decoder.vocabulary.size:
            return None
        if not follower:
            slot = self._cache.claim(sequence.cells, sequence.author)
            self._cache.swap_out_idle()
            follower = self._followers[sequence] = _Follower(slot, sure=len(slot))
        follower.learn(sequence)
        # The last cell is read again even if it is there, for its logits.
        most = min(len(follower.slot), len(keys) - 1)
        sure = min(follower.sure, most)
        while sure < most and follower.slot.keys[sure] == keys[sure]:
            sure += 1
        follower.sure = sure
        self._cache.cut(follower.slot, sure)
        return follower

    def _is_worth_trying(self, follower: _Follower, cost: float) -> bool:
        follower.rested += 1
        return follower.mean_hit_rate > cost or follower.rested > PROBE_STEPS

    def _read(self, drafts: Mapping[Sequence, _Draft], threads: int) -> list[tuple[_Draft, Floats]]:
        """Catch up with the sequences, the nearest first. Returns those that it has reached, with their next logits."""
        room = self._decoder.capacity.batch
        work = []
        for sequence, draft in sorted(drafts.items(), key=lambda item: len(item[0]) - len(item[1].follower.slot)):
            start = len(draft.follower.slot)
            if tokens := tuple(sequence.cells.keys[start : start + room]):
                room -= len(tokens)
                work.append((draft, tokens, start + len(tokens) == len(sequence)))
        return self._evaluate(work, threads)

    def _advance(self, drafts: list[_Draft], threads: int) -> list[tuple[_Draft, Floats]]:
        return self._evaluate([(draft, (draft.tokens[-1],), True) for draft in drafts], threads)

    def _evaluate(self, work: list[tuple[_Draft, tuple[int, ...], bool]], threads: int) -> list[tuple[_Draft, Floats]]:
        """Each draft's next tokens, and whether their logits are wanted."""
        if not work:
            return []
        entries = []
        for draft, tokens, wanted in work:
            slot = draft.follower.slot
            entries.append(BatchEntry(slot.number, len(slot), Tokens(tokens), int(wanted), shortlist=True))
            slot.keys += tokens
            if wanted:
                draft.follower.rested = 0
        cells = sum(len(entry.span) for entry in entries)
        began = time.perf_counter()
        with heartbeat.forward_pass(cells):
            results = self._decoder.decode(entries, threads)
        if cells <= MAX_DRAFT * len(entries):  # not a prompt
            self._pass_seconds.append(time.perf_counter() - began)
        return [(draft, rows[0]) for (draft, _, _), rows in zip(work, results, strict=True) if len(rows)]
