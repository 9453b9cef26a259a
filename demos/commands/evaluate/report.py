"""An evaluation as JSON, as a table for the terminal, and as a page."""

from pathlib import Path
from typing import Any

from engines.internal import MEGABYTE, Case, Evaluation, PromptFile, Scores

REPORT_VERSION = 1
PAGE = Path(__file__).with_name("page.html")
# Each column's field in the report, its heading, and how its figure is written.
COLUMNS = (
    ("name", "Model", "{}"),
    ("right", "Right", "{} of {expecting}"),
    ("same_as_first", "Same as first", "{} of {asked}"),
    ("kl_from_first", "KL from first", "{:.4f}"),
    ("loops", "Loops", "{}"),
    ("empty", "Empty", "{}"),
    ("cut", "Cut short", "{}"),
    ("tokens_per_second", "Tokens/s", "{:.1f}"),
    ("memory_mb", "MB", "{:,}"),
)


def report(evaluation: Evaluation, file: PromptFile) -> dict[str, Any]:
    return {
        "version": REPORT_VERSION,
        "prompts": [_prompt_record(case) for case in file.cases],
        "bad_lines": [{"line": line, "cause": cause} for line, cause in file.bad_lines.items()],
        "models": [_model_record(scores) for scores in evaluation.scores],
    }


def table_text(evaluation: Evaluation) -> str:
    rows = _table(evaluation)
    name_width, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join("  ".join([name.ljust(name_width), *map(str.rjust, cells, widths)]) for name, *cells in rows)


def page(evaluation: Evaluation, file: PromptFile) -> str:
    """One file that needs no server. The prompts to which all gave the same answer are folded away."""
    from jinja2 import Environment  # it would slow every other command's start

    answered = [scores for scores in evaluation.scores if scores.answers]
    rows = [
        {
            "case": case,
            "answers": list(zip(answered, answers, strict=True)),
            "is_alike": len(answers) > 1 and all(answer.same_as_first for answer in answers),
        }
        for case, *answers in zip(file.cases, *(scores.answers for scores in answered), strict=True)
    ]
    template = Environment(autoescape=True).from_string(PAGE.read_text(encoding="utf-8"))
    return template.render(table=_table(evaluation), scores=evaluation.scores, bad_lines=file.bad_lines, rows=rows)


def _table(evaluation: Evaluation) -> list[list[str]]:
    counts = {
        "asked": len(evaluation.cases),
        "expecting": sum(case.expect is not None for case in evaluation.cases),
    }
    rows = [[heading for _, heading, _ in COLUMNS]]
    for record in map(_model_record, evaluation.scores):
        rows.append(["-" if record[name] is None else form.format(record[name], **counts) for name, _, form in COLUMNS])
    return rows


def _prompt_record(case: Case) -> dict[str, Any]:
    messages = [{"role": message.role, "content": message.text} for message in case.messages]
    return {"line": case.line, "messages": messages, "expect": case.expect}


def _model_record(scores: Scores) -> dict[str, Any]:
    answers = scores.answers
    judged = [answer.right for answer in answers if answer.right is not None]
    return {
        "name": scores.name,
        "right": sum(judged) if judged else None,
        "same_as_first": sum(answer.same_as_first for answer in answers) if answers else None,
        "kl_from_first": scores.kl_from_first,
        "loops": sum(answer.loops for answer in answers),
        "empty": sum(not answer.text.strip() for answer in answers),
        "cut": sum(answer.was_cut for answer in answers),
        "tokens_per_second": scores.tokens_per_second,
        "memory_mb": round(scores.memory / MEGABYTE) if scores.memory else None,
        "notice": scores.notice,
        "answers": [None if answer.error else answer.text for answer in answers],
        "errors": [answer.error or None for answer in answers],
    }
