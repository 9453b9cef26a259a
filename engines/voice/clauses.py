"""Cutting Markdown into clauses while it is being written.

The first clause is short, so that speech starts soon. Each gives time to write and voice a longer one, until they are
whole sentences. The cuts do not depend on the pieces in which the text arrives.
"""

import re
from dataclasses import dataclass
from typing import Literal

from engines.types.voice import Clause

# In characters. A comma ends a clause that has as many as all before it, within these bounds.
SHORTEST = 10
LONG_ENOUGH = 120
# How much longer a clause must be for a poorer cut: before a joining word, at any space, and anywhere.
AT_JOINING_WORD = 35
AT_SPACE = 200
ANYWHERE = 1000

_FENCE = re.compile(r"[ \t>]*(?:(?:[-*+]|\d+[.)]) +)?(?:(?P<code>`{3,}(?=[^`]*$)|~{3,})|(?:\$\$|\\\[)\s*$)")
_CLOSERS = r"""["'”’»)\]*_]*"""
# Each gap is known to have ended, since the next word has begun.
_GAP = re.compile(r"[^\S\n]*+\n(?=[\s\S])|[^\S\n]++(?=\S)|(?<=[。！？，；、])(?=[^\s”」』）])")
_SENTENCE_END = re.compile(rf"[.!?…。！？।؟]{_CLOSERS}$")
_COMMA = re.compile(rf"[,;:—，；、،]{_CLOSERS}$")
_ABBREVIATION = re.compile(
    r"(?:\b(?:Mrs?|Ms|Dr|Prof|St|Mt|Jr|Sr|vs|cf|approx|e\.g|i\.e|[A-Z])|^[\s#>*_]*\d{1,3})\.[*_]*$"
)
_BEFORE_NUMBER = re.compile(r"\b(?:No|Fig|pp?|ca?|Jan|Feb|Mar|Apr|Jun|Jul|Aug|Sept?|Oct|Nov|Dec)\.$")
_JOINING_WORD = re.compile(r"(?:and|but|or|because|which|that|who|where|when|while|with|for|from|by|as|in|to)\s")
_WHOLE_WORD = re.compile(r"\S{8}|\S*\s")  # or enough of one to tell that it joins nothing
_UNCLOSED = re.compile(r"\[[^\]]*$|\]\([^)]*$|\\\((?!.*\\\))|\$[\\a-zA-Z][^$]*$|^[^`]*(?:`[^`]*`[^`]*)*`[^`]*$")


@dataclass
class Bookmark:
    """All that a splitter remembers of the clauses that it has given."""

    opens_line: bool = True  # the next clause does
    closing: str = ""  # the mark that will close the block which that clause is in
    spoken: int = 0  # characters of prose


class ClauseSplitter:
    """Give it a text piece by piece. The clauses that it returns add up to that text."""

    def __init__(self, bookmark: Bookmark | None = None) -> None:
        self.bookmark = bookmark or Bookmark()
        self._text = ""  # since the start of the clause that the last call left unfinished
        self._offset = 0  # of that text in the whole
        self._start = 0  # of the present clause, in that text

    def add(self, text: str, *, last: bool = False) -> list[Clause]:
        """The clauses that are now whole."""
        self._offset += self._start
        self._text = self._text[self._start :] + text
        self._start = 0
        clauses = []
        while self._start < len(self._text) and (clause := self._next(last)):
            clauses.append(clause)
        return clauses

    def _next(self, last: bool) -> Clause | None:
        rest = self._text[self._start : self._start + ANYWHERE]
        is_final = last or len(rest) == ANYWHERE  # waiting would show no more of this clause
        line = "".join(rest.partition("\n")[:2])
        fence = _FENCE.match(line) if self.bookmark.opens_line else None
        if not self.bookmark.closing and not fence:
            length = self._prose_length(rest, is_final)
            self.bookmark.spoken += len(rest[:length].strip())
            return self._cut(rest[:length], "prose") if length else None
        if not line.endswith("\n") and not is_final:
            return None
        if fence and not self.bookmark.closing:
            self.bookmark.closing = fence["code"] or ("$$" if "$$" in line else "\\]")
            return self._cut(line, "code" if fence["code"] else "formula")
        if line.rstrip().endswith(self.bookmark.closing):
            self.bookmark.closing = ""
        return self._cut(line, "silent")

    def _prose_length(self, rest: str, is_final: bool) -> int:
        """0 while more text is needed to tell."""
        enough = min(max(SHORTEST, self.bookmark.spoken), LONG_ENOUGH)
        for gap in _GAP.finditer(rest):
            before = rest[: gap.start()]
            following = rest[gap.end()]
            if "\n" in gap[0]:
                if before[-1:].isalpha() and following.islower():  # the line was only wrapped
                    continue
                return gap.end()
            is_cut = _ends_sentence(before, following) or len(before) >= enough + AT_SPACE
            # The comma of "May 4, 2020" is no pause.
            is_cut |= len(before) >= enough and bool(_COMMA.search(before[-5:])) and not following.isdigit()
            if not is_cut and self.bookmark.spoken < LONG_ENOUGH and len(before) >= enough + AT_JOINING_WORD:
                if not is_final and not _WHOLE_WORD.match(rest, gap.end()):
                    return 0
                is_cut = before[-1].isalpha() and bool(_JOINING_WORD.match(rest, gap.end()))
            if is_cut and not _UNCLOSED.search(before):
                return gap.end()
        return len(rest) if is_final else 0

    def _cut(self, text: str, kind: Literal["prose", "code", "formula", "silent"]) -> Clause:
        clause = Clause(text, self._offset + self._start, kind, self.bookmark.opens_line)
        self._start += len(text)
        self.bookmark.opens_line = text.endswith("\n")
        return clause


def _ends_sentence(before: str, following: str) -> bool:
    if following.islower() or not _SENTENCE_END.search(before[-5:]):
        return False
    return not _ABBREVIATION.search(before) and not (following.isdigit() and _BEFORE_NUMBER.search(before))
