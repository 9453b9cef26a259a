"""`python -m benchmarks [SUITE ...] --data FOLDER`"""

import argparse
import multiprocessing
import os
import sys
import time
from importlib import import_module
from pathlib import Path

from benchmarks.harness import NeedsData, Options
from native.cpu import usable_cores

SUITES = (
    *("chat", "formats", "onnx", "draft", "hybrid", "adapter", "speech", "vision"),
    *("shortlist", "quality", "answers", "scoring", "tools", "models"),
    *("receipts", "documents", "passages", "embeddings", "speakers", "lab", "app", "response"),
    *("evidence", "totals", "reranking"),
    *("voice", "conversation", "interruption"),
)
# By suite, the published figures that need --data.
NEED_DATA = {
    "speech": "all of them: without it, speeds are for synthesised speech, and there is no error rate",
    "vision": "all of them: without it, they are for the examples, which are smaller copies of the photographs",
    "answers": "the scores of the vision and speech models",
    "models": "the speeds of the vision and speech models",
    "receipts": "all of them",
    "documents": "those for a page and three receipts",
    "evidence": "all of them",
    "totals": "all of them",
    "speakers": "all of them",
}
DATA_SOURCES = """The recordings are from LibriSpeech (CC BY 4.0) and LJ Speech (public domain).
The pictures are scikit-image's samples, and receipts from Softmatic GmbH's vision-data (CC BY 4.0).
The questions are XQuAD's (CC BY-SA 4.0).
docs/benchmarks.md gives the folder's layout."""
NO_TELEMETRY = {"OPENVINO_TELEMETRY_OPTOUT": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}  # for the peers
STOPPED_FOR_DATA = 3  # an exit status
OUTCOMES = {0: "done", STOPPED_FOR_DATA: "stopped where it needs --data"}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("suites", nargs="*", default=SUITES, metavar="SUITE", help=", ".join(SUITES))
    parser.add_argument("--data", type=Path, help="a folder with speech/, images/ and xquad/; see docs/benchmarks.md")
    parser.add_argument("--rounds", type=int, default=3, help="of each timed comparison (3)")
    parser.add_argument("--threads", type=int, default=usable_cores(), help="for every contender (all cores)")
    arguments = parser.parse_intermixed_args()
    if unknown := [suite for suite in arguments.suites if suite not in SUITES]:
        parser.error(f"there is no suite {unknown[0]}; choose from {', '.join(SUITES)}")
    if min(arguments.rounds, arguments.threads) < 1:
        parser.error("--rounds and --threads must be at least 1")
    if arguments.data and not any(arguments.data.glob("*/manifest.tsv")):
        parser.error(f"{arguments.data} has neither speech/manifest.tsv nor images/manifest.tsv")
    return arguments


def run_suite(suite: str, options: Options) -> None:
    try:
        import_module(f"benchmarks.{suite}").run(options)
    except NeedsData:
        sys.exit(STOPPED_FOR_DATA)


def run_apart(suite: str, options: Options) -> str:
    """In a process of its own, so that neither a crash nor a loaded library reaches the next. Returns the outcome."""
    print(f"\n## {suite}", flush=True)
    process = multiprocessing.get_context("fork").Process(target=run_suite, args=(suite, options))
    process.start()
    process.join()
    return OUTCOMES.get(process.exitcode, "FAILED")


def main() -> None:
    os.environ |= NO_TELEMETRY
    arguments = parse_arguments()
    options = Options(arguments.data, arguments.rounds, arguments.threads)
    results = []
    for suite in arguments.suites:
        began = time.perf_counter()
        outcome = run_apart(suite, options)
        results.append((suite, outcome, time.perf_counter() - began))

    print("\n## Summary\n\n| Suite | Outcome | Seconds |\n|---|---|--:|")
    for suite, outcome, seconds in results:
        print(f"| {suite} | {outcome} | {seconds:.0f} |")
    lacking = [f"- {suite}: {NEED_DATA[suite]}" for suite in arguments.suites if suite in NEED_DATA]
    if lacking and not options.data:
        print("\nThese published figures need --data FOLDER:\n", *lacking, f"\n{DATA_SOURCES}", sep="\n")
    if any(outcome == "FAILED" for _, outcome, _ in results):
        sys.exit(1)


if __name__ == "__main__":
    main()
