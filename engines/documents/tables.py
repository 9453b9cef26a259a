"""Declining a sum or a count over a table that is too long for the model to be given whole."""

from collections.abc import Iterator
from dataclasses import replace

from engines.documents.index import Index, content_terms
from engines.documents.passages import is_row
from engines.documents.questions import AGGREGATE
from engines.types.documents import Document, Sources
from engines.types.errors import BadInput
from engines.types.events import Delta, Finished, Started, TextEvent
from engines.types.requests import Generate

TABLE_SHARE = 0.8  # of a document's passages that must hold rows for it to count as a table
DECLINED = (
    "I cannot work that out. It needs every row of {name}, which is too long to be read whole. "
    "Use a spreadsheet for sums, counts and comparisons, or ask about a single row."
)


def needs_every_row(question: str, document: Document, index: Index) -> bool:
    """Whether a question adds up, counts or compares a table's rows, and no row states the result."""
    operation = AGGREGATE.search(question)
    passages = index.passages
    if not operation or sum(bool(each.header) or is_row(each.text) for each in passages) < TABLE_SHARE * len(passages):
        return False
    # The question's words that stand in cells pick out rows. The rest name columns, or are not in the table.
    columns = content_terms(
        " ".join({passage.header for passage in passages}).strip() or document.text.split("\n", 1)[0]
    )
    values = {term for term in content_terms(question) - columns if any(f" {term} " in each for each in index.terms)}
    if not values:
        return True
    holders = (
        each for each, terms in zip(passages, index.terms, strict=True) if all(f" {v} " in terms for v in values)
    )
    rows = (row for passage in holders for row in passage.text.splitlines() if values <= content_terms(row))
    first, second = next(rows, None), next(rows, None)
    is_stated = bool(values & content_terms(operation[0]))  # as in a row named "Total"
    return first is None or (second is not None and not is_stated)


def declined(request: Generate, sources: Sources, table: Document) -> Iterator[TextEvent]:
    """An answer that no model wrote. Where the answer must have a fixed form, it is an error instead."""
    text = DECLINED.format(name=table.name)
    if request.sampling.grammar or request.sampling.json_schema is not None or request.options.must_call:
        raise BadInput(text)
    yield replace(sources, passages=(), quote=None, unsupported=())
    yield Started(0)
    for index in range(request.options.n):
        yield Delta(text, index=index)
        yield Finished("stop", 0, 0, index=index)
