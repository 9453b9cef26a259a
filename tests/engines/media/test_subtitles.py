from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from engines import Segment
from engines.media.subtitles import LINE_COLUMNS, columns, cues, plain_text, srt, vtt

phrases = st.lists(st.sampled_from(["a", "word,", "somewhat", "longer.", "日本語の文"]), min_size=1, max_size=40)


@given(st.lists(st.tuples(st.floats(0, 30), st.floats(0, 25), phrases), max_size=6))
def test_cues_are_ordered_readable_and_lose_nothing(parts):
    segments, now = [], 0
    for gap, length, words in parts:
        segments.append(Segment(now + gap, now := now + gap + length, " ".join(words)))
    made = cues(segments)
    assert all(cue.start < cue.end and len(cue.lines) <= 2 for cue in made)
    assert all(cue.end <= following.start for cue, following in pairwise(made))
    lines = [line for cue in made for line in cue.lines]
    assert all(columns(line) <= LINE_COLUMNS for line in lines)
    assert "".join("".join(lines).split()) == "".join(plain_text(segments).split())


def test_markup_in_speech_stays_text():
    segments = [Segment(3661.5, 3663, "<b>A & B</b> --> {\\an8}")]
    assert srt(segments) == "1\n01:01:01,500 --> 01:01:03,000\n‹b›A & B‹/b› --› (\\an8)\n\n"
    assert vtt(segments) == "WEBVTT\n\n01:01:01.500 --> 01:01:03.000\n&lt;b&gt;A &amp; B&lt;/b&gt; --&gt; {\\an8}\n\n"


def test_speaker_turns_show():
    segments = [Segment(0, 1, "Ready?"), Segment(1, 2, "Yes.", new_speaker=True)]
    assert plain_text(segments) == "Ready?\n\nYes."
    assert cues(segments)[1].lines == ("- Yes.",)
