"""One costly request at a time, with a bystander who keeps asking."""

import re
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from benchmarks.stress import report
from benchmarks.stress.connection import Connection
from benchmarks.stress.crowd import use_every_route
from benchmarks.stress.inputs import all_inputs
from benchmarks.stress.report import Finding, Options, number
from benchmarks.stress.sending import Ending, Request, ending_of, send
from benchmarks.stress.server import Server
from benchmarks.stress.watch import BYSTANDER, first_token_seconds, health_seconds, watching

LEFTOVER_MB = 1


@dataclass(frozen=True, kw_only=True)
class Cost:
    """What one input took, from its first byte until the server was at rest again."""

    name: str
    endings: list[Ending]  # of each copy
    cpu_seconds: float  # without the bystander's share
    added_mb: float
    peak_mb: float
    leftover_mb: float  # of temporary files
    first_token: float  # the bystander's worst, in seconds
    health: float
    rest: float  # seconds from the end of the request until the server's work ended

    @property
    def is_refusal(self) -> bool:
        return [ending.kind for ending in self.endings] == ["refused"]


def run(server: Server, options: Options) -> list[Finding]:
    use_every_route(server)
    sender = Connection(server.url, visitor=1)
    bystander = Connection(server.url, BYSTANDER)
    question_cpu = _cpu_seconds_of(server, lambda: first_token_seconds(bystander))
    health_cpu = _cpu_seconds_of(server, lambda: health_seconds(bystander))
    restarts = server.restarts()

    def measure(name: str, request: Request) -> Cost:
        cpu_before = server.cpu_seconds()
        files_before = server.temporary_megabytes()
        with watching(server) as watched:
            results = send(sender, request)
            time.sleep(0.3)  # what a hang-up sets off is watched too
        rest = server.wait_for_rest()
        bystanders_cpu = question_cpu * len(watched.first_tokens) + health_cpu * len(watched.health_checks)
        return Cost(
            name=name,
            endings=list(map(ending_of, results)),
            cpu_seconds=max(0, server.cpu_seconds() - cpu_before - bystanders_cpu),
            added_mb=max(watched.megabytes) - watched.megabytes[0],
            peak_mb=max(watched.megabytes),
            leftover_mb=max(0, server.temporary_megabytes() - files_before),
            first_token=max(watched.first_tokens),
            health=max(watched.health_checks),
            rest=rest,
        )

    print("| Input | CPU, s | Added, MB | First token, s | /health, s | Ending |\n|---|--:|--:|--:|--:|---|")
    costs = []
    for name, build in all_inputs(sender).items():
        if re.search(options.cases, name):
            costs.append(measure(name, build()))
            _print_row(costs[-1])
    return [*_findings(costs), Finding("Workers restarted", server.restarts() - restarts, 0)]


def _cpu_seconds_of(server: Server, request: Callable[[], object], repeats: int = 10) -> float:
    server.wait_for_rest()
    before = server.cpu_seconds()
    for _ in range(repeats):
        request()
    return (server.cpu_seconds() - before) / repeats


def _print_row(cost: Cost) -> None:
    figures = " | ".join(map(number, (cost.cpu_seconds, cost.added_mb, cost.first_token, cost.health)))
    if len(cost.endings) == 1:
        ending = f"{cost.endings[0].kind} {cost.endings[0].message[:90]}"
    else:
        ending = ", ".join(f"{count} {kind}" for kind, count in Counter(each.kind for each in cost.endings).items())
    print(f"| {cost.name} | {figures} | {' '.join(ending.split()).replace('|', '/')} |", flush=True)


def _findings(costs: Sequence[Cost]) -> list[Finding]:
    refusals = [cost for cost in costs if cost.is_refusal]
    others = [cost for cost in costs if not cost.is_refusal]
    failed = [cost.name for cost in costs if any(ending.kind == "failed" for ending in cost.endings)]
    return [
        Finding("Inputs", len(costs)),
        Finding("Ended without a clear answer", len(failed), 0, "; ".join(failed)),
        _worst("A bystander's worst first token, s", costs, lambda cost: cost.first_token, report.FIRST_TOKEN_SECONDS),
        _worst("Worst /health, s", costs, lambda cost: cost.health, report.HEALTH_SECONDS),
        _worst("The costliest refusal, CPU s", refusals, lambda cost: cost.cpu_seconds, report.REFUSAL_CPU_SECONDS),
        _worst("The costliest refusal, MB", refusals, lambda cost: cost.added_mb, report.REFUSAL_MB),
        _worst("The costliest accepted input, MB", others, lambda cost: cost.added_mb, report.REQUEST_MB),
        _worst("Temporary files left behind, MB", costs, lambda cost: cost.leftover_mb, LEFTOVER_MB),
        _worst("Work after the sender had gone, s", costs, lambda cost: cost.rest, None),
        _worst("Peak memory, MB", costs, lambda cost: cost.peak_mb, None),
    ]


def _worst(name: str, costs: Sequence[Cost], figure: Callable[[Cost], float], target: float | None) -> Finding:
    return Finding.worst(name, {cost.name: figure(cost) for cost in costs}, target)
