import numpy as np
import pytest

from engines.evaluation.measures import divergences, holds, loops
from engines.types.events import Predictions


@pytest.mark.parametrize(
    ("answer", "expect", "is_right"),
    [
        ("It is NEW\n york.", "New York", True),
        ("首都是东京。", "东京", True),
        ("2 + 2 = 4.", "4", True),
        ("a (b", "(b", True),
        ("It is 14, or 4.5, or 0.4, or 4,000.", "4", False),
        ("Lyon", "Paris", False),
    ],
)
def test_a_right_answer_holds_the_text(answer, expect, is_right):
    assert holds(answer, expect) == is_right


@pytest.mark.parametrize(
    ("answer", "was_cut"),
    [
        ("Peru, Peru, Peru", False),
        ("Lima is a fine city. " + "It is in Peru. " * 9 + "It is", True),
        ("".join(f"{number}. Be on time\n" for number in range(1, 12)), False),
        ("是的" * 20, False),
        ("!" * 40, True),
    ],
)
def test_a_loop_is_found(answer, was_cut):
    assert loops(answer, was_cut=was_cut)


@pytest.mark.parametrize(
    "answer",
    ["", "Ho ho ho", "1000000000000000", "| a | b |\n" + "|---" * 9, "That answer was good: very, very, very good."],
)
def test_an_ordinary_repetition_is_no_loop(answer):
    assert not loops(answer, was_cut=False)


def test_the_tokens_that_are_not_listed_count_as_one():
    first, other = (Predictions(None, np.log([row], dtype=np.float32), "") for row in ([0.5, 0.25], [0.25, 0.25]))
    assert divergences(first, other) == pytest.approx([0.5 * np.log(2) + 0.25 * np.log(0.5)])
    assert divergences(first, first) == [0]
