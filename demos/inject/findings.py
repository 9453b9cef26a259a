"""An experiment's findings as tables and charts."""

from collections.abc import Sequence
from html import escape

import pandas as pd

from demos.widgets import notice_html
from engines import FilledSlot, SweepPoint

SWEEP_LINES = 5


def quoted(token: str) -> str:
    """With its spaces and line breaks visible."""
    return token.replace(" ", "␣").replace("\n", "↵").replace("\t", "⇥") or "∅"


def slots_html(slots: Sequence[FilledSlot]) -> str:
    def chip(token: int, text: str, similarity: float) -> str:
        return f'<span class="chip" title="token {token}">{escape(quoted(text))} <small>{similarity:.2f}</small></span>'

    rows = []
    for slot in slots:
        for index, (norm, nearest) in enumerate(zip(slot.norms, slot.neighbours, strict=False)):
            chips = " ".join(chip(*neighbour) for neighbour in nearest)
            rows.append(f"<tr><td>{escape(slot.name)}[{index}]</td><td>{norm:.3g}</td><td>{chips}</td></tr>")
        if more := len(slot.norms) - len(slot.neighbours):
            rows.append(f'<tr><td colspan="3">and {more} more rows</td></tr>')
    warnings = "".join(notice_html(f"Slot {slot.name}: {warning}") for slot in slots for warning in slot.warnings)
    head = f"<tr><th>Row</th><th>Norm (usual: {slots[0].table_norm:.2g})</th><th>Nearest tokens, by cosine</th></tr>"
    return f'{warnings}<div class="rows"><table>{head}{"".join(rows)}</table></div>'


def heading(after: str) -> str:
    return f"Next token after “…{after[-40:]}”" if after else "First token"


def chances_html(after: str, tokens: Sequence[tuple[str, float]]) -> str:
    bars = "".join(
        f'<span>{escape(quoted(text))}</span><meter value="{chance:.4f}"></meter><span>{chance:.1%}</span>'
        for text, chance in tokens
    )
    return f'<p class="caption">{escape(heading(after))}</p><div class="chances">{bars}</div>' if tokens else ""


def sweep_table(points: Sequence[SweepPoint]) -> pd.DataFrame:
    """The tokens that were ever likeliest, at every weight. One outside a point's top few counts as zero there."""
    peaks: dict[str, float] = {}
    for text, chance in (entry for point in points for entry in point.tokens):
        peaks[text] = max(chance, peaks.get(text, 0))
    leaders = sorted(peaks, key=peaks.__getitem__, reverse=True)[:SWEEP_LINES]
    rows = [(point.weight, dict(point.tokens).get(text, 0), quoted(text)) for point in points for text in leaders]
    return pd.DataFrame(rows, columns=["w", "probability", "token"])
