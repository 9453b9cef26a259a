import pytest

from engines import BadInput, Segment, srt, vtt
from engines.media.subtitle_reader import parse_subtitles

TALK = [
    Segment(0.5, 4, "A first line that is too long to be one line & so is two.", speaker="Ann Lee"),
    Segment(4, 5.25, "1984", speaker="Ann Lee"),
    Segment(3600, 3605, "これは一行には長すぎるので二行に分けられる日本語の文です。", new_speaker=True, speaker="B"),
]


@pytest.mark.parametrize("write", [srt, vtt])
def test_what_was_written_is_read_back(write):
    assert parse_subtitles(write(TALK)) == (TALK, [])


def test_styling_comments_and_cue_names_are_not_speech():
    text = "WEBVTT x\n\nNOTE hi\n\nintro\n00:01.000 --> 00:02.000 line:0\n<i>a</i> &lt;b&gt;\n{\\an8}c\n"
    assert parse_subtitles(text) == ([Segment(1, 2, "a <b> c")], [])


def test_stray_spaces_and_signs_lose_nothing():
    text = "1 \n00:00:01,000 --> 00:00:02,000 \n<i>a < b</i>, c > d \n \n"
    assert parse_subtitles(text) == ([Segment(1, 2, "a < b, c > d")], [])


def test_cues_need_no_numbers():
    text = "00:00:01,000 --> 00:00:02,000\nOne\n\n00:00:03,000 --> 00:00:04,000\nTwo\n"
    assert parse_subtitles(text) == ([Segment(1, 2, "One"), Segment(3, 4, "Two")], [])


def test_one_colon_makes_no_speaker():
    segments = [Segment(0, 1, "Note: this is text."), Segment(1, 2, "So is this.")]
    assert parse_subtitles(srt(segments))[0] == segments


def test_a_broken_cue_is_reported():
    segments, notices = parse_subtitles("\n1\n00:00:01,000 --> 00:00:02,000\nKept\n\n2\n00:00:03 --> soon\nLost\n")
    assert [segment.text for segment in segments] == ["Kept"]
    assert "1 of 2 cues" in notices[0].text


def test_other_text_is_refused():
    with pytest.raises(BadInput, match="not SRT or WebVTT"):
        parse_subtitles("Dear diary")
