"""Patching: how much of the answer each state, head or MLP carries."""

from collections.abc import Sequence

import numpy as np

from demos.lab.views.attention import head_cell
from demos.lab.views.layout import Layout, Parts, caption, headline, quoted
from demos.lab.views.plots import Cell, Plot, heat_map
from engines import Patching

UNITS = {"state": "state", "head": "head's output", "mlp": "MLP's output"}
LISTED_HEADS = 5
NOTABLE = 0.05  # the least effect that is written out


def patching_view(patching: Patching, source: Layout, target: Layout, ablated: Sequence[str]) -> Parts:
    one, other = quoted(patching.source_answer), quoted(patching.target_answer)
    title = f"How far one {UNITS[patching.by]} from the first prompt moves the other's answer from {other} to {one}"
    parts: Parts = [
        headline(f"The logit of {one} less that of {other}"),
        caption(
            f"It is {patching.source_difference:+.2f} in the first prompt, which counts as 100%, and "
            f"{patching.target_difference:+.2f} in the other, which is 0%. Orange is the wrong way."
        ),
    ]
    if patching.by == "head":
        return [*parts, _by_head(patching, title, ablated), *_leaders(patching)]
    return [*parts, _by_position(patching, title, source, target, ablated)]


def _by_head(patching: Patching, title: str, ablated: Sequence[str]) -> Plot:
    """One head seldom carries much, so shades are scaled to the strongest."""
    effects, differences = patching.effects.tolist(), patching.differences.tolist()
    strongest = max(float(np.nanmax(abs(patching.effects))), NOTABLE)
    blocks, heads = map(range, patching.effects.shape)

    def cell(block: int, head: int) -> Cell:
        effect = effects[block][head]
        return head_cell(f"{block}.{head}", effect / strongest, _tip(effect, differences[block][head]), ablated)

    rows = {str(block): [cell(block, head) for head in heads] for block in reversed(blocks)}
    values = [(block, head, effects[block][head], differences[block][head]) for block in blocks for head in heads]
    table = [("block", "head", "effect", "logit difference"), *values]
    return heat_map("heads", f"{title}. Full shade is {strongest:.0%}.", "Block", list(map(str, heads)), rows, table)


def _leaders(patching: Patching) -> Parts:
    effects = {f"{block}.{head}": float(effect) for (block, head), effect in np.ndenumerate(patching.effects)}
    parts: Parts = []
    for label, sign in {"Most toward it": 1, "Most against it": -1}.items():
        names = sorted((name for name in effects if sign * effects[name] >= NOTABLE), key=lambda n: -abs(effects[n]))
        listed = ", ".join(f"{name} ({effects[name]:+.0%})" for name in names[:LISTED_HEADS])
        parts.append(listed and caption(f"{label}: {listed}"))
    return parts


def _by_position(patching: Patching, title: str, source: Layout, target: Layout, ablated: Sequence[str]) -> Plot:
    effects, differences = patching.effects.tolist(), patching.differences.tolist()
    # Up to the first difference the runs are the same, so those columns are all zero.
    columns = np.flatnonzero(np.nan_to_num(patching.effects).any(axis=0)).tolist()
    labels = [" → ".join(dict.fromkeys([source.label(at), target.label(at)])) for at in columns]

    def cell(row: int, at: int) -> Cell:
        effect = effects[row][at]
        click = {"component": f"mlp.{row}"} if patching.by == "mlp" else {}
        text = f"{effect:.0%}" if abs(effect) >= NOTABLE else ""
        return Cell(effect, text, _tip(effect, differences[row][at]), click, click.get("component") in ablated)

    corner = "Block" if patching.by == "mlp" else "Layer"
    numbers = range(len(effects))
    rows = {str(row): [cell(row, at) for at in columns] for row in reversed(numbers)}
    values = [
        (row, at, source.text(at), target.text(at), effects[row][at], differences[row][at])
        for row in numbers
        for at in columns
    ]
    table = [(corner.lower(), "position", "source token", "target token", "effect", "logit difference"), *values]
    return heat_map("patching", title, corner, labels, rows, table)


def _tip(effect: float, difference: float) -> str:
    return f"{effect:+.1%}, a logit difference of {difference:+.2f}"
