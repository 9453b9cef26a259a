"""A receipt's total and date, found by their labels.

A receipt has no sentences, so the reranker finds nothing on one in another language than the question's.
A small model that is given all of it then takes the cash or the tax for the total.
"""

import re

from engines.documents.passages import sentences, whole_pages
from engines.types.documents import Document, Passage

MAX_RECEIPT_CHARS = 10_000
_OF_IT = r"(?: (?:on|of|for|in|from|auf|des|dieses) (?:\w+ ){0,2}(?:receipt|bill|invoice|purchase|\w*bons?|belegs?))?"
ASKS_TOTAL = re.compile(
    r"(?:(?:what|how much)(?:['’]s| is| was) )?(?:the )?(?:grand )?total(?: amount| price| cost| sum)?(?: paid| due)?"
    rf"{_OF_IT}|how much (?:did i (?:pay|spend)|was (?:paid|spent))(?: in total)?{_OF_IT}"
    rf"|wie hoch ist (?:die summe|der gesamtbetrag){_OF_IT}",
    re.IGNORECASE,
)
ASKS_DATE = re.compile(rf"(?:what(?:['’]s| is| was) )?(?:the )?date{_OF_IT}", re.IGNORECASE)
# Surest first: a till also prints a "sum" under its table of taxes.
TOTAL_LINES = [
    re.compile(rf"^\W*(?:{labels})\b\W{{0,80}}(?:[a-z]{{3,4}}\W{{0,80}})?[\d.,]{{1,15}}[.,]\d\d\b", re.IGNORECASE)
    for labels in (
        "zu zahlen|amount due|balance due|(?:net )?à payer|te betalen|a pagar",
        "summe|gesamt(?:betrag|summe)?|totale?|totaal|importe",
    )
]
DATE = re.compile(r"(?<![\d.])(?:\d\d?([./])\d\d?\1(?:\d\d){1,2}|\d{4}-\d\d-\d\d)(?![\d.])")


def labelled_line(question: str, document: Document, file: int) -> Passage | None:
    """The line that a bare question for the total or the date asks for, if there is exactly one."""
    if not document.is_picture or len(document.text) > MAX_RECEIPT_CHARS:
        return None
    wording = " ".join(question.split()).rstrip("?. ")
    patterns = TOTAL_LINES if ASKS_TOTAL.fullmatch(wording) else [DATE] if ASKS_DATE.fullmatch(wording) else []
    for pattern in patterns:
        lines = (line for page in whole_pages(document, file) for line in sentences(document, page))
        if found := [line for line in lines if pattern.search(line.text)]:
            return found[0] if len(found) == 1 else None
    return None
