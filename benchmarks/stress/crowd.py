"""Many visitors at once on every route: undisturbed, and while the workers are killed in turn."""

import itertools
import statistics
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import psutil

from benchmarks.stress.report import MEMORY_GROWTH, Finding, Options
from benchmarks.stress.server import Server
from benchmarks.stress.visitor import RIGHT, Action, Visitor
from benchmarks.stress.watch import Watched, watching

KILL_SECONDS = 10
RESTARTING = "is restarting"

Outcomes = list[tuple[str, str]]  # each action's name, and how it ended


def run(server: Server, options: Options) -> list[Finding]:
    outcomes = use_every_route(server)
    restarts = server.restarts()
    with watching(server) as watched, visiting(_visitors(server, options), Visitor.actions, outcomes):
        time.sleep(options.seconds)
    third = len(watched.megabytes) // 3  # the first is the warm-up
    growth = statistics.mean(watched.megabytes[-third:]) / statistics.mean(watched.megabytes[third:-third])
    return [
        *judged(outcomes),
        Finding("Workers restarted", server.restarts() - restarts, 0),
        *waits_and_memory(watched),
        Finding("Memory in the last third, times that in the second", growth, MEMORY_GROWTH),
    ]


def run_with_kills(server: Server, options: Options) -> list[Finding]:
    outcomes: Outcomes = []
    kills = max(1, int(options.seconds / KILL_SECONDS))
    with visiting(_visitors(server, options), Visitor.actions, outcomes):
        for _ in range(kills):
            time.sleep(options.seconds / kills)
            with suppress(psutil.NoSuchProcess):
                server.model_workers()[0].kill()
    unaffected = [(name, outcome) for name, outcome in outcomes if RESTARTING not in outcome]
    return [
        Finding("Workers killed", kills),
        Finding("Requests told that their worker is restarting", len(outcomes) - len(unaffected)),
        *judged(unaffected + use_every_route(server)),
    ]


def use_every_route(server: Server) -> Outcomes:
    """Once, which also loads the models that wait until they are needed."""
    visitor = Visitor(server.url, 1)
    return [(action.__name__, visitor.outcome(action)) for action in visitor.actions()]


@contextmanager
def visiting(
    visitors: Sequence[Visitor], actions_of: Callable[[Visitor], list[Action]], outcomes: Outcomes
) -> Iterator[None]:
    """Each visitor takes its actions in an order of its own until the block ends, and finishes the last."""
    is_over = False

    def visit(visitor: Visitor) -> None:
        actions = actions_of(visitor)
        visitor.random.shuffle(actions)
        for action in itertools.takewhile(lambda _: not is_over, itertools.cycle(actions)):
            outcomes.append((action.__name__, visitor.outcome(action)))
            time.sleep(visitor.random.uniform(0, 1))

    with ThreadPoolExecutor(len(visitors)) as threads:
        visits = threads.map(visit, visitors)
        try:
            yield
        finally:
            is_over = True
    list(visits)


def judged(outcomes: Outcomes) -> list[Finding]:
    """Prints each that was not right."""
    faults = Counter((name, outcome) for name, outcome in outcomes if outcome != RIGHT)
    for (name, outcome), count in sorted(faults.items()):
        print(f"- {count} x {name}: {outcome}")
    print(f"{len(outcomes) - faults.total():,} of {len(outcomes):,} requests ended rightly.", flush=True)
    return [Finding("Requests", len(outcomes)), Finding("Wrong, crossed, refused or unanswered", faults.total(), 0)]


def waits_and_memory(watched: Watched) -> list[Finding]:
    """A crowd keeps the cores full, so these have no target."""
    return [
        Finding("A bystander's worst first token, s", max(watched.first_tokens)),
        Finding("Worst /health, s", max(watched.health_checks)),
        Finding("Peak memory, MB", max(watched.megabytes)),
    ]


def _visitors(server: Server, options: Options) -> list[Visitor]:
    return [Visitor(server.url, number) for number in range(1, options.clients + 1)]
