"""Which of an answer's figures its sources lack, which needs no model."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engines.documents.figures import unsupported


@pytest.mark.parametrize(
    ("source", "answer"),
    [
        ("ZU ZAHLEN 8,83", "It is €8.83."),
        ("1.234,50 EUR", "1,234.5, or 1234.50, or 1\u202f234,50"),
        ("CHF 12'500", "12,500"),
        ("12,34,567", "1234567"),
        ("Units 100 200", "200 and 100, so 100 200"),
        ("Rooms 1, 2 and 3", "1,2,3"),
        ("2.5 million", "2,500,000"),
        ("2,500,000", "2.5 million"),
        ("three months, zwölf Tage", "3 months and 12 days"),
        ("02.03.20 15:59", "On March 2nd, 2020 (2020-03-02, 2. März 2020, 3/2/2020) at 3:59 pm, in March 2020"),
        ("on 18 April\n2020", "18.04.2020, in 2020, on the 18th"),
        ("In 1990 it opened on May 4.", "4 May 1990"),
        ("9.00 Uhr", "9:00"),
        ("10⁶ and CO₂", "10^6 and CO2"),
        ("Version 3.11.20 or 1.2.3", "1.2.3 and 3.11.20"),
        ("Tea and milk", "1. Tea\n2. Milk\n   1) cold\n**3.** Nothing"),
        ("A fee of 1,200 or 5.5", "You may 1,200 or may 5.5"),
    ],
)
def test_a_figure_is_known_however_it_is_written(source, answer):
    assert unsupported(answer, source) == []


@pytest.mark.parametrize(
    ("source", "answer", "marked"),
    [
        ("8,83 and 28 and 48", "28.48, yes 28.48.", ["28.48"]),
        ("8,83", "883 or 83 or 8", ["883", "83", "8"]),
        ("1,250", "125 or 250 or 12\u00a0500", ["125", "250", "12\u00a0500"]),
        ("02.03.20", "February 3, 2020, or 2 March 2021", ["February 3, 2020", "2 March 2021"]),
        ("18.04.2020 at 09:51", "2020-04-19 at 9:15 in May 2020", ["2020-04-19", "9:15", "May 2020"]),
        ("Tea", "42. That is all.\n1. It costs 1 euro", ["42", "1"]),
    ],
)
def test_any_other_is_marked_as_the_answer_writes_it(source, answer, marked):
    assert unsupported(answer, source) == marked


@given(st.lists(st.sampled_from([*"0129.,:-/ '٣", "May", "2020", "000", "million"]), max_size=16).map("".join))
def test_a_text_supports_itself(text):
    assert unsupported(text, text) == []
