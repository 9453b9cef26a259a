"""What a question's wording shows: the files that it names, and whether it asks for a summary, a sum or a fact.

These are guesses. `Sources` reports the files and the summary, and `AnswerOptions` overrides both.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from engines.documents.index import content_terms
from engines.documents.passages import sentence_spans
from engines.types.documents import Document

MAX_WORDING_CHARS = 2000  # that are read, from a question's end

_WORD = r"[\w'’.-]+"
_DETERMINER = r"(?:the|my|our|der|die|das|de[mn]|mein\w*)"
_DEMONSTRATIVE = r"(?:this|that|diese\w*)"
_PREPOSITION = r"(?:on|in|from|according to|auf|aus|laut)"
# "On the receipt" and "this receipt" say where the answer is. "The rent" may only happen to be in a file's name.
MENTION = re.compile(
    rf"\b(?:(?P<place>{_PREPOSITION} {_DETERMINER}|{_DEMONSTRATIVE}|im)|{_DETERMINER})"
    rf" (?=(?P<words>{_WORD}( {_WORD})?))",
    re.IGNORECASE,
)
SEVERAL = re.compile(r"\b(these|both|compare|(all|each)( of)?( the)? (files?|documents?)|beiden?|vergleich\w*)\b", re.I)
KINDS: dict[str, Callable[[Document], bool]] = {
    "photo photograph picture image colour color foto bild farbe": lambda file: not file.mostly_text,
    "photo photograph picture image scan screenshot receipt foto bild beleg kassenbon quittung": (
        lambda file: file.is_picture and file.mostly_text
    ),
    "spreadsheet workbook": lambda file: any(page.is_sheet for page in file.pages),
    "slides presentation folien": lambda file: any(page.label.startswith("slide ") for page in file.pages),
    "document dokument": lambda file: not file.is_picture,
}

_WHOLE = (
    r"(?:it|everything|both|(?:this|that|these)(?: [\w.-]+){0,2}?|[\w-]+\.\w{2,4}"
    r"|(?:the|my) (?:whole |entire |attached )?(?P<noun>[\w-]+))"
)
_MANNER = (
    r"(?:,? (?:please|briefly|for me|(?:in|as|using|for) (?!.*\b(?:section|chapter|clause|page \d))[\w -]{1,40})){0,3}"
)
_SUMMARY = r"(?:\w+ ){0,2}?(?:summary|overview|tl;?dr|gist|(?:main|key) (?:points|ideas|takeaways))"
SUMMARY_REQUESTS = [
    re.compile(rf"(?:(?:please|(?:can|could|would) you|briefly),? )*(?:{request}){_MANNER}", re.IGNORECASE)
    for request in (
        rf"(?:summari[sz]e|sum up)(?: {_WHOLE})?|sum (?:it|this) up",
        rf"(?:(?:give|write|make|provide|list)(?: me)? |what(?:'s| is| are) |i (?:want|need) |an? |(?=\S+( \S+)?$))"
        rf"{_SUMMARY}(?: of {_WHOLE})?",
        rf"what(?:['’]s| is| are) {_WHOLE} about",
        r"(?:bitte )?(?:zusammenfassung|zusammenfassen|worum geht es(?: hier)?"
        r"|fasse? (?:es |das |(?:das|den|die|diese\w*) \w+ )?(?:bitte |kurz |in [\w ]{1,30} ){0,3}zusammen)",
        r"(?:résum\w+|resum(?:e|en|ir)|riassu\w+)(?: (?:ce|cette|le|este|esto|el|questo|il)(?: \w+)?)?",
        r"请?(?:总结|摘要)(?:一下)?|要約(?:して(?:ください)?)?",
    )
]
DOCUMENT_NOUNS = (
    "file files document documents text pdf paper article report book letter email e-mail contract lease agreement "
    "manual transcript recording meeting slides presentation attachment content contents page story"
)
# A small model that answers in its own words often names the wrong one of two things. It also answers in the language
# of its instruction, so each goes with that language's commonest words, and other languages get none.
INSTRUCTIONS = {
    "Answer in one full sentence, in the words of the document.": (
        "what|which|who|whom|whose|when|where|why|how|the|does|did"
    ),
    "Antworte in einem ganzen Satz, mit den Worten des Dokuments.": (
        "welche[mnrs]?|wie|wer|wen|wem|wann|wo|warum|ist|sind|wurden?|werden|wird|der|die|das|eine?|von|für"
    ),
}
AT_LENGTH = re.compile(r"\b(how (do|can|should|to)|explain|describe|list|all|steps|in detail|erklär\w*|alle)\b", re.I)
AGGREGATE = re.compile(
    r"\b(sum|total|add up|altogether|average|mean|median|count|how many|number of|highest|lowest|largest|smallest"
    r"|biggest|most|least|cheapest|maximum|minimum|summe|gesamt\w*|insgesamt|durchschnitt\w*|wie viele|anzahl"
    r"|höchste\w*|niedrigste\w*)\b",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Mention:
    """A file that a question names."""

    file: int  # its position
    is_place: bool  # the question says that the answer is there


def asks_for_summary(question: str, files: Sequence[Document] = ()) -> bool:
    """Whether the whole message is a request for a summary of whole files. One with no words is."""
    if len(question) > MAX_WORDING_CHARS:
        return False
    wording = " ".join(question.split()).rstrip("?!.。 ")
    names = content_terms(" ".join([DOCUMENT_NOUNS, *(file.name for file in files)]))
    requests = filter(None, (request.fullmatch(wording) for request in SUMMARY_REQUESTS))
    return not wording or any(content_terms(each.groupdict().get("noun") or "") <= names for each in requests)


def asks_for_a_fact(question: str) -> bool:
    """Whether a message is one question and nothing more, and does not ask for steps or a list."""
    return question.rstrip().endswith("?") and len(sentence_spans(question)) == 1 and not AT_LENGTH.search(question)


def how_to_answer(question: str) -> str:
    """An instruction for a question that asks for a fact, or else nothing."""
    counts = {each: len(re.findall(rf"\b(?:{words})\b", question, re.I)) for each, words in INSTRUCTIONS.items()}
    return max(counts, key=lambda each: counts[each]) if asks_for_a_fact(question) and any(counts.values()) else ""


def mentions(question: str, files: Sequence[Document], attached_in: Sequence[int]) -> Iterator[Mention]:
    """The files that a question names, by a word of their names or by their kind.

    `attached_in` has the turn of each. Of files that a phrase fits equally well, it means those attached last.
    """
    question = question[-MAX_WORDING_CHARS:]
    names = [content_terms(file.name) for file in files]
    kinds = [content_terms(" ".join(nouns for nouns, is_kind in KINDS.items() if is_kind(file))) for file in files]
    asked = content_terms(question)
    for position, file in enumerate(files):
        if "." in file.name and re.search(rf"(?<![\w.-]){re.escape(file.name)}(?!\w)", question, re.IGNORECASE):
            yield Mention(position, is_place=True)
    for phrase in MENTION.finditer(question):
        words = content_terms(phrase["words"])
        fits = {
            position: (len(asked & name), attached_in[position])
            for position, name in enumerate(names)
            if words & (name | kinds[position])
        }
        best = max(fits.values(), default=None)
        yield from (Mention(position, bool(phrase["place"])) for position, fit in fits.items() if fit == best)
