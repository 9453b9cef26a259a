"""Figures and abbreviations that espeak reads wrongly in English, rewritten so that it reads them as a person would.

It needs no help with whole numbers, ordinals, decimals, percentages, most signs, or the names of files and sites.
"""

import re
from collections.abc import Callable

MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
# One, several, and the same for a hundredth.
CURRENCIES = {
    "$": ("dollar", "dollars", "cent", "cents"),
    "€": ("euro", "euros", "cent", "cents"),
    "£": ("pound", "pounds", "penny", "pence"),
    "¥": ("yen", "yen", "sen", "sen"),
    "₹": ("rupee", "rupees", "paisa", "paise"),
}
MAGNITUDES = {"k": "thousand", "m": "million", "b": "billion", "bn": "billion", "t": "trillion"}
UNITS = {
    "nm": "nanometre", "mm": "millimetre", "cm": "centimetre", "m": "metre", "km": "kilometre",
    "ft": "foot", "yd": "yard", "mi": "mile", "mph": "mile per hour",
    "mg": "milligram", "g": "gram", "kg": "kilogram", "oz": "ounce", "lb": "pound", "lbs": "pound",
    "ml": "millilitre", "mL": "millilitre", "L": "litre", "tsp": "teaspoon", "tbsp": "tablespoon",
    "ms": "millisecond", "s": "second", "sec": "second", "min": "minute", "mins": "minute",
    "h": "hour", "hr": "hour", "hrs": "hour",
    "kB": "kilobyte", "KB": "kilobyte", "MB": "megabyte", "GB": "gigabyte", "TB": "terabyte",
    "Mbps": "megabit per second", "Gbps": "gigabit per second",
    "Hz": "hertz", "kHz": "kilohertz", "MHz": "megahertz", "GHz": "gigahertz",
    "V": "volt", "W": "watt", "kW": "kilowatt", "kWh": "kilowatt-hour", "kcal": "kilocalorie",
    "°C": "degree Celsius", "°F": "degree Fahrenheit",
}  # fmt: skip
POWERS = {"²": "square ", "³": "cubic "}
FRACTIONS = {"2": "half", "3": "third", "4": "quarter", "5": "fifth", "8": "eighth"}
ABBREVIATIONS = {
    "Mr": "Mister", "Mrs": "Missus", "Ms": "Miz", "Dr": "Doctor", "Prof": "Professor", "Mt": "Mount",
    "Jr": "Junior", "Sr": "Senior", "vs": "versus", "approx": "approximately", "i.e": "that is",
}  # fmt: skip
NUMERALS = ("I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX", "X", "XI", "XII", "XIII", "XIV", "XV", "XVI")

NUMBER = r"\d+(?:,\d{3})*(?:\.\d+)?"
START = r"(?<![\w.,:/])"  # of a figure that is no part of a longer one
END = r"(?!\w|[.,:/]\d)"
MONTH = "|".join([*MONTHS, "Sept", *(month[:3] for month in MONTHS)])
YEAR = r"1\d\d\d|20\d\d"
CURRENCY = f"[{''.join(CURRENCIES)}]"
MAGNITUDE = r"(?: (?:thousand|million|billion|trillion)|bn|[kKmMBT])\b"
UNIT = "|".join(sorted(UNITS, key=len, reverse=True))
# A number of four digits is a year after one of these, and otherwise more likely a count.
BEFORE_YEAR = (
    rf"(?:\b(?i:in|since|until|by|from|year|of|before|after|between|circa|early|late)|{MONTH}|\d(?:st|nd|rd|th),?) |\("
)


def spell_out(text: str) -> str:
    for pattern, replacement in _RULES:
        text = pattern.sub(replacement, text)
    return text


def _ordinal(number: str | int) -> str:
    value = int(number)
    return f"{value}{'th' if 10 < value % 100 < 14 else {1: 'st', 2: 'nd', 3: 'rd'}.get(value % 10, 'th')}"


def _month(name: str) -> str:
    return next(month for month in MONTHS if month.startswith(name))


def _year(year: str) -> str:
    if "2000" <= year < "2010":
        return year
    return f"{year[:2]} {'hundred' if year.endswith('00') else _pair(year[2:])}"


def _pair(digits: str) -> str:
    """The last two digits of a year or a time."""
    return f"oh {digits[1]}" if digits[0] == "0" else digits


def _years(found: re.Match[str]) -> str:
    return re.sub(YEAR, lambda year: _year(year[0]), found[0])


def _decade(found: re.Match[str]) -> str:
    tens = ("hundreds", "tens", "twenties", "thirties", "forties", "fifties", "sixties", "seventies", "eighties")
    name = (*tens, "nineties")[int(found["decade"])]
    return "two thousands" if found[0].startswith("200") else f"{found['century'] or ''} {name}".strip()


def _slashed_date(found: re.Match[str]) -> str:
    """Where either number could be the month, they are left in their order for the listener to judge."""
    first, second, year = int(found[1]), int(found[2]), _year(found[3])
    if min(first, second) in range(1, 13) and max(first, second) in range(13, 32):
        return f"{MONTHS[min(first, second) - 1]} {_ordinal(max(first, second))}, {year}"
    return f"{first}, {second}, {year}"


def _time(found: re.Match[str]) -> str:
    hour, minutes, half = int(found["hour"]), found["minutes"], found["half"]
    whole = "" if half else " o'clock" if 1 <= hour <= 12 else " hundred"
    return f"{hour}{whole if minutes == '00' else ' ' + _pair(minutes)}{f' {half.upper()}.M' if half else ''}"


def _money(found: re.Match[str]) -> str:
    one, several, one_cent, cents = CURRENCIES[found["sign"]]
    amount = found["amount"]
    if magnitude := (found.groupdict().get("magnitude") or "").strip():
        return f"{amount} {MAGNITUDES.get(magnitude.lower(), magnitude)} {several}"
    whole, _, fraction = amount.partition(".")
    if len(fraction) != 2 or " to " in amount:
        return f"{amount} {one if amount == '1' else several}"
    parts = [f"{whole} {one if whole == '1' else several}"] if whole != "0" or fraction == "00" else []
    if fraction != "00":
        parts.append(f"{int(fraction)} {one_cent if fraction == '01' else cents}")
    return " and ".join(parts)


def _measure(found: re.Match[str]) -> str:
    noun, space, rest = UNITS[found["unit"]].partition(" ")
    if found["amount"] != "1" and not noun.endswith("hertz"):
        noun = "feet" if noun == "foot" else f"{noun}s"
    words = f"{found['amount']} {POWERS.get(found['power'], '')}{noun}{space}{rest}"
    return words + (f" per {UNITS[found['per']]}" if found["per"] else "")


def _fraction(found: re.Match[str]) -> str:
    whole, above, below = found.groups()
    if below not in FRACTIONS or above >= below:
        return found[0]
    return f"{f'{whole} and ' if whole else ''}{above} {FRACTIONS[below]}{'' if above == '1' else 's'}"


def _numeral(found: re.Match[str]) -> str:
    """Henry the 8th, but World War 2."""
    name, number = found[1], NUMERALS.index(found[2]) + 1
    if name in ("War", "Part", "Chapter", "Volume", "Book", "Act", "Type", "Phase", "Stage", "Class", "Level"):
        return f"{name} {number}"
    return f"{name} the {_ordinal(number)}" if len(found[2]) > 1 else found[0]


def _digits(found: re.Match[str]) -> str:
    return ", ".join(" ".join(group) for group in re.findall(r"\d+", found[0]))


_Replacement = str | Callable[[re.Match[str]], str]
# In order: each rule sees what those above it have left.
_SOURCES: list[tuple[str, _Replacement]] = [
    # Abbreviations, whose full stops would end the sentence.
    (rf"\b({'|'.join(map(re.escape, ABBREVIATIONS))})(?:\.(?!$)|\b(?= |\.$))", lambda found: ABBREVIATIONS[found[1]]),
    (r"\bSt\. (?=[A-Z])", "Saint "),
    (r"\bNo\. (?=\d)|(?<!\w)#(?=\d+\b)", "number "),
    (r"(?<=\b[A-Z])\.(?= [A-Z])", ""),
    (rf"\b([A-Z][a-z]+) ({'|'.join(NUMERALS)})\b", _numeral),
    # Dates, telephone numbers and times.
    (
        rf"{START}(\d{{4}})-(0[1-9]|1[0-2])-([0-3]\d){END}",
        lambda found: f"{MONTHS[int(found[2]) - 1]} {_ordinal(found[3])}, {_year(found[1])}",
    ),
    (rf"{START}(\d\d?)[/.](\d\d?)[/.]({YEAR}){END}", _slashed_date),
    (rf"{START}(?:(?:\d-)?\d{{3}}-|\(\d{{3}}\) )\d{{3}}-\d{{4}}{END}|{START}\d{{3}}-(?!\d\d00)\d{{4}}{END}", _digits),
    (rf"{START}([0-3]?\d) ({MONTH})\b", lambda found: f"the {_ordinal(found[1])} of {_month(found[2])}"),
    (rf"\b({MONTH})\.? ([0-3]?\d){END}", lambda found: f"{_month(found[1])} {_ordinal(found[2])}"),
    # Ranges. A hyphen between spaces is a subtraction only in an equation.
    (r"(?<=[\w)]) - (?=[\w(][^=.]*=)", " minus "),
    (rf"(?<![\w.,-])({NUMBER}(?:%|[ap]m)?)(?:-| ?– ?| - )(?={CURRENCY}?\d++(?!-\d))", r"\1 to "),
    (
        rf"{START}(?P<hour>[01]?\d|2[0-4]):(?P<minutes>[0-5]\d)(?: ?(?P<half>[apAP])(?:[mM]|\.[mM](?:\.(?!$))?))?{END}",
        _time,
    ),
    (rf"{START}(\d+):(\d){END}", r"\1 to \2"),
    (r"(?<!\w)(?:(?P<century>1\d|20)|['’])(?P<decade>\d)0['’]?s\b", _decade),
    # Amounts.
    (rf"(?P<sign>{CURRENCY}) ?(?P<amount>{NUMBER}(?: to {NUMBER})?)(?P<magnitude>{MAGNITUDE})?", _money),
    (rf"{START}(?P<amount>{NUMBER}) ?(?P<sign>{CURRENCY})", _money),
    (rf"{START}(?:(\d+) )?(\d)/(\d){END}", _fraction),
    (rf"{START}(?P<amount>{NUMBER}) ?(?P<unit>{UNIT})(?P<power>[²³])?(?:/(?P<per>{UNIT}))?(?![^\W²]|-\w)", _measure),
    (rf"(?:{BEFORE_YEAR})(?:{YEAR})(?: (?:to|and) (?:{YEAR}))?{END}", _years),
    (rf"{START}(?:{YEAR}) to (?:{YEAR}){END}", _years),
    (rf"{START}\.(?=\d)(?<![^\s(]\.)", "0."),
    (r"\b24/7\b", "24 7"),
    # Signs that espeak passes over, or calls by their own names.
    (r"(?<=[\w)])(?:²|\^2(?!\d))", " squared"),
    (r"(?<=[\w)])(?:³|\^3(?!\d))", " cubed"),
    (r"(?<=[\w)])\^(?=[\w(-])", " to the power of "),
    (r"(?<=\d) ?x ?(?=\d)|(?<=\d)x\b(?! ?[-+=−])", " times "),
    (r"(?<=\d) / (?=\d)", " divided by "),
    (r"(?<=[\d)a-z])/(?=(?:hour|day|week|month|year|person|kg)\b)", " per "),
    (r"~ ?(?=\d)", "about "),
    (r" ?(?:->|=>|→) ?", " to "),
    (r" <= ", " ≤ "),
    (r" >= ", " ≥ "),
    (r" != ", " ≠ "),
    (r" < |(?<!\S)<(?=\d)", " less than "),
    (r" > |(?<!\S)>(?=\d)", " greater than "),
    (r"\b([CF])#", r"\1 sharp"),
    (r"\band/or\b", "and or"),
    (r" ?(?:\.\.\.|…)(?= ?\w)| [-–] | \((?=\w)|(?<=\w)\)(?= \w)", ", "),
    # It would spell other scripts out, letter by letter.
    (r"[\u0400-\u1dff\u3040-\ud7af](?:[\s，、]*[\u0400-\u1dff\u3040-\ud7af])*", " foreign text "),
    (r" +", " "),
]
_RULES = [(re.compile(pattern), replacement) for pattern, replacement in _SOURCES]
