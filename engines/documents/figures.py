"""Finding the figures and dates of an answer that its sources lack, however either of them writes them."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

# English, German, French, Spanish and Italian.
MONTHS = (
    "jan|january|januar|jänner|janvier|enero|gennaio",
    "feb|february|februar|février|febrero|febbraio",
    "mar|march|märz|mars|marzo",
    "apr|april|avril|abril|aprile",
    "may|mai|mayo|maggio",
    "jun|june|juni|juin|junio|giugno",
    "jul|july|juli|juillet|julio|luglio",
    "aug|august|août|agosto",
    "sep|sept|september|septembre|septiembre|settembre",
    "oct|okt|october|oktober|octobre|octubre|ottobre",
    "nov|november|novembre|noviembre",
    "dec|dez|december|dezember|décembre|diciembre|dicembre",
)
MONTH_NUMBERS = {name: number for number, names in enumerate(MONTHS, 1) for name in names.split("|")}
SMALL_NUMBERS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen twenty",
    "null eins zwei drei vier fünf sechs sieben acht neun zehn elf zwölf",
)
TENS = ("thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety", "hundred")
NUMBER_WORDS = {word: number for words in SMALL_NUMBERS for number, word in enumerate(words.split())}
NUMBER_WORDS |= {word: 10 * tens for tens, word in enumerate(TENS, 3)}
SCALES = {"thousand": 3, "million": 6, "millionen": 6, "billion": 9, "milliarde": 9, "milliarden": 9}  # powers of ten

_MONTH = "|".join(MONTH_NUMBERS)
_ORDINAL = r"(?:st|nd|rd|th|er)"
_YEAR = r"(?:,? (?:de )?(?P<{}>\d{{4}}))"
FIGURE = re.compile(
    rf"""(?P<numeric_date>\d{{4}}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3(?:\d{{4}}|\d\d))(?![-/.]?\d)"""
    rf"|(?P<day>\d\d?)(?:{_ORDINAL}|\.)? (?:of |de )?(?P<month>{_MONTH})\b{_YEAR.format('year')}?(?!\d)"
    rf"|\b(?P<month_first>{_MONTH})\.?(?= \d)(?: (?P<day_second>\d\d?){_ORDINAL}?\b(?![.,:]\d))?"
    rf"{_YEAR.format('year_last')}?\b(?<!\W)(?(day_second)|(?(year_last)|(?!)))"
    r"|(?P<hour>\d\d?):(?P<minute>\d\d)(?::\d\d)?(?!\d)"
    r"|(?P<number>\d{1,3}(?:[ '’]\d{3}(?!\d))+(?:[.,]\d+)?|\d+(?:[.,]\d+)*)"
    rf"(?: (?P<scale>{'|'.join(SCALES)})\b)?",
    re.IGNORECASE,
)
# A number, by its decimal mark. In India, groups after the first have two digits.
NOTATIONS = {
    ".": re.compile(r"(?:\d+|[1-9]\d{0,2}(?:[, '’]\d{2,3})*[, '’]\d{3})(?:\.\d+)?"),
    ",": re.compile(r"(?:\d+|[1-9]\d{0,2}(?:[. '’]\d{3})+)(?:,\d+)?"),
}
LIST_NUMBER = re.compile(r"(?m)^[ \t#*>]*(\d{1,3})[.)]\**[ \t]+(?=\S)")
SMALL_DIGITS = re.compile("[⁰¹²³⁴⁵⁶⁷⁸⁹₀-₉]+")
SPACE = re.compile(r"\s")


@dataclass(frozen=True)
class Date:
    """Any part but the month may be unstated."""

    year: int | None  # of two digits, if that is how it was written
    month: int
    day: int | None


Value = Decimal | Date | str  # a number, a date, or what is compared as text: a time, or a version such as 1.2.3


def unsupported(answer: str, source: str) -> list[str]:
    """The answer's figures and dates that the source lacks, each once and as the answer writes it."""
    known = _Known(source)
    numbering = _list_numbers(answer)
    figures = (figure for figure in FIGURE.finditer(SPACE.sub(_plain_space, answer)) if figure.start() not in numbering)
    return list(dict.fromkeys(answer[figure.start() : figure.end()] for figure in figures if not known.has(figure)))


class _Known:
    """Every value that a source can be read as stating."""

    def __init__(self, source: str) -> None:
        source = SMALL_DIGITS.sub(lambda digits: f" {unicodedata.normalize('NFKC', digits[0])} ", source)
        words = re.findall(r"\w+", source.casefold())
        self._values: set[Value] = {Decimal(NUMBER_WORDS[word]) for word in words if word in NUMBER_WORDS}
        for figure in FIGURE.finditer(" ".join(source.split())):
            self._values.update(_readings(figure), *map(_numbers, _parts(figure)))
            if time := re.fullmatch(r"(\d\d?)\.(\d\d)", figure[0]):  # as in 9.00 Uhr
                self._values.add(_time(*time.groups()))
        self._dates = [value for value in self._values if isinstance(value, Date)]
        self._values.update(Decimal(2000 + date.year) for date in self._dates if date.year and date.year < 100)

    def has(self, figure: re.Match[str]) -> bool:
        readings = list(_readings(figure))
        if any(self._has_date(each) if isinstance(each, Date) else each in self._values for each in readings):
            return True
        # Digits with spaces or commas between them may be several numbers.
        is_list = figure["number"] and (" " in figure["number"] or not _numbers(figure["number"]))
        parts = re.split("[ ,]", figure["number"]) if is_list else []
        return len(parts) > 1 and all(_numbers(part) & self._values for part in parts)

    def _has_date(self, date: Date) -> bool:
        """A source often states the year once, and then only days and months."""
        for known in self._dates:
            if known.month != date.month or date.day not in (None, known.day):
                continue
            if date.year is None or (known.year is None and Decimal(date.year) in self._values):
                return True
            if known.year is not None and _same_year(known.year, date.year):
                return True
        return False


def _readings(figure: re.Match[str]) -> Iterator[Value]:
    """All that a figure may mean: 1,234 is a thousand times more in England than in Germany."""
    if number := figure["number"]:
        yield number
        yield from _numbers(number)
        if figure["scale"]:
            yield from (value.scaleb(SCALES.get(figure["scale"].casefold(), 0)) for value in _numbers(number))
    elif figure["hour"]:
        yield _time(figure["hour"], figure["minute"])
    elif written := figure["numeric_date"]:
        yield written
        yield from _numeric_dates(written)
    else:
        day = figure["day"] or figure["day_second"]
        year = figure["year"] or figure["year_last"]
        month = MONTH_NUMBERS.get((figure["month"] or figure["month_first"]).casefold(), 0)
        yield Date(int(year) if year else None, month, int(day) if day else None)


def _numbers(written: str) -> set[Decimal]:
    marks = (mark for mark, notation in NOTATIONS.items() if notation.fullmatch(written))
    return {Decimal(re.sub(rf"[^\d{mark}]", "", written).replace(mark, ".")) for mark in marks}


def _parts(figure: re.Match[str]) -> list[str]:
    """The numbers inside a figure that an answer may give alone, such as a date's year. Not 83 of 8,83."""
    number = figure["number"]
    if number and _numbers(number):
        return number.split()
    return [*re.findall(r"\d+", figure[0]), *figure[0].split(",")]


def _numeric_dates(written: str) -> list[Date]:
    first, second, third = map(int, re.findall(r"\d+", written))
    if written[:4].isdigit():
        return [Date(first, second, third)]
    day_first = Date(third, second, first)
    return [day_first] if "." in written else [day_first, Date(third, first, second)]  # Americans use no dots


def _same_year(one: int, other: int) -> bool:
    return one == other or (min(one, other) < 100 and one % 100 == other % 100)


def _time(hour: str, minute: str) -> str:
    """On a clock of twelve hours, so that 15:59 is 3:59 pm."""
    return f"{int(hour) % 12}:{minute}"


def _list_numbers(answer: str) -> set[int]:
    """Where the numbers of a list's items start. Each is 1, or follows on from an earlier one."""
    starts = set()
    expected = {1}
    for item in LIST_NUMBER.finditer(answer):
        if int(item[1]) in expected:
            starts.add(item.start(1))
            expected.add(int(item[1]) + 1)
    return starts


def _plain_space(space: re.Match[str]) -> str:
    """No-break and thin spaces group digits as a plain one does. A new line joins nothing."""
    return "\n" if space[0] == "\n" else " "
