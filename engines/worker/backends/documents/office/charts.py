"""Charts in Word files and slides, which anydoc reads as a table of their saved values."""

from engines.worker.backends.documents.omissions import Omission
from engines.worker.backends.documents.package import Element, Package, add, text_of

MAX_POINTS = 10_000  # in one series


def align_charts(package: Package, part: str) -> None:
    """Mend the charts that a part shows. One that is no table, such as a scatter plot, keeps only its title."""
    for chart in map(package.xml, package.linked(part, "chart")):
        series = chart.findall(".//{*}ser")
        categories = {tuple(value.text for value in each.iterfind("{*}cat//{*}v")) for each in series}
        if len(categories) == 1 and all(categories) and chart.find(".//{*}lvl") is None:
            for points in chart.iter("{*}numCache", "{*}strCache"):
                _fill_blanks(points)
        else:
            title = " ".join(map(text_of, chart.findall("{*}chart/{*}title")))
            chart.clear()
            add(chart, "title", title + Omission.OBJECT)


def _fill_blanks(points: Element) -> None:
    """A blank value has no point, and anydoc would move the later values up into its place."""
    expected = 0
    for point in points.findall("{*}pt"):
        index = min(int(point.get("idx", expected)), MAX_POINTS)
        for _ in range(expected, index):
            point.addprevious(add(points, "pt/v").getparent())
        expected = max(expected, index + 1)
