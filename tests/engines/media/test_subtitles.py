from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from engines import Segment
from engines.media.spacing import columns
from engines.media.subtitles import LINE_COLUMNS, cues, plain_text, srt, vtt
from engines.types.transcription import UNCLEAR, Notice

phrases = st.lists(st.sampled_from(["a", "word,", "somewhat", "longer.", "日本語の文"]), min_size=1, max_size=40)


@given(st.lists(st.tuples(st.floats(0, 30), st.floats(0.1, 2), phrases), max_size=6))
def test_cues_are_ordered_readable_and_lose_nothing(parts):
    segments, now = [], 0
    for gap, pace, words in parts:
        segments.append(Segment(now + gap, now := now + gap + pace * len(words), " ".join(words)))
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


def test_a_speaker_who_is_interrupted_is_named_again():
    ann = Segment(0, 12, "I was about to say that the garden behind the library needs a new fence " * 2, speaker="Ann")
    texts = [" ".join(cue.lines) for cue in cues([ann, Segment(2, 3, "Yes.", speaker="Bob")], named=True)]
    assert [text[:9] for text in texts] == ["Ann: I wa", "Bob: Yes.", "Ann: I wa"]


def test_a_line_that_overlaps_the_next_keeps_its_time():
    made = cues([Segment(0, 3, "A sentence that was added."), Segment(0.01, 2, "The next one.")])
    assert [(cue.start, cue.end) for cue in made] == [(0, 3), (0.01, 2)]


def test_lost_speech_is_an_inaudible_cue_and_advice_is_none():
    segments = [Segment(10, 11, "One."), Segment(30, 31, "Two.")]
    notices = [Notice("Music was\n\nleft out.", 0, 9), Notice(UNCLEAR, 12, 20)]
    assert srt(segments, notices).splitlines()[2::4] == ["One.", "[inaudible]", "Two."]
    assert "00:00:12.000 --> 00:00:20.000\n[inaudible]" in vtt(segments, notices)
    assert vtt(segments, notices).startswith("WEBVTT\n\nNOTE 0:00 to 0:09: Music was left out.\n\n")
