"""Mending words that a PDF breaks: at the ends of lines, and where its fonts name the wrong characters."""

import io
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from functools import cached_property

import pypdfium2 as pdfium

from engines.worker.backends.documents.layout import TextRun
from engines.worker.backends.documents.omissions import Omission
from engines.worker.backends.documents.pdf.glyphs import UNMAPPED

MAX_UNMAPPED = 0.05  # as a share of a page's characters
RARE_LATIN = re.compile("[\u0100-\u02af]")  # no language is written mostly in these
GAP_IN_WORD = re.compile(rf"[^\W\d]{Omission.SYMBOL}|{Omission.SYMBOL}[a-z]")
HEAD = re.compile(r"[^\W\d_]+$")
# A hyphen between letters at the end of a line. The next line must not be a table's row.
BREAK = re.compile(r"([-\u2010\xad])(?<=[^\W\d_].)\n(?=([^\W\d_]++)(?![^\n]* \| ))")
PUNCTUATION = ".,;:!?()[]\"'“”‘’«»"
CONJUNCTIONS = {"and", "or", "to", "und", "oder", "bzw", "en", "of", "och", "og"}  # as in "pre- and post-war"
ENDING = re.compile(r"(?:ments?|[ts]ions?|ings?|ness|ly|ity|ties|tive|ous|ance|ence|tures?|ers?|ed|ung(?:en)?)$")


def is_garbled(text: str) -> bool:
    if text.isascii():
        return False
    unmapped = text.count(Omission.SYMBOL) - len(re.findall(f"{Omission.SYMBOL}(?<!\\S.)(?!\\S)", text))  # not bullets
    return unmapped > max(2, MAX_UNMAPPED * len(text)) or len(RARE_LATIN.findall(text)) > max(5, 0.6 * len(text))


def needs_mending(runs: Sequence[TextRun]) -> bool:
    text = " ".join(run.text for run in runs)
    return Omission.SYMBOL in text and bool(GAP_IN_WORD.search(text) or is_garbled(text))


def mended(runs: Sequence[TextRun], pdf: pdfium.PdfDocument, index: int, corner: tuple[float, float]) -> list[TextRun]:
    """liteparse finds most missing characters by their glyphs' names. `corner` is where it sees the page begin."""
    import liteparse  # which few files need

    file = io.BytesIO()
    with closing(pdfium.PdfDocument.new()) as single:
        single.import_pages(pdf, [index])
        single.save(file)
    try:
        parser = liteparse.LiteParse(ocr_enabled=False, quiet=True, emit_word_boxes=True)
        words = [
            word for page in parser.parse(file.getvalue()).pages for item in page.text_items for word in item.words
        ]
    except liteparse.ParseError:
        return list(runs)
    middles = [(corner[0] + word.x + word.width / 2, corner[1] + word.y + word.height / 2, word.text) for word in words]

    def mend(run: TextRun) -> TextRun:
        text = " ".join(text for x, y, text in middles if run.left < x < run.right and run.top < y < run.bottom)
        # It may also just drop what it cannot name.
        is_whole = len(text.replace(" ", "")) >= len(run.text.replace(" ", "")) or len(text) >= len(run.text)
        return replace(run, text=text) if is_whole and not UNMAPPED.search(text) else run

    return [mend(run) if Omission.SYMBOL in run.text else run for run in runs]


class Hyphens:
    """Tells a word that was broken from one that has a hyphen, by how the same document writes it elsewhere."""

    def __init__(self, text: str) -> None:
        self._lines = text.count("\n")
        text = text.lower()
        halves = [_halves(found) for found in BREAK.finditer(text)]
        self._broken = {head + tail for head, tail in halves}
        self._words: Counter[str] = Counter()
        for word, count in Counter(text.split() if halves else ()).items():
            self._words[word.strip(PUNCTUATION)] += count
        self._words -= Counter(tail for _, tail in halves)

    def join(self, text: str) -> str:
        return BREAK.sub(self._hyphen, text).replace("\xad", "-")

    @cached_property
    def _breaks_words(self) -> bool:
        """Word processors break no words unless they are told to, and then a hyphen at a line's end is real."""
        return len(self._broken) >= max(3, self._lines / 50) or any(word in self._words for word in self._broken)

    def _hyphen(self, found: re.Match[str]) -> str:
        """What is to stand between the halves."""
        head, tail = _halves(found)
        whole, hyphenated = (self._words[f"{head}{mark}{tail}".lower()] for mark in ("", "-"))
        if whole != hyphenated:
            is_broken = whole > hyphenated
        elif tail in CONJUNCTIONS:
            return found[0]
        else:
            are_words = min(len(head), len(tail)) > 2 and head.lower() in self._words and tail in self._words
            is_broken = tail.islower() and (
                found[1] == "\xad" or bool(ENDING.match(tail)) or (self._breaks_words and not are_words)
            )
        return "" if is_broken else "-"


def _halves(found: re.Match[str]) -> tuple[str, str]:
    return HEAD.findall(found.string[max(0, found.start() - 40) : found.start()])[-1], found[2]
