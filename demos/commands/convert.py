"""`convert`: write the file that Quartet would serve."""

import argparse
import sys
from contextlib import closing
from pathlib import Path

from engines import BadInput, Progress, Settings
from engines.internal import MEGABYTE, ModelPool, export, role_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a checkpoint or a PEFT adapter; add :Q4_K_M or the like for fewer bits")
    add("--out", metavar="FILE", type=Path, required=True, help="the .gguf file to write, or for Whisper the .bin")


def convert(settings: Settings, name: str, path: Path) -> None:
    if path.exists():
        raise BadInput(f"{path} exists. Delete it, or choose another name.")
    if not path.parent.is_dir():
        raise BadInput(f"The folder {path.parent} does not exist.")
    stages: set[str] = set()

    def report(progress: Progress) -> None:
        stage = progress.stage.partition(" (")[0]  # without the megabytes so far
        if stage not in stages:
            stages.add(stage)
            print(stage, file=sys.stderr, flush=True)

    with closing(ModelPool(settings)) as pool:
        written = export(pool.add(name, role_of(name, settings.cache_dir)), path, report)
    for file in written.paths:
        print(f"Wrote {file} ({file.stat().st_size / MEGABYTE:,.0f} MB)")
    if written.left_out:
        print(f"GGUF has no place for {', '.join(written.left_out)}. Keep them in the config file, under the new name.")
