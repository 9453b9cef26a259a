import pytest

from engines import BadInput, Segment
from engines.media.subtitle_reader import parse_subtitles
from engines.media.subtitles import srt, vtt

TALK = [
    Segment(0.5, 4, "A first line that is too long to be one line & so is two.", speaker="Ann Lee"),
    Segment(4, 5.25, "1984", speaker="Ann Lee"),
    Segment(3600, 3605, "これは一行には長すぎるので二行に分けられる日本語の文です。", new_speaker=True, speaker="B"),
]
FIRST, SECOND = "00:00:01,000 --> 00:00:03,000", "00:00:04,000 --> 00:00:06,000"


def said(text):
    segments, notices = parse_subtitles(text)
    assert not notices
    return [(segment.speaker, segment.text) for segment in segments]


def numbered(*texts):
    return "".join(f"{at}\n00:00:0{at},000 --> 00:00:0{at + 1},000\n{text}\n\n" for at, text in enumerate(texts, 1))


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


@pytest.mark.parametrize(
    "times",
    [
        "00:00:01.500 --> 00:00:03.000",
        "0:00:01,50 --> 0:00:03",
        "00:01,5-->00:03,0",
        "00:00:01,500 --> 00:00:03,000 X1:10 X2:200 Y1:10 Y2:40",
    ],
)
def test_times_are_read_as_loosely_as_players_do(times):
    assert parse_subtitles(f"1\n{times}\nHello.\n") == ([Segment(1.5, 3, "Hello.")], [])


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r", "\r\r\n", "\n\n"])
@pytest.mark.parametrize(("inside", "between"), [("\n", "\n\n"), ("\n\n", "\n\n\n"), ("\n", "\n")])
def test_blank_lines_lose_no_words_and_add_none(line_end, inside, between):
    text = f"7\n{FIRST}\nGo --> there.{inside}Come in.{between}8\n{SECOND}\n1984\n".replace("\n", line_end)
    assert said(text) == [(None, "Go --> there. Come in."), (None, "1984")]


def test_rolling_captions_give_each_line_once():
    lines = ["sand the door", "no", "no", "paint it"]
    text = "WEBVTT\nKind: captions\n\n"
    for at, (before, line) in enumerate(zip([" ", *lines], lines, strict=False)):
        text += f"00:0{at}.000 --> 00:0{at}.990 align:start\n{before}\n<00:00:0{at}.100><c>{line}</c>\n\n"
        text += f"00:0{at}.990 --> 00:0{at + 1}.000\n{line}\n \n\n"
    assert [words for _, words in said(text)] == lines
    assert len(said(numbered("No.", "No.", "No."))) == 3


@pytest.mark.parametrize(
    "cues",
    [
        f"a/1-0\n{FIRST}\n<v Host>Sign?</v>\n\nNOTE two\nlines\n\na/2-0\n{SECOND}\n<v.loud Guest>Not yet.</v>",
        f"1\n{FIRST}\nHost: Sign?\n\n2\n{SECOND}\nGuest: Not yet.",
        f"{FIRST}\n<v Host>Sign?</v>\n<v Guest>Not yet.</v>",
    ],
)
def test_each_voice_keeps_its_words(cues):
    assert said(f"WEBVTT\n\n{cues}\n") == [("Host", "Sign?"), ("Guest", "Not yet.")]


@pytest.mark.parametrize("text", ["My point is this: we wait.", "Remember this: we wait."])
def test_a_colon_in_a_sentence_makes_no_speaker(text):
    assert said(numbered("Ann: Well.", text, "Jo van Dijk: Yes."))[1:] == [("Ann", text), ("Jo van Dijk", "Yes.")]


def test_words_that_look_like_a_name_are_read_back_as_words():
    turns = [("Ann", "Well."), ("Ann", "Note: we wait."), ("the chair", "Yes."), (None, "Warning: no."), ("Bo", "So.")]
    turns += [("the chair", "Next.")]
    assert said(srt([Segment(at, at + 1, text, speaker=name) for at, (name, text) in enumerate(turns)])) == turns
