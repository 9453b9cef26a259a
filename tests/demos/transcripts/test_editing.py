"""The edits that decide times, made as the page makes them."""

from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from demos.transcripts import from_json
from demos.transcripts.editing import Change, edit, retime
from demos.transcripts.records import SavedSegment
from engines import BadInput, Segment, Word
from engines.media.subtitles import cues, label_of
from engines.media.word_times import FASTEST_PACE, letters, needs_times

DURATION = 60
ROUNDING = 0.003  # seconds


def spoken(start, text, speaker=None):
    """A line whose words last 0.4 s each."""
    words = [Word(start + 0.4 * at, start + 0.4 * (at + 1), f" {word}", 0.9) for at, word in enumerate(text.split())]
    return Segment(start, words[-1].end, text, tuple(words), speaker=speaker)


def applied(lines, replacements):
    pairs = zip(lines, replacements, strict=True)
    made = [[line] if new is None else [each.segment() for each in new] for line, new in pairs]
    return sorted((line for group in made for line in group), key=lambda line: line.start)


def with_text(lines, index, text):
    return [replace(line, text=text) if at == index else line for at, line in enumerate(lines)]


def typed(lines, index, text):
    lines = with_text(lines, index, text)
    return applied(lines, retime([SavedSegment.of(line) for line in lines], DURATION))


def edited(lines, index, kind, value=""):
    change = Change(kind=kind, value=value)
    return applied(lines, edit([SavedSegment.of(line) for line in lines], index, change, DURATION))


def times(line):
    return [(round(word.start, 2), round(word.end, 2)) for word in line.words]


def packed(texts):
    return "".join("".join(texts).split())


def test_corrections_leave_every_word_at_its_time():
    line = spoken(5, "The rain leaves at mine sharp")
    [corrected] = typed([line], 0, "The train leaves at nine sharp")
    assert times(corrected) == times(line)
    assert [word.probability for word in corrected.words] == [0.9, 1, 0.9, 0.9, 1, 0.9]


@pytest.mark.parametrize(
    ("text", "span"),
    [("Are we all here now? Then we begin.", (3.77, 6.2)), ("Then we begin. Are we all here now?", (5, 7.43))],
)
def test_a_missed_sentence_takes_its_time_from_the_pause(text, span):
    [line] = typed([spoken(5, "Then we begin.")], 0, text)
    assert (line.start, line.end) == pytest.approx(span, abs=0.01)
    assert set(times(spoken(5, "Then we begin."))) < set(times(line))


def test_a_missed_sentence_with_no_pause_shares_its_line_s_time():
    lines = [spoken(0, "Well now."), spoken(0.8, "So it is a go."), spoken(2.8, "Good.")]
    _, line, _ = typed(lines, 1, "Are we all here now? So it is a go.")
    assert (line.start, line.end) == (0.8, 2.8)
    assert line.words[5].start > 1.5


def test_from_is_where_the_cue_starts_after_the_first_words_are_deleted():
    lines = typed([spoken(5, "Er well then we begin.")], 0, "We begin.")
    assert [cue.start for cue in cues(edited(lines, 0, "start", "0:05,5"))] == [5.5]


def test_a_start_past_the_end_moves_the_line():
    lines = edited([spoken(5, "We begin."), spoken(10, "Good.")], 0, "start", "20")
    assert [(line.start, line.end) for line in lines] == [(10, 10.4), (20, 20.8)]


@pytest.mark.parametrize(
    ("kind", "value", "cause"),
    [
        ("start", "1:01", "recording ends at 1:00.00"),
        ("end", "61", "recording ends at 1:00.00"),
        ("end", "4", "must end after it starts"),
        ("end", "5.1", "at least 0.3 s"),
        ("start", "soon", "not a time"),
        ("split", "", "where it should be split"),
        ("merge", "", "no such line"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(kind, value, cause):
    with pytest.raises(BadInput, match=cause):
        edited([spoken(5, "We begin.")], 0, kind, value)


def test_a_split_and_a_merge_keep_the_words_times():
    line = spoken(5, "One two three four")
    halves = edited([line], 0, "split", "One two")
    assert [(half.text, half.start) for half in halves] == [("One two", 5), ("three four", 5.8)]
    assert times(edited(halves, 0, "merge")[0]) == times(line)


def test_a_merge_of_lines_said_at_once_stays_inside_the_recording():
    [line] = edited([spoken(59.2, "Congratulations everybody."), spoken(59.6, "Thanks.")], 0, "merge")
    assert (line.start < 59.2, line.end) == (True, DURATION)


def test_a_download_times_what_the_page_has_not_had_timed():
    lines = [spoken(5, "Then we begin."), spoken(9, "Gone."), Segment(12, 12, "An added line.")]
    lines = with_text(with_text(lines, 0, "Are we all here? Then we begin."), 1, "")
    transcript, _ = from_json({"segments": [SavedSegment.of(line).model_dump() for line in lines]})
    assert [times(line) for line in transcript.segments] == [times(line) for line in typed(lines, 0, lines[0].text)]


keys = st.lists(st.sampled_from(["a", "word,", " ", " and then some more ", "Note: ", "日本", "😀"]), max_size=8)
kinds = st.sampled_from(["type", "add", "speaker", "start", "end", "split", "merge"])
steps = st.tuples(kinds, st.integers(0, 99), st.floats(0, 1), st.floats(0, 1), keys.map("".join))


def after(lines, step):
    """The lines after one edit, and all the text that they should then hold."""
    kind, number, first, second, keys = step
    index = number % len(lines)
    line = lines[index]
    head, tail = line.text[: int(first * len(line.text))], line.text[int(max(first, second) * len(line.text)) :]
    if kind == "type":
        lines = with_text(lines, index, " ".join((head + keys + tail).split()) or "x")
    elif kind == "add":
        lines = [*lines[: index + 1], Segment(line.end, line.end, " ".join(keys.split()) or "x"), *lines[index + 1 :]]
        lines.sort(key=lambda each: each.start)
    elif kind == "speaker":
        lines = [replace(each, speaker=["Ann", "Bob", None][number % 3]) if each is line else each for each in lines]
    wanted = packed(each.text for each in lines)
    if kind in ("type", "add", "speaker"):
        return typed(lines, 0, lines[0].text), wanted
    with suppress(BadInput):
        lines = edited(lines, index, kind, head if kind == "split" else f"{max(0, line.start + 20 * first - 8):.2f}")
    return lines, wanted


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(steps, max_size=8))
def test_after_any_edits_no_text_is_lost_all_can_be_read_and_each_cue_has_its_speaker(steps):
    lines = [
        spoken(0, "I was about to say that the garden behind the library needs a new fence " * 2, "Ann"),
        spoken(3, "Yes, it does.", "Bob"),
        spoken(12, "And the gate.", "Bob"),
        spoken(58, "That is all then.", "Ann"),
    ]
    lines[0] = replace(lines[0], text=lines[0].text.strip())
    for step in steps:
        lines, wanted = after(lines, step)
        assert sorted(packed(line.text for line in lines)) == sorted(wanted)

    for line in lines:
        assert not needs_times(line)
        assert 0 <= line.start == line.words[0].start < line.words[-1].end == line.end <= DURATION + 0.05
        assert all(word.end <= following.start + ROUNDING for word, following in pairwise(line.words))
        assert all(word.end - word.start >= letters(word.text) / FASTEST_PACE - ROUNDING for word in line.words)

    # As a viewer reads SubRip: a name holds until the next name or dash.
    speaker = None
    heard = {"Ann": "", "Bob": "", None: ""}
    for cue in cues(lines, named=True):
        text = " ".join(cue.lines)
        if label_of(text) in ("Ann", "Bob"):
            speaker, text = text.split(": ", 1)
        elif text.startswith("- "):
            speaker, text = None, text[2:]
        heard[speaker] += packed(text)
        assert cue.end - cue.start >= 0.8 * letters(text) / FASTEST_PACE
    for name, text in heard.items():
        assert sorted(text) == sorted(packed(line.text for line in lines if line.speaker == name))
