import base64
import io
import json
import zipfile

import pytest

from demos.transcripts import from_json, parse_file, render
from demos.transcripts.downloads import NamedTranscript, write_zip
from engines import BadInput, Limits, Segment, Transcript, Word
from engines.types.transcription import Language, Notice, Transcribed


def spoken(start, *texts, **fields):
    """A segment whose words last a second each."""
    words = tuple(Word(start + at, start + at + 1, text, 0.5) for at, text in enumerate(texts))
    return Segment(start, start + len(words), "".join(texts).strip(), words, **fields)


def call():
    segments = (
        spoken(0, " Are", " you", " there?", speaker="Ann", language="en", tokens=(1, 2)),
        spoken(1, " はい", "います", speaker="B", language="ja", new_speaker=True),
        Segment(3, 4, "No words here.", speaker="B"),
        spoken(4, " Good.", speaker="Ann", new_speaker=True),
    )
    end = Transcribed(20).with_notices(Notice("Not understood.", 8, 12), Notice("One of two tracks."))
    return Transcript().add([Language("en", 0.9), *segments, end])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_holds_everything(encoding):
    text = render(call(), "verbose_json", translated=True)
    assert parse_file(text.encode(encoding), Limits()) == (call(), True)


def test_text_names_the_speakers_and_what_is_missing():
    assert render(call(), "text").split("\n\n") == [
        "Ann: Are you there?",
        "B: はいいます No words here.",
        "Ann: Good.",
        "[0:08 to 0:12: Not understood.]",
        "[One of two tracks.]\n",
    ]


@pytest.mark.parametrize("name", ["text", "vtt", "json", "verbose_json", "diarized_json"])
def test_no_format_hides_a_gap(name):
    assert "0:08 to 0:12: Not understood." in render(call(), name)


def test_text_that_was_changed_by_hand_wins_over_its_words():
    stored = json.loads(render(call(), "verbose_json"))
    stored["segments"][0]["text"] = "Is anybody there?"
    transcript, _ = from_json(stored)
    assert "Ann: Is anybody there?" in render(transcript, "srt")
    assert transcript.segments[-1] == call().segments[-1]


def test_the_first_release_s_notice_is_kept():
    transcript, _ = from_json({"version": 1, "segments": [], "notice": "A damaged part was skipped."})
    assert transcript.notices == [Notice("A damaged part was skipped.")]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b'{"messages": []}', "has no segments"),
        (b'{"segments": [', "not valid JSON"),
        (b'{"version": 99, "segments": []}', "newer Quartet"),
        (b'{"segments": [{"start": NaN, "end": 1, "text": ""}]}', "segments.0.start"),
        (b"", "not SRT or WebVTT"),
    ],
)
def test_other_files_are_refused_with_the_cause(data, cause):
    with pytest.raises(BadInput, match=cause):
        parse_file(data, Limits())


def test_names_in_a_zip_are_plain_and_distinct():
    files = [NamedTranscript(name=name, transcript={"segments": []}) for name in ["../a", "x", "X", "x (2)", ""]]
    with zipfile.ZipFile(io.BytesIO(base64.b64decode(write_zip(files, "srt")["base64"]))) as archive:
        assert archive.namelist() == ["_a.srt", "x.srt", "X (2).srt", "x (2) (2).srt", "Untitled.srt"]
