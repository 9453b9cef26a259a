from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engines.worker.generation.formats.reasoning import THINK
from engines.worker.generation.output.reasoning import ReasoningSplitter, split_reasoning

ANALYSIS = "<|channel|>analysis<|message|>Add them.<|end|><|start|>assistant"
MENTION = "Models end their reasoning with </think>, after <think>."
CASES = [
    ("<think>\nAdd them.\n</think>\n\nFour.", "Add them.", "Four."),
    (" \n<think>Add\n\nthem.</think>Four. ", "Add\n\nthem.", "Four. "),
    ("<think>\n\n</think>\n\nFour.", "", "Four."),
    (f"<think>Explain.</think>{MENTION}", "Explain.", MENTION),
    (MENTION, "", MENTION),
    ("  indented <|end|>", "", "  indented <|end|>"),
    ("<thin", "", "<thin"),
    ("[1, 2]", "", "[1, 2]"),
    ("[THINK]Add them.[/THINK]Four.", "Add them.", "Four."),
    ("<|channel>thought\nAdd them.\n<channel|>Four.", "Add them.", "Four."),
    (f"{ANALYSIS}<|channel|>final<|message|>Four.", "Add them.", "Four."),
    ("<|channel|>final<|message|>Four.", "", "Four."),
    (f"<|channel|>commentary<|message|>Well. <|end|><|start|>assistant{ANALYSIS}", "Add them.", "Well. "),
]


def streamed(splitter, chunks, *, ended=True):
    splits = [*map(splitter.push, chunks), splitter.flush(ended=ended)]
    return "".join(split.reasoning for split in splits), "".join(split.text for split in splits)


@given(st.sampled_from(CASES), st.sets(st.integers(0, 120)))
def test_the_split_does_not_depend_on_where_the_tokens_were_cut(case, cuts):
    written, reasoning, text = case
    places = [0, *sorted(cuts), None]
    chunks = [written[start:end] for start, end in pairwise(places)]
    assert streamed(ReasoningSplitter(), chunks) == (reasoning, text)
    assert streamed(ReasoningSplitter(), written) == (reasoning, text)


def test_reasoning_that_the_prompt_opened():
    assert streamed(ReasoningSplitter(THINK), "\nAdd them.\n</think>\nFour.") == ("Add them.", "Four.")


def test_a_resumed_text_keeps_its_first_space_and_opens_nothing():
    assert streamed(ReasoningSplitter(THINK, resumed=True), " them.</think>Four.") == (" them.", "Four.")
    assert streamed(ReasoningSplitter(resumed=True), " <think>a</think>") == ("", " <think>a</think>")


@pytest.mark.parametrize(("ended", "text"), [(True, "Four."), (False, "")])
def test_reasoning_that_never_closes_is_the_answer_unless_it_was_cut_off(ended, text):
    assert streamed(ReasoningSplitter(THINK), "Four.", ended=ended) == ("Four.", text)


def test_an_answer_that_begins_by_naming_the_tag_is_whole():
    assert split_reasoning("<think> is a tag.").text == "<think> is a tag."
