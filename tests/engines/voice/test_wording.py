"""What is handed to espeak. benchmarks/voice.py has Whisper listen to the result."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engines.voice.clauses import ClauseSplitter
from engines.worker.backends.piper.english import spell_out
from engines.worker.backends.piper.markdown import plain_words

MARKDOWN = {
    "## A **bold** _plan_\n- [x] ~~one~~\n> two\n\n---\n3. `snake_case`": "A bold plan. one. two. 3, snake case.",
    "Try:\n```py\nprint(1)\n```\nDone 🎉!": "Try: Code omitted. Done!",
    "| Name | Free |\n|---|:-:|\n| Tea | ✅ |": "Name, Free. Tea, yes.",
    "See [the guide](https://a.org/x_(y)) and ![a cat](c.png).": "See the guide and Picture: a cat.",
    "At https://www.a.org/b?c=1, or <https://b.org/>.": "At a link to a.org, or b.org.",
    "Tom &amp; Jo<br>left[^1] early [2].": "Tom & Jo left early.",
    r"So $x^2 - \frac{1}{2}$ is \(\int f\).": "So x^2 − 1/2 is a formula.",
    "From $5 to $10, or 2 * 3.": "From $5 to $10, or 2 × 3.",
    "Commit 9a3962f1c0de9a3962f1c0de9a3962f1c0de": "Commit a long code.",
    "Say [[h@loU]]\0\ud800": "Say h@loU.",
    "👍🏽 🇫🇷": "",
}
ENGLISH = {
    "$1, $3.50, £0.01 and $1,200.00": "1 dollar, 3 dollars and 50 cents, 1 penny and 1,200 dollars",
    "€2.5m, $3 billion, 20 € or $5-$10": "2.5 million euros, 3 billion dollars, 20 euros or 5 dollars to 10 dollars",
    "$10–20/month": "10 to 20 dollars per month",
    "2024-03-15, 15 March 1905": "March 15th, 20 24, the 15th of March 19 oh 5",
    "Sept. 2, 2001; 25/12/1900; 3/4/2024": "September 2nd, 2001; December 25th, 19 hundred; 3, 4, 20 24",
    "in 1066, 1500 men; 1914-1918; the 1980s": "in 10 66, 1500 men; 19 14 to 19 18; the 19 eighties",
    "9:00, 14:00, 2:05 p.m. or 9:00am": "9 o'clock, 14 hundred, 2 oh 5 P.M or 9 A.M",
    "10-20%, 16:9, 5 - 3 = 2": "10 to 20%, 16 to 9, 5 minus 3 = 2",
    "1 km, 60 km/h, -5°C, 6ft, 3 m², 2 GHz": (
        "1 kilometre, 60 kilometres per hour, -5 degrees Celsius, 6 feet, 3 square metres, 2 gigahertz"
    ),
    "1 1/2 cups, 3/4, 24/7, .5": "1 and 1 half cups, 3 quarters, 24 7, 0.5",
    "555-123-4567": "5 5 5, 1 2 3, 4 5 6 7",
    "Dr. J. Lee vs. Henry VIII in World War II": "Doctor J Lee versus Henry the 8th in World War 2",
    "x^2 < 2^n, ~5, #1, C#": "x squared less than 2 to the power of n, about 5, number 1, C sharp",
    "Say Привет мир now": "Say foreign text now",
}
UNCHANGED = ["COVID-19, GPT-4 and MP3s", "version 1.2.3 at 10.0.0.1", "3.14 is 50% of the 2nd", "Then I may go"]


def spoken(text):
    return " ".join(filter(None, map(plain_words, ClauseSplitter().add(text, last=True))))


@pytest.mark.parametrize(("written", "words"), MARKDOWN.items(), ids=range(len(MARKDOWN)))
def test_markdown(written, words):
    assert spoken(written) == words


@pytest.mark.parametrize(("written", "words"), [*ENGLISH.items(), *zip(UNCHANGED, UNCHANGED, strict=True)])
def test_english_figures(written, words):
    assert spell_out(written) == words


@given(st.lists(st.sampled_from([*"0129٣²/-:.,$€ %\\^", "00", "13", "2024", "May ", "km", "s", " pm"])).map("".join))
def test_no_jumble_of_figures_breaks_the_rules(text):
    assert "\0" not in spell_out(spoken(text))
