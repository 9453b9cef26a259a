"""An experiment's findings as tables and charts."""

from collections.abc import Sequence
from html import escape

from demos.ui.widgets import notice_html
from engines import FilledSlot, SweepPoint

COLOURS = ("#0d9488", "#f59e0b", "#6366f1", "#f43f5e", "#78716c")
# The sweep's plotting area.
WIDTH = 440
HEIGHT = 160
VISIBLE = 0.02  # a token that never gets likelier than this has no line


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
    head = f"<tr><th>Row</th><th>Norm (a word's: {slots[0].table_norm:.2g})</th><th>Nearest tokens, by cosine</th></tr>"
    return f'{warnings}<div class="rows"><table>{head}{"".join(rows)}</table></div>'


def heading(after: str) -> str:
    return f"Next token after “…{after[-40:]}”" if after else "First token"


def chances_html(after: str, tokens: Sequence[tuple[str, float]]) -> str:
    bars = "".join(
        f'<span>{escape(quoted(text))}</span><meter value="{chance:.4f}"></meter><span>{chance:.1%}</span>'
        for text, chance in tokens
    )
    return f'<p class="caption">{escape(heading(after))}</p><div class="chances">{bars}</div>' if tokens else ""


def sweep_html(points: Sequence[SweepPoint]) -> str:
    """A line for each token that was ever likely. One outside a point's top few counts as zero there.

    Gradio's own plot keeps the colours of its first data, and so hides a token that appears later.
    """
    peaks: dict[str, float] = {}
    for text, chance in (entry for point in points for entry in point.tokens):
        peaks[text] = max(chance, peaks.get(text, 0))
    leaders = sorted((text for text in peaks if peaks[text] > VISIBLE), key=lambda text: -peaks[text])[: len(COLOURS)]
    shapes, legend = [_axes()], []
    for text, colour in zip((text for text in peaks if text in leaders), COLOURS, strict=False):
        corners = (f"{p.weight * WIDTH:.1f},{(1 - dict(p.tokens).get(text, 0)) * HEIGHT:.1f}" for p in points)
        shapes.append(f'<polyline points="{" ".join(corners)}" stroke="{colour}"/>')
        legend.append(f'<span style="border-color: {colour}">{escape(quoted(text))}</span>')
    return (
        f'<figure class="sweep"><p class="caption">{escape(heading(points[0].after))}, as w goes from 0 to 1</p>'
        f'<svg viewBox="-42 -8 {WIDTH + 54} {HEIGHT + 30}" role="img">{"".join(shapes)}</svg>'
        f"<figcaption>{''.join(legend)}</figcaption></figure>"
    )


def _axes() -> str:
    return "".join(
        f'<line x2="{WIDTH}" y1="{share * HEIGHT}" y2="{share * HEIGHT}"/>'
        f'<text x="-6" y="{share * HEIGHT + 4}" text-anchor="end">{1 - share:.0%}</text>'
        f'<text x="{share * WIDTH}" y="{HEIGHT + 18}" text-anchor="middle">{share:g}</text>'
        for share in (0, 0.25, 0.5, 0.75, 1)
    )
