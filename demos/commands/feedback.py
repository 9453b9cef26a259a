"""`feedback`: the owner's view of the votes, read from their folder or dataset with no server."""

import argparse
from pathlib import Path

from engines import BadInput, Settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--pairs", metavar="FILE.jsonl", type=Path, help="also write the pairs that TRL trains on")


def feedback(settings: Settings, pairs_file: Path | None) -> None:
    from demos.feedback.results import results_of, training_pairs  # which would slow every other start
    from demos.feedback.store import all_votes

    if not settings.feedback:
        raise BadInput("Say where the votes are kept: --feedback FOLDER, or --feedback hf:OWNER/DATASET.")
    votes, unreadable = all_votes(settings)
    results = results_of(votes, unreadable)
    print(results.summary)
    for table in results.tables:
        print(f"\n{table.title}")
        rows = [[_printable(cell) for cell in row] for row in table.rows]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for row in rows:
            print("  ".join(map(str.ljust, row, widths)).rstrip())
    if pairs_file:
        pairs = training_pairs(votes)
        try:
            pairs_file.write_text("".join(pairs), encoding="utf-8")
        except OSError as error:
            raise BadInput(f"Cannot write {pairs_file}: {error.strerror}.") from None
        print(f"\nPairs written to {pairs_file}: {len(pairs):,}.")


def _printable(text: str) -> str:
    """A visitor's comment must not steer the owner's terminal."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)
