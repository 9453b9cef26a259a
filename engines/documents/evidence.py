"""Checking a finished answer against its sources: the figures that they lack, and the place of each point."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace

from engines.documents.figures import unsupported
from engines.documents.index import Search
from engines.documents.passages import is_delimited, sentence_spans
from engines.types.documents import Document, Point, Sources
from engines.types.events import Delta, Finished, Started, TextEvent
from engines.types.requests import Generate

MAX_POINTS = 40
POINT_WORDS = 4  # a shorter line is a heading
POINT_COVERAGE = 0.3  # the least share of a point's words that its passage must have
LIST_MARK = re.compile(r"^(?:[-*•#]+|\d+[.)])\s+")


def with_evidence(
    events: Iterable[TextEvent],
    request: Generate,
    sources: Sources,
    documents: Collection[Document],
    search: Callable[[str], Search],
) -> Iterator[TextEvent]:
    """A request's events, with its Sources before the first answer starts, and again before the last one finishes."""
    answers: defaultdict[int, str] = defaultdict(str)
    unfinished = request.options.n
    for event in events:
        match event:
            case Started():
                yield sources
            case Delta():
                answers[event.index] += event.text
            case Finished():
                unfinished -= 1
        if isinstance(event, Finished) and not unfinished:
            figures = _unsupported("\n\n".join(answers.values()), request, sources, documents)
            points = tuple(_points(answers[0], search)) if sources.summary else ()
            yield replace(sources, unsupported=figures, points=points)
        yield event


def _unsupported(
    answer: str, request: Generate, sources: Sources, documents: Collection[Document]
) -> tuple[str, ...] | None:
    """None if the model was also given what is not text, such as a picture.

    What the model itself wrote, as notes or in an earlier answer, supports a figure only if the files have it too.
    """
    if not all(isinstance(part, str) for part in request.parts):
        return None
    own = [message.text for message in request.messages if message.role == "assistant"]
    given = [message.text for message in request.messages if message.role != "assistant"]
    given += (_cells_apart(passage.text) for passage in sources.passages if is_delimited(passage.document))
    figures = unsupported(answer, "\n".join(given))
    repeated = set(figures) - set(unsupported(answer, "\n".join(own)))
    has_notes = any(file.given == "notes" for file in sources.files)
    if not repeated and not has_notes:
        return tuple(figures)
    texts = [document.text for document in documents]
    texts += (_cells_apart(document.text) for document in documents if is_delimited(document.name))
    if has_notes:
        asked = [message.parts[-1] for message in request.messages if message.role != "assistant" and message.parts]
        return tuple(unsupported(answer, "\n".join([*texts, *map(str, asked)])))
    in_no_file = unsupported(answer, "\n".join(texts))
    return tuple(figure for figure in figures if figure not in repeated or figure in in_no_file)


def _cells_apart(rows: str) -> str:
    """In a CSV file, 5,100 is two numbers."""
    return rows.replace(",", " | ")


def _points(summary: str, search: Callable[[str], Search]) -> Iterator[Point]:
    for start, end in sentence_spans(summary)[:MAX_POINTS]:
        text = LIST_MARK.sub("", summary[start:end])
        found = search(text)
        if found.passages and len(found.weights) >= POINT_WORDS:
            closest = found.passages[found.ranking(None)[0]]
            if found.coverage(closest.text) >= POINT_COVERAGE:
                yield Point(text, closest)
