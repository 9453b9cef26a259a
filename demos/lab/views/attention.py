"""Where one token looks: over the prompt, over a picture, and by block and head."""

from collections.abc import Mapping, Sequence
from html import escape

import numpy as np
from numpy.typing import NDArray

from demos.lab.views.layout import Layout, Parts, caption, headline, invitation, notice
from demos.lab.views.plots import Cell, Plot, Table, clickable, heat_map, overlay, shade
from engines import Attention

Weights = NDArray[np.float32]  # [positions]


def attention_view(attention: Attention, layout: Layout, block: int, head: int | None, ablated: Sequence[str]) -> Parts:
    """No head means their mean. A block or a head that the model lacks gives way to the nearest."""
    asked = block, head
    block = min(attention.blocks, key=lambda other: abs(other - block))
    heads = attention.weights[attention.blocks.index(block)]
    head = None if head is None else min(head, len(heads) - 1)
    chosen = heads.mean(axis=0) if head is None else heads[head]
    who = f"the mean of block {block}'s heads" if head is None else f"head {block}.{head}"

    parts: Parts = [
        headline(f"Where {layout.label(attention.query)} looks, by {who}"),
        "" if asked == (block, head) else notice(f"This model has no such head. The nearest is shown: {who}."),
        caption(f"The first position takes {chosen[0]:.0%}, as a place to rest, so shades are scaled to the others."),
        _strip(chosen, layout, attention.query),
        invitation("Click a token to see where it looks."),
    ]
    for slot, run in layout.patches():
        shares = chosen[run] / max(chosen[run].max(), 1e-9)
        cells = [Cell(share, tip=f"{weight:.2%}") for share, weight in zip(shares, chosen[run], strict=True)]
        title = f"The picture {{{slot}}} takes {chosen[run].sum():.0%}"
        table = _table({who: chosen}, layout, run)
        parts.append(overlay("attention-picture", title, layout.pictures[slot], cells, table))

    key = 1 + int(chosen[1:].argmax()) if attention.query else 0
    columns = [position for position in layout.columns() if position <= attention.query]
    by_head = {f"{block}.{number}": weights for number, weights in enumerate(heads)}
    by_block = dict(zip(map(str, attention.blocks[::-1]), attention.weights.mean(axis=1)[::-1], strict=True))
    return [
        *parts,
        _every_head(attention, layout, key, ablated),
        layout.left_out(),
        _map("attention-by-head", f"Each head of block {block}", "Head", by_head, layout, columns),
        _map("attention-by-block", "The mean of each block's heads", "Block", by_block, layout, columns),
    ]


def head_cell(name: str, heat: float, tip: str, ablated: Sequence[str]) -> Cell:
    """A head in a map of blocks by heads. Those that stand out are named."""
    is_ablated = name in ablated
    text = name if abs(heat) >= 0.2 or is_ablated else ""
    return Cell(heat, text, f"{name}: {tip}{', ablated' * is_ablated}", {"component": name}, outlined=is_ablated)


def _every_head(attention: Attention, layout: Layout, key: int, ablated: Sequence[str]) -> Plot:
    by_block = dict(zip(attention.blocks, attention.weights[:, :, key].tolist(), strict=True))
    rows = {
        str(block): [head_cell(f"{block}.{head}", share, f"{share:.1%}", ablated) for head, share in enumerate(shares)]
        for block, shares in reversed(by_block.items())
    }
    values = [(block, head, share) for block, shares in by_block.items() for head, share in enumerate(shares)]
    title = f"How much each head looks at {layout.label(key)} (position {key}), which leads above"
    heads = list(map(str, range(attention.weights.shape[1])))
    return heat_map("heads", title, "Block", heads, rows, [("block", "head", "weight"), *values])


def _map(name: str, title: str, corner: str, rows: Mapping[str, Weights], layout: Layout, columns: list[int]) -> Plot:
    def cells(label: str, weights: Weights) -> list[Cell]:
        shades = _shades(weights)
        click = {"component": label} if "." in label else {"head": label}
        return [Cell(shades[position], tip=f"{weights[position]:.1%}", click=click) for position in columns]

    labels = [layout.label(position) for position in columns]
    drawn = {label: cells(label, weights) for label, weights in rows.items()}
    return heat_map(name, title, corner, labels, drawn, _table(rows, layout, columns))


def _table(rows: Mapping[str, Weights], layout: Layout, positions: Sequence[int]) -> Table:
    """The brackets keep a spreadsheet from reading head 9.10 as the number 9.1."""
    values = [(f"({row})", at, layout.text(at), float(each[at])) for row, each in rows.items() for at in positions]
    return [("row", "position", "token", "weight"), *values]


def _shades(weights: Weights) -> Weights:
    shades: Weights = weights / max(weights[1:].max(initial=0), 1e-9)
    return shades


def _strip(weights: Weights, layout: Layout, query: int) -> str:
    shades = _shades(weights)
    buttons = (
        f'<button type="button" style="--shade:{shade(shades[position]):.2f}" title="{weights[position]:.1%}" '
        f'aria-current="{str(position == query).lower()}"{clickable({"position": position})}>'
        f"{escape(layout.label(position))}</button>"
        for position in layout.columns()
    )
    return f'<p class="strip">{"".join(buttons)}</p>'
