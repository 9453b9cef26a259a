"""The lens: a heat map of layers by positions, and one token's rise through the layers."""

from demos.lab.views.charts import Cell, Layout, caption, headline, heat_map, line_chart, overlay, quoted
from engines import Lens


def lens_html(lens: Lens, layout: Layout, layer: int, control: tuple[Lens, Layout] | None) -> str:
    """`control` is the prompt with its slots left out, and `layer` the one to lay over a picture."""
    parts = [headline(_verdict(lens))]
    layer = min(layer, len(lens.tokens) - 1)
    for slot, run in layout.patches():
        parts.append(caption(f"What each patch of {{{slot}}} would predict at layer {layer}"))
        parts.append(overlay(layout.pictures[slot], [_cell(lens, layer, position) for position in run]))
    if lens.pinned:
        parts.append(_pinned_chart(lens, control[0] if control else None))
    shade = f"the probability of {quoted(lens.texts[lens.pinned[0]])}" if lens.pinned else "its probability"
    parts.append(caption(f"Each state's next token, shaded by {shade}. Click a token to pin it."))
    parts.append(_map(lens, layout))
    if control:
        parts.append(f"<details><summary>With the slots left out</summary>{_map(*control)}</details>")
    return "".join(parts)


def _verdict(lens: Lens) -> str:
    last = len(lens.tokens) - 1
    answer = lens.likeliest(last)
    first = next(layer for layer in range(last + 1) if lens.likeliest(layer) == answer)
    chance = lens.probabilities[last, -1, 0]
    return f"The model goes on with {quoted(answer)} ({chance:.0%}). It first leads at layer {first} of {last}."


def _pinned_chart(lens: Lens, control: Lens | None) -> str:
    lenses = {"with the rows": lens, "with the slots left out": control} if control else {"this prompt": lens}
    lines = {name: list(enumerate(each.pinned_probabilities[:, -1, 0].tolist())) for name, each in lenses.items()}
    title = f"The probability of {quoted(lens.texts[lens.pinned[0]])} at the last position, by layer"
    return line_chart(title, lines, right=len(lens.tokens) - 1)


def _map(lens: Lens, layout: Layout) -> str:
    columns = layout.columns()
    layers = reversed(range(len(lens.tokens)))
    rows = {layer: [_cell(lens, layer, position) for position in columns] for layer in layers}
    return layout.left_out() + heat_map("Layer", map(layout.label, columns), rows)


def _cell(lens: Lens, layer: int, position: int) -> Cell:
    texts = [lens.texts[token] for token in lens.tokens[layer, position].tolist()]
    chances = lens.probabilities[layer, position].tolist()
    heat = float(lens.pinned_probabilities[layer, position, 0]) if lens.pinned else chances[0]
    tip = ", ".join(f"{quoted(text)} {chance:.0%}" for text, chance in zip(texts, chances, strict=True))
    return Cell(heat, texts[0].strip() or quoted(texts[0]), tip, action=f"pin={texts[0]}")
