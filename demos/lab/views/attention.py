"""Where one token looks: over the prompt, over a picture, and by layer and head."""

import numpy as np
from numpy.typing import NDArray

from demos.lab.views.charts import Cell, Layout, caption, headline, heat_map, overlay
from engines import Attention

Weights = NDArray[np.float32]  # [positions]


def attention_html(attention: Attention, layout: Layout, layer: int, head: int) -> str:
    """Heads count from 1, and 0 is their mean. A layer without attention gives way to the nearest that has it."""
    layer = min(attention.layers, key=lambda other: abs(other - layer))
    heads = attention.weights[attention.layers.index(layer)]
    head = min(head, len(heads))
    by_layer = attention.weights[:, head - 1] if head else attention.weights.mean(axis=1)
    chosen = by_layer[attention.layers.index(layer)]
    who = f"head {head}" if head else "the mean of the heads"

    parts = [
        headline(f"Where {layout.label(attention.query)} looks in layer {layer}, by {who}"),
        caption(f"The first position takes {chosen[0]:.0%}, as a place to rest, so shades are scaled to the others."),
        _strip(chosen, layout, attention.query),
    ]
    for slot, run in layout.patches():
        shares = chosen[run] / max(chosen[run].max(), 1e-9)
        cells = [Cell(share, tip=f"{weight:.2%}") for share, weight in zip(shares, chosen[run], strict=True)]
        parts += [
            caption(f"The picture {{{slot}}} takes {chosen[run].sum():.0%}"),
            overlay(layout.pictures[slot], cells),
        ]

    columns = [position for position in layout.columns() if position <= attention.query]
    labels = [layout.label(position) for position in columns]
    head_rows = {number: _cells(each, columns, f"head={number}") for number, each in enumerate(heads, 1)}
    layers = reversed(list(zip(attention.layers, by_layer, strict=True)))
    layer_rows = {number: _cells(each, columns, f"layer={number}") for number, each in layers}
    parts += [
        layout.left_out(),
        caption(f"Each head of layer {layer}. Click a row to choose it."),
        heat_map("Head", labels, head_rows, slim=True),
        caption(f"Each layer, by {who}"),
        heat_map("Layer", labels, layer_rows, slim=True),
    ]
    return "".join(parts)


def _shades(weights: Weights) -> Weights:
    shades: Weights = weights / max(weights[1:].max(initial=0), 1e-9)
    return shades


def _cells(weights: Weights, columns: list[int], action: str) -> list[Cell]:
    shades = _shades(weights)
    return [Cell(shades[position], tip=f"{weights[position]:.1%}", action=action) for position in columns]


def _strip(weights: Weights, layout: Layout, query: int) -> str:
    shades = _shades(weights)
    buttons = []
    for position in layout.columns():
        tip = f"{weights[position]:.1%}. Click to see where this one looks."
        button = Cell(shades[position], layout.label(position), tip, f"position={position}").html("button")
        buttons.append(f"<b>{button}</b>" if position == query else button)
    return f'<p class="strip">{"".join(buttons)}</p>'
