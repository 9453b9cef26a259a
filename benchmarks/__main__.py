"""`python -m benchmarks [SUITE ...] --data FOLDER`"""

import argparse
from importlib import import_module
from pathlib import Path

from benchmarks.harness import Options
from native.cpu import usable_cores

SUITES = (
    *("chat", "draft", "quality", "answers", "models", "onnx"),
    *("tools", "embeddings", "documents", "passages"),
    *("vision", "speech", "speakers", "lab", "app", "response"),
)

parser = argparse.ArgumentParser(prog="python -m benchmarks")
parser.add_argument("suites", nargs="*", default=SUITES, metavar="SUITE", help=", ".join(SUITES))
parser.add_argument("--data", type=Path, help="a folder with speech/ and images/; see docs/benchmarks.md")
parser.add_argument("--rounds", type=int, default=3)
parser.add_argument("--threads", type=int, default=usable_cores())

if __name__ == "__main__":
    arguments = parser.parse_args()
    for suite in arguments.suites:
        import_module(f"benchmarks.{suite}").run(Options(arguments.data, arguments.rounds, arguments.threads))
