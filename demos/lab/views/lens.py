"""The lens: a heat map of layers by positions, and one token's rise through the layers."""

from collections.abc import Iterable, Sequence

from demos.lab.views.layout import Layout, Parts, headline, invitation, notice, quoted
from demos.lab.views.plots import Cell, Plot, Table, heat_map, line_chart, overlay
from engines import Lens


def lens_view(lens: Lens, layout: Layout, layer: int, control: Lens | None) -> Parts:
    """`control` is of the prompt with its slots left out, and `layer` is the one to lay over a picture."""
    parts: Parts = [headline(_verdict(lens)), *map(notice, lens.notices)]
    layer = min(layer, len(lens.tokens) - 1)
    for slot, run in layout.patches():
        title = f"What each patch of {{{slot}}} would predict at layer {layer}"
        cells = [_cell(lens, layer, position) for position in run]
        parts.append(overlay("lens-picture", title, layout.pictures[slot], cells, _table(lens, layout, [layer], run)))
    if lens.pinned:
        parts.append(_pinned_chart(lens, control))
    parts += [layout.left_out(), _map("lens", lens, layout), invitation("Click a token to follow it.")]
    if control:
        bare = _map("lens-without-slots", control, Layout(control.positions, (), {}))
        parts += ["<details><summary>With the slots left out</summary>", bare, "</details>"]
    return parts


def _verdict(lens: Lens) -> str:
    last = len(lens.tokens) - 1
    answer = lens.likeliest(last)
    first = next(layer for layer in range(last + 1) if lens.likeliest(layer) == answer)
    chance = lens.probabilities[last, -1, 0]
    return f"The model goes on with {quoted(answer)} ({chance:.0%}). It first leads at layer {first} of {last}."


def _pinned_chart(lens: Lens, control: Lens | None) -> Plot:
    lenses = {"with the rows": lens, "with the slots left out": control} if control else {"this prompt": lens}
    lines = {name: list(enumerate(each.pinned_probabilities[:, -1, 0].tolist())) for name, each in lenses.items()}
    title = f"The probability of {quoted(lens.texts[lens.pinned[0]])} at the last position, by layer"
    return line_chart("followed-token", title, ("layer", "probability"), lines, (len(lens.tokens) - 1, 1))


def _map(name: str, lens: Lens, layout: Layout) -> Plot:
    columns = layout.columns()
    layers = range(len(lens.tokens))
    rows = {str(layer): [_cell(lens, layer, position) for position in columns] for layer in reversed(layers)}
    shade = f"the probability of {quoted(lens.texts[lens.pinned[0]])}" if lens.pinned else "its probability"
    labels = [layout.label(position) for position in columns]
    table = _table(lens, layout, layers, columns)
    return heat_map(name, f"Each state's next token, shaded by {shade}", "Layer", labels, rows, table)


def _cell(lens: Lens, layer: int, position: int) -> Cell:
    texts = [lens.texts[token] for token in lens.tokens[layer, position].tolist()]
    chances = lens.probabilities[layer, position].tolist()
    heat = float(lens.pinned_probabilities[layer, position, 0]) if lens.pinned else chances[0]
    tip = ", ".join(f"{quoted(text)} {chance:.0%}" for text, chance in zip(texts, chances, strict=True))
    return Cell(heat, texts[0].strip() or quoted(texts[0]), tip, {"pin": texts[0]})


def _table(lens: Lens, layout: Layout, layers: Iterable[int], positions: Sequence[int]) -> Table:
    followed = [f"probability of {lens.texts[token]!r}" for token in lens.pinned]
    rows = [
        (
            *(layer, position, layout.text(position), lens.likeliest(layer, position)),
            float(lens.probabilities[layer, position, 0]),
            *lens.pinned_probabilities[layer, position].tolist(),
        )
        for layer in layers
        for position in positions
    ]
    return [("layer", "position", "token", "predicted", "probability", *followed), *rows]
