"""`evaluate`: the owner's prompts through several models, as a table, a report and a page."""

import json
import sys
from argparse import ArgumentParser, Namespace
from contextlib import closing
from pathlib import Path

from tqdm import tqdm

from demos.commands.evaluate.report import page, report, table_text
from engines import BadInput, Quartet, Settings
from engines.internal import Evaluation, PromptFile, read_prompts

MAX_TOKENS = 512


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("prompts", type=Path, metavar="PROMPTS", help="JSON Lines, CSV, or one prompt a line")
    add("--out", type=Path, default="evaluation.json", metavar="REPORT.json", help="the page goes beside it")
    add("--max-tokens", type=int, default=MAX_TOKENS, metavar="N", help=f"in one answer ({MAX_TOKENS})")


def evaluate(settings: Settings, arguments: Namespace) -> int:
    """Returns the exit status: 1 if a model gave no answer at all."""
    file = _read(arguments.prompts, settings)
    report_path, page_path = _outputs(arguments.out, arguments.prompts)
    with closing(Quartet(settings)) as quartet:
        models = [model for name in settings.chat for model in quartet.pool.of("chat") if model.spec.name == name]
        if not models:
            raise BadInput("There is no model to evaluate. Name each with --chat.")
        compared = len(models) > 1
        evaluation = Evaluation(quartet.chat, file.cases, arguments.max_tokens)
        for number, model in enumerate(models, 1):
            label = f"[{number}/{len(models)}] {model.name}"
            _say(label)
            steps = len(file.cases) * (2 if compared else 1)
            with tqdm(total=steps, bar_format="{l_bar}{bar}| {elapsed}<{remaining}", leave=False, disable=None) as bar:
                scores = evaluation.add(model, bar.update, compared=compared)
            for case, answer in zip(file.cases, scores.answers, strict=False):
                if answer.error:
                    _say(f"  Line {case.line} has no answer. {answer.error}")
            if scores.notice:
                _say(f"  {scores.notice}")
            # After each model, so that Ctrl-C loses only the one under way.
            report_path.write_text(json.dumps(report(evaluation, file), indent=2) + "\n")
            page_path.write_text(page(evaluation, file), encoding="utf-8", errors="replace")
    print(table_text(evaluation))
    print(f"\nThe report is {report_path}, and {page_path} has the answers side by side.")
    return int(any(all(answer.error for answer in scores.answers) for scores in evaluation.scores))


def _read(path: Path, settings: Settings) -> PromptFile:
    file = read_prompts(path, settings.limits)
    for line, cause in file.bad_lines.items():
        _say(f"{path}, line {line}, is left out. {cause}")
    if not file.cases:
        raise BadInput(f"{path} has no prompts.")
    if file.unused_fields:
        _say(f"These fields are not used: {', '.join(map(repr, sorted(file.unused_fields)))}.")
    expecting = sum(case.expect is not None for case in file.cases)
    _say(f"Prompts: {len(file.cases)}, of which {expecting} expect a text.")
    return file


def _outputs(out: Path, prompts: Path) -> tuple[Path, Path]:
    """The report's path and the page's. They are tried now, and not after the work."""
    if out.is_dir() or out.suffix.lower() == ".html":
        raise BadInput(f"--out names the report, such as report.json, and not {out}. The page goes beside it.")
    paths = (out, out.with_suffix(".html"))
    for path in paths:
        if path.exists() and path.samefile(prompts):
            raise BadInput(f"Writing {path} would replace the prompts. Choose another --out.")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.open("a").close()
        except OSError as error:
            raise BadInput(f"{path} cannot be written: {error.strerror}.") from None
    return paths


def _say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
