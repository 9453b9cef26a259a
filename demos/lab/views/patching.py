"""Patching: how much of the answer each state carries."""

from demos.lab.views.charts import Cell, Layout, caption, headline, heat_map, quoted
from engines import Patching


def patching_html(patching: Patching, source: Layout, target: Layout) -> str:
    effects = patching.effects
    # Up to the first difference the states are the same, so those columns are all zero.
    columns = [position for position in range(effects.shape[1]) if effects[:, position].any()]
    labels = [_label(source.label(position), target.label(position)) for position in columns]
    layers = reversed(range(len(effects)))
    rows = {layer: [_cell(float(effects[layer, position])) for position in columns] for layer in layers}
    answers = f"from {quoted(patching.target_answer)} to {quoted(patching.source_answer)}"
    return (
        headline(f"How far one state of the first prompt moves the other's answer {answers}")
        + caption("100% is all the way, by the difference of the two tokens' logits. Orange is the wrong way.")
        + heat_map("Layer", labels, rows)
    )


def _label(source: str, target: str) -> str:
    return source if source == target else f"{source} → {target}"


def _cell(effect: float) -> Cell:
    return Cell(effect, f"{effect:.0%}" if abs(effect) >= 0.05 else "", f"{effect:.1%}")
