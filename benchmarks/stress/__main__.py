"""`python -m benchmarks.stress [PHASE ...]`. It fails if any target is missed."""

import argparse
import sys
import time
from itertools import groupby

from benchmarks.stress import costly, crowd, fairness, freeze, healing, pool, privacy, sockets
from benchmarks.stress.report import Options, print_findings
from benchmarks.stress.server import serving

# Each phase, and the flags of the server that it runs on. Neighbours with the same flags share one.
PHASES = {
    "inputs": (costly.run, ()),
    "privacy": (privacy.run, ()),
    "fairness": (fairness.run, ()),
    "sockets": (sockets.run, ()),
    "crowd": (crowd.run, ()),
    "freeze": (freeze.run, ()),
    "healing": (healing.run, ()),
    "kills": (crowd.run_with_kills, ()),
    "pool": (pool.run, pool.FLAGS),
}

parser = argparse.ArgumentParser(prog="make stress ARGS=")
parser.add_argument("phases", nargs="*", default=list(PHASES), metavar="PHASE", help=", ".join(PHASES))
parser.add_argument("--clients", type=int, default=32, help="visitors in the crowd")
parser.add_argument("--seconds", type=float, default=20, help="the length of each of crowd, kills and pool")
parser.add_argument("--cases", default="", metavar="PATTERN", help="by name, in the phases that have cases")


def main() -> bool:
    arguments = parser.parse_args()
    if unknown := set(arguments.phases) - PHASES.keys():
        parser.error(f"no such phase: {', '.join(unknown)}")
    options = Options(clients=arguments.clients, seconds=arguments.seconds, cases=arguments.cases)
    findings = {}
    for flags, names in groupby(arguments.phases, key=lambda name: PHASES[name][1]):
        with serving(*flags) as server:
            for name in names:
                print(f"\n### {name}\n", flush=True)
                began = time.perf_counter()
                findings[name] = PHASES[name][0](server, options)
                print(f"\nThe phase took {time.perf_counter() - began:.0f} s.", flush=True)
    print_findings(findings)
    return all(finding.met for each in findings.values() for finding in each)


if __name__ == "__main__":
    sys.exit(not main())
