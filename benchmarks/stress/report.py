"""The targets, and what each phase finds against them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

# While any one request is served or refused:
FIRST_TOKEN_SECONDS = 2.0
HEALTH_SECONDS = 0.5
REFUSAL_CPU_SECONDS = 1.0
REFUSAL_MB = 200
REQUEST_MB = 1000

NEWCOMER_SECONDS = 5.0
HANG_SECONDS = 30
MEMORY_GROWTH = 1.1


@dataclass(frozen=True)
class Options:
    clients: int
    seconds: float  # of a phase that runs by the clock
    cases: str  # a regular expression for the names of the cases to run


@dataclass(frozen=True)
class Finding:
    """One figure of a phase, and the most that it may be, if it has a target."""

    name: str
    value: float
    target: float | None = None
    cause: str = ""

    @classmethod
    def worst(cls, name: str, by_case: Mapping[str, float], target: float | None) -> "Finding":
        """It names every case that misses the target, or else the one that comes nearest."""
        ranked = sorted(by_case, key=by_case.__getitem__, reverse=True)
        named = [case for case in ranked if target is not None and by_case[case] > target] or ranked[:1]
        return cls(name, max(by_case.values(), default=0), target, "; ".join(named))

    @property
    def met(self) -> bool:
        return self.target is None or self.value <= self.target


def print_findings(by_phase: Mapping[str, Sequence[Finding]]) -> None:
    print("\n### Against the targets\n\n| Phase | Figure | Found | At most | |\n|---|---|--:|--:|---|")
    for phase, findings in by_phase.items():
        for finding in findings:
            target = "" if finding.target is None else number(finding.target)
            remark = finding.cause if finding.met else f"**Missed** {finding.cause}"
            print(f"| {phase} | {finding.name} | {number(finding.value)} | {target} | {remark} |")


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{round(value, 2):g}"
