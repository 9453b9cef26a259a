"""Two answers, what the slots hold, and the tokens that compete where two answers part."""

from collections.abc import Mapping, Sequence
from html import escape

from demos.lab.views.layout import quoted
from demos.lab.views.plots import COLOURS, Plot, bar_chart, line_chart
from engines import Answers, FilledSlot, NextTokens, SweepPoint

VISIBLE = 0.02  # a token that never gets likelier than this has no line
CUT = " … (cut off at the length limit)"


def texts_html(answers: Answers, labels: Sequence[str]) -> str:
    """With one label, only the first answer is shown."""
    texts = answers.injected + CUT * answers.injected_cut, answers.plain + CUT * answers.plain_cut
    boxes = (f"<div><h3>{label}</h3><p>{escape(text)}</p></div>" for label, text in zip(labels, texts, strict=False))
    return f'<div class="answers">{"".join(boxes)}</div>'


def slots_html(slots: Sequence[FilledSlot], pictures: Mapping[str, Sequence[str]]) -> str:
    """A picture's rows are near no token, so the picture stands in their place."""
    figures = "".join(
        f'<figure><img src="{url}" alt=""><figcaption>{escape(name)}</figcaption></figure>'
        for slot in slots
        for name, url in zip(slot.pictures, pictures.get(slot.name, ()), strict=False)
    )
    rows = "".join(_slot_rows(slot) for slot in slots if not slot.pictures)
    head = f"<tr><th>Row</th><th>Norm (a word's: {slots[0].table_norm:.2g})</th><th>Nearest tokens, by cosine</th></tr>"
    table = f'<div class="rows"><table>{head}{rows}</table></div>' if rows else ""
    return f'<div class="pictures">{figures}</div>{table}'


def chances_plot(tokens: NextTokens) -> Plot:
    sides = {"with the rows": tokens.injected, "with the slots left out": tokens.plain}
    groups = [[(quoted(text), chance) for text, chance in side] for side in sides.values()]
    table = [("prompt", "token", "probability"), *((name, *bar) for name, side in sides.items() for bar in side)]
    return bar_chart("next-tokens", f"{_heading(tokens.after)}, with the rows and without", groups, table)


def sweep_plot(points: Sequence[SweepPoint]) -> Plot:
    """A line for each token that was ever likely. One outside a point's top few counts as zero there."""
    peaks: dict[str, float] = {}
    for text, chance in (entry for point in points for entry in point.tokens):
        peaks[text] = max(chance, peaks.get(text, 0))
    leaders = sorted((text for text in peaks if peaks[text] > VISIBLE), key=lambda text: -peaks[text])[: len(COLOURS)]
    lines = {
        quoted(text): [(point.weight, dict(point.tokens).get(text, 0)) for point in points]
        for text in peaks
        if text in leaders
    }
    return line_chart(
        "sweep", f"{_heading(points[0].after)}, as w goes from 0 to 1", ("w", "probability"), lines, (1, 1)
    )


def _heading(after: str) -> str:
    return f"Next token after “…{after[-40:]}”" if after else "First token"


def _slot_rows(slot: FilledSlot) -> str:
    rows = []
    for index, (norm, nearest) in enumerate(zip(slot.norms, slot.neighbours, strict=False)):
        chips = " ".join(_chip(*neighbour) for neighbour in nearest)
        rows.append(f"<tr><td>{escape(slot.name)}[{index}]</td><td>{norm:.3g}</td><td>{chips}</td></tr>")
    if more := len(slot.norms) - len(slot.neighbours):
        rows.append(f'<tr><td colspan="3">and {more} more rows</td></tr>')
    return "".join(rows)


def _chip(token: int, text: str, similarity: float) -> str:
    return f'<span class="chip" title="token {token}">{escape(quoted(text))} <small>{similarity:.2f}</small></span>'
