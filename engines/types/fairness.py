"""Visitors' names, and how visitors share what is scarce.

A visitor is named `ADDRESS#SECRET`. Caches are keyed on the whole name. Anyone can invent secrets, so an allowance
belongs to the address, and places are shared first among addresses and then among the visitors at one address.
"""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

SEPARATOR = "#"
SELF_TEST = "self-test"  # the visitor of the job with which a worker tests itself
TURN_SECONDS = 2.0  # at a Gate: a small job ends within it, and a newcomer waits no longer


class OfVisitor(Protocol):
    @property
    def visitor(self) -> str: ...


Queued = TypeVar("Queued", bound=OfVisitor)


def visitor_at(address: str, secret: str) -> str:
    return f"{address}{SEPARATOR}{secret}"


def address_of(visitor: str) -> str:
    """A name with no secret, such as a program may give, is an address of its own."""
    return visitor.partition(SEPARATOR)[0]


def are_neighbours(visitor: str, other: str) -> bool:
    return address_of(visitor) == address_of(other)


def send_back(queue: list[Queued], served: str) -> None:
    """Move the entries of a visitor who has just been served behind their neighbours', and those behind all others."""
    queue.sort(key=lambda entry: (are_neighbours(entry.visitor, served), entry.visitor == served))


class Shares:
    """How many places each address and each visitor holds. `holders` names a visitor for each place."""

    def __init__(self, holders: Iterable[str]) -> None:
        self._visitors = Counter(holders)
        self._addresses = Counter(map(address_of, self._visitors.elements()))

    def of(self, visitor: str) -> tuple[int, int]:
        """The places of the visitor's address, and the visitor's own. The least has the first claim to the next."""
        return self._addresses[address_of(visitor)], self._visitors[visitor]

    def against(self, visitor: str, rival: str) -> int:
        """The places that count for `visitor` beside `rival`: a neighbour sees the visitor, and others the address."""
        of_address, own = self.of(visitor)
        return own if are_neighbours(visitor, rival) else of_address

    def surplus(self, entries: Sequence[Queued], claimant: str) -> Queued | None:
        """The last entry of whoever holds most, if they could give it to `claimant` and still hold as many."""
        spare = [
            entry
            for entry in reversed(entries)
            if self.against(entry.visitor, claimant) > self.against(claimant, entry.visitor) + 1
        ]
        return max(spare, key=lambda entry: self.of(entry.visitor), default=None)

    def shuts_out(self, holder: str, claimant: str) -> bool:
        """Whether `holder` has a place, and `claimant` none."""
        return self.against(holder, claimant) > 0 == self.against(claimant, holder)


@dataclass(eq=False)
class Ticket:
    """One job at a Gate."""

    visitor: str
    arrived: float
    entered: float | None = None  # while it holds a place
    was_displaced: bool = False

    @property
    def is_inside(self) -> bool:
        return self.entered is not None


class Gate:
    """A few places for jobs that each hold much memory. Bookkeeping only.

    The last free place is kept for a visitor who has none. When all are taken, such a visitor displaces the job that
    has least to lose, once that job has had its turn. A displaced job must free its memory, and waits for a free place.
    """

    def __init__(self, places: int, clock: Callable[[], float] = time.monotonic) -> None:
        self._places = places
        self._clock = clock
        self.inside: list[Ticket] = []  # in order of entry
        self.waiting: list[Ticket] = []

    def join(self, visitor: str) -> Ticket:
        self.waiting.append(Ticket(visitor, self._clock()))
        return self.waiting[-1]

    def leave(self, ticket: Ticket) -> None:
        if ticket.is_inside:
            self.inside.remove(ticket)
            ticket.entered = None
            send_back(self.waiting, ticket.visitor)
        else:
            self.waiting.remove(ticket)

    def admit(self) -> None:
        """Let in whoever may enter now. Turns end with the clock, so call it again for as long as anyone waits."""
        while ticket := self._for_free_place() or self._by_displacing():
            self.waiting.remove(ticket)
            self.inside.append(ticket)
            ticket.entered = self._clock()

    def _for_free_place(self) -> Ticket | None:
        free = self._places - len(self.inside)
        if not free:
            return None
        shares = Shares(ticket.visitor for ticket in self.inside)
        holders = {ticket.visitor for ticket in self.inside}
        eligible = [ticket for ticket in self.waiting if free > 1 or ticket.visitor not in holders]
        return min(eligible, key=lambda ticket: shares.of(ticket.visitor), default=None)

    def _by_displacing(self) -> Ticket | None:
        """Of equal claims the latest goes first, so that a newcomer does not wait out the turns of a whole crowd."""
        shares = Shares(ticket.visitor for ticket in self.inside)
        # Whoever has a displaced job is no newcomer, or two visitors with many jobs would undo each other's work.
        displaced = Shares(ticket.visitor for ticket in self.waiting if ticket.was_displaced)
        for ticket in sorted(self.waiting, key=lambda ticket: (shares.of(ticket.visitor), -ticket.arrived)):
            rivals = [
                rival
                for rival in reversed(self.inside)
                if shares.shuts_out(rival.visitor, ticket.visitor)
                and not displaced.against(ticket.visitor, rival.visitor)
            ]
            if rivals:
                return ticket if self._displace(max(rivals, key=lambda rival: shares.of(rival.visitor))) else None
        return None

    def _displace(self, ticket: Ticket) -> bool:
        """False while its turn lasts."""
        assert ticket.entered is not None
        if self._clock() - ticket.entered < TURN_SECONDS:
            return False
        self.leave(ticket)
        ticket.was_displaced = True
        self.waiting.insert(0, ticket)
        return True
