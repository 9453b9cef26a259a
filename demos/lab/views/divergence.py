"""Two models on one prompt: where their states part, and which predictions change."""

from demos.lab.views.layout import Layout, Parts, headline, quoted
from demos.lab.views.plots import Cell, Plot, heat_map, line_chart
from engines import Divergence, Lens

AXIS_TOPS = (0.004, 0.02, 0.04, 0.1, 0.2, 0.4, 1, 2)  # each has round quarters


def divergence_view(divergence: Divergence, layout: Layout) -> Parts:
    means = divergence.distances.mean(axis=1).tolist()
    top = next((top for top in AXIS_TOPS if top >= max(means)), max(means))
    title = "How far the second model's states lie from the first's, as a share of their length"
    lines = {"the mean over positions": list(enumerate(means))}
    count = f"{len(divergence.changed)} of {len(layout.positions)} positions"
    return [
        headline(f"The next token changes at {count}. The states part most at layer {means.index(max(means))}."),
        _predictions(divergence, layout),
        line_chart("distance-by-layer", title, ("layer", "distance"), lines, (len(means) - 1, top)),
        "<details><summary>By position</summary>",
        _distances(divergence, layout, title),
        "</details>",
    ]


def _predictions(divergence: Divergence, layout: Layout) -> Plot:
    lenses = {"first": divergence.first, "second": divergence.second}
    changed = divergence.changed.tolist()

    def prediction(lens: Lens, position: int) -> tuple[str, float]:
        return lens.likeliest(-1, position), float(lens.probabilities[-1, position, 0])

    def cell(lens: Lens, position: int) -> Cell:
        text, chance = prediction(lens, position)
        return Cell(-0.7 * (position in changed), quoted(text), f"{quoted(text)} {chance:.0%}")

    rows = {name: [cell(lens, position) for position in layout.columns()] for name, lens in lenses.items()}
    values = [
        (
            position,
            layout.text(position),
            *prediction(divergence.first, position),
            *prediction(lenses["second"], position),
        )
        for position in range(len(layout.positions))
    ]
    table = [("position", "token", "first", "its probability", "second", "its probability"), *values]
    labels = [layout.label(position) for position in layout.columns()]
    return heat_map("predictions", "Each model's next token. Orange has changed.", "Model", labels, rows, table)


def _distances(divergence: Divergence, layout: Layout, title: str) -> Plot:
    columns = layout.columns()
    by_layer = dict(enumerate(divergence.distances.tolist()))
    largest = max(float(divergence.distances.max()), 1e-9)
    rows = {
        str(layer): [Cell(distances[at] / largest, tip=f"{distances[at]:.1%}") for at in columns]
        for layer, distances in reversed(by_layer.items())
    }
    values = [(layer, at, layout.text(at), distances[at]) for layer, distances in by_layer.items() for at in columns]
    table = [("layer", "position", "token", "distance"), *values]
    labels = [layout.label(at) for at in columns]
    return heat_map("distances", f"{title}. Full shade is {largest:.1%}.", "Layer", labels, rows, table)
