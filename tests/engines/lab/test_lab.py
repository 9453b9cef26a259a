"""The embedding lab on real models."""

from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import save

from engines import Answers, BadInput, Experiment, Reply, Rows
from engines.lab.findings import FilledSlot, NextTokens
from engines.lab.formula import Formula
from engines.lab.slots import Placeholder, split_prompt
from engines.media.arrays import save_rows
from tests.support import EXAMPLES, greedy

CAPITAL = "What is the capital of {a}?"


def run(quartet, formula, prompt=CAPITAL, model=None, **more):
    events = quartet.inject.run(Experiment(prompt, {"a": formula}, **{"max_tokens": 10} | more), model=model)
    return {type(event): event for event in events}


@pytest.mark.parametrize("model", ["chat", "vision"])
def test_a_texts_own_rows_give_the_logits_of_its_tokens(quartet, model):
    def top(*parts):
        return Reply().add(quartet.chat.complete(parts, greedy(1, logprobs=20), model=model)).tokens[0].top

    text = "Rivers of northern Europe flow into the"
    tokens, rows = top(text), top(quartet.inject.rows(text, model=model))
    assert [each.token for each in rows] == [each.token for each in tokens]
    assert [each.logprob for each in rows] == pytest.approx([each.logprob for each in tokens], abs=1e-4)


def test_a_blend_moves_the_answer_and_a_sweep_shows_where(quartet):
    found = run(quartet, "blend(France, Japan, w)", weight=0.95)
    assert "Tokyo" in found[Answers].injected
    assert "Tokyo" not in found[Answers].plain
    assert found[FilledSlot].neighbours[0][0][1] == " Japan"
    assert found[NextTokens].injected[0][0] == " Japan"
    points = list(quartet.inject.sweep(Experiment(CAPITAL, {"a": "blend(France, Japan, w)"}, max_tokens=10)))
    assert [(point.weight, point.tokens[0][0]) for point in (points[0], points[-1])] == [(0, " France"), (1, " Japan")]


def test_every_source_gives_the_rows_it_describes(quartet):
    france, japan = (quartet.inject.rows(word).values for word in (" France", " Japan"))
    files = {
        "rows.npy": save_rows(Rows(japan)),
        "x.csv": b"1;0,5",
        "layer": save({"weight": np.concatenate([france, japan]).T.copy(), "bias": japan[0]}),
    }
    expected = {
        "tokens(4649)": france,
        '2 * France - "Japan" / 2': 2 * france - japan / 2,
        'file("rows.npy")': japan,
        'project("x.csv", "layer")': france + 1.5 * japan,
    }
    for formula, rows in expected.items():
        assert run(quartet, formula, files=files, max_tokens=1)[FilledSlot].rows.values == pytest.approx(rows, abs=1e-5)


def test_noise_is_seeded_at_the_tables_scale_and_odd_norms_are_flagged(quartet):
    usual, huge = (run(quartet, f"{scale} * noise(rows=2, seed=3)", max_tokens=1)[FilledSlot] for scale in (1, 50))
    assert usual.norms == pytest.approx([usual.table_norm] * 2, rel=0.15)
    assert np.allclose(huge.rows.values, 50 * usual.rows.values)
    assert not usual.warnings
    assert "norms" in huge.warnings[0]


def test_a_picture_fills_a_slot(quartet):
    found = run(quartet, 'image("a")', "{a}What animal is this?", "vision", files={"a": EXAMPLES / "cat.jpg"})
    assert "cat" in found[Answers].injected.lower()


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        (Rows(np.ones((1, 7))), "width 7.*width 576"),
        ("noise(rows=5000)", "5,000 rows.*4,096"),
        ('file("README.md")', "No file named"),
        ('open("x").read()', "Cannot use"),
        ("blnd(France, Japan, w)", "no function blnd"),
        ("blend(France, Japan)", r"Write blend\(first"),
        ("blend(France, Japan, w", "brackets do not pair"),
        ("France * 1e29 * 1e29", "infinity"),
    ],
)
def test_refusals_name_the_cause(quartet, formula, cause):
    with pytest.raises(BadInput, match=cause):
        run(quartet, formula)


@given(
    st.lists(
        st.text("ab {}", max_size=4) | st.sampled_from([Placeholder("a", False), Placeholder("é2", False)]), max_size=5
    )
)
def test_prompts_split_into_their_text_and_slots(pieces):
    def written(pieces):
        return "".join(
            piece.replace("{", "{{").replace("}", "}}")
            if isinstance(piece, str)
            else f"{' ' * piece.spaced}{{{piece.name}}}"
            for piece in pieces
        )

    split = split_prompt(written(pieces))
    assert written(split) == written(pieces)
    assert [p.name for p in split if isinstance(p, Placeholder)] == [
        p.name for p in pieces if isinstance(p, Placeholder)
    ]


class Ones:
    def text(self, text):
        return np.ones((len(text) or 1, 3), np.float32)

    def call(self, function, arguments, keywords):
        return self.text(function)

    def warn(self, message):
        pass


@given(st.lists(st.sampled_from([*"+-*/(),.w0[]", "ab", "c", "2.5", '"x y"', "blend(", "**", " "]), max_size=8))
def test_any_formula_gives_rows_or_a_clear_error(parts):
    with suppress(BadInput):
        assert Formula("".join(parts)).evaluate(Ones(), 0.5).shape[1] == 3


def test_a_slot_has_the_spacing_of_each_place_where_it_stands(quartet):
    events = list(quartet.inject.run(Experiment("{a} is not {a}.", {"a": "France"}, max_tokens=1)))
    filled = {event.name: event.rows.values for event in events if isinstance(event, FilledSlot)}
    np.testing.assert_array_equal(filled["a (no space)"], quartet.inject.rows("France").values)
    np.testing.assert_array_equal(filled["a"], quartet.inject.rows(" France").values)
