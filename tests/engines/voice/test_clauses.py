import pytest
from hypothesis import given
from hypothesis import strategies as st

from engines.types.voice import Sound
from engines.voice.clauses import ANYWHERE, ClauseSplitter

PARTS = ["word", "Word", "and", "a rather long run of plain words", "Dr.", "1.", "3", *" .,:!?\n`$[]()*|，。好"]
PARTS += [" ", ". ", ", ", "\n```", "\n```\n", "\n$$\n", "\n\n", "x" * 400]


def cut(text):
    return "|".join(clause.text for clause in ClauseSplitter().add(text, last=True))


@given(st.lists(st.sampled_from(PARTS), max_size=60).map("".join), st.integers(1, 9))
def test_clauses_add_up_to_the_text_however_it_arrives(text, size):
    splitter = ClauseSplitter()
    clauses = [clause for start in range(0, len(text), size) for clause in splitter.add(text[start : start + size])]
    clauses += splitter.add("", last=True)
    assert clauses == ClauseSplitter().add(text, last=True)
    assert "".join(clause.text for clause in clauses) == text
    assert all(clause.text == text[clause.start : clause.end] and len(clause.text) <= ANYWHERE for clause in clauses)


@pytest.mark.parametrize(
    "expected",
    [
        "Well, that depends, |since rain is likely. |Take a coat, a hat, and boots.",
        "Photosynthesis is the process that green plants use |to turn light into sugar.",
        "Ask Dr. Lee or J. K. Smith about No. 5 on May 4, 2020. |It costs 3.50.",
        "1. **Boil** it.\n|2. Serve.",
        "This line was\nonly wrapped.\n|\n|Next.",
        "See [one, two. Three](a.html) or `a. B` now. |Yes.",
        "你好。|再见。",
    ],
)
def test_where_a_text_is_cut(expected):
    assert cut(expected.replace("|", "")) == expected


def test_a_clause_is_given_as_soon_as_the_next_word_begins():
    splitter = ClauseSplitter()
    assert splitter.add("It is Paris.") == splitter.add(" ") == []
    assert [clause.text for clause in splitter.add("T")] == ["It is Paris. "]


def test_blocks_are_announced_once_and_then_silent():
    text = "Run:\n  ````sh\n```\nls. Now\n  ````\n$$\nx\n$$\n```a``` is inline.\n~~~\nnever closed"
    kinds = [clause.kind for clause in ClauseSplitter().add(text, last=True)]
    assert kinds == ["prose", "code", *["silent"] * 3, "formula", "silent", "silent", "prose", "code", "silent"]


def test_the_place_reached_is_between_words():
    sound = Sound(bytes(2 * Sound.RATE), "one two three ", start=100)
    assert [sound.said_by(seconds) for seconds in (0, 0.3, 0.5, 1, 5)] == [100, 103, 107, 114, 114]
    assert Sound(b"", "code", start=3).said_by(0) == 7
