from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from engines import Segment
from engines.media.subtitles import LINE_COLUMNS, columns, cues, plain_text, srt, vtt
from engines.types.transcription import Notice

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


def test_speakers_are_named_and_may_talk_at_once():
    segments = [
        Segment(0, 4, "As I was saying,", speaker="<Ann>"),
        Segment(1, 2, "Yes.", new_speaker=True, speaker="B"),
        Segment(5, 6, "Go on.", speaker="B"),
    ]
    assert [(cue.start, cue.end) for cue in cues(segments)] == [(0, 4), (1, 2), (5, 6)]
    assert srt(segments).splitlines()[2::4] == ["‹Ann›: As I was saying,", "B: Yes.", "Go on."]
    assert vtt(segments).splitlines()[3::3] == ["<v &lt;Ann&gt;>As I was saying,", "<v B>- Yes.", "<v B>Go on."]


def test_a_notice_stands_where_the_speech_is_missing():
    segments = [Segment(0, 1, "One."), Segment(30, 31, "Two.")]
    notices = [Notice("Not understood.", 2, 20), Notice("One track of\n\ntwo.")]
    assert "2\n00:00:02,000 --> 00:00:09,000\n[0:02 to 0:20: Not understood.]\n\n3\n" in srt(segments, notices)
    assert vtt(segments, notices).startswith("WEBVTT\n\nNOTE One track of two.\n\n")
    assert "[0:02 to 0:20: Not understood.]" in vtt(segments, notices)
