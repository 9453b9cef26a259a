import json
import re

from hypothesis import example, given
from hypothesis import strategies as st

from demos.transcripts import MEDIA_TYPES, parse_file, render
from engines import BadInput, Limits, Segment, Transcript, Word, srt, vtt
from engines.media.subtitle_reader import parse_subtitles
from engines.types.transcription import Notice
from tests.support.fuzzing import altered, damaged, fuzzed, made_of

CALL = Transcript(
    [
        Segment(0, 2, "Are you there?", (Word(0, 1, " Are", 1), Word(1, 1.5, " you", 1), Word(1.5, 2, " there?", 1))),
        Segment(2, 3, "はい", speaker="Ann", new_speaker=True, language="ja"),
        Segment(3601, 3609, "A < B & C", speaker="Bo", new_speaker=True),
    ],
    notices=[Notice("Not understood.", 8, 12), Notice("One of two tracks.")],
)
CUE_WORDS = (" --> ", "\n\n", "00", "99", ",", ".", "<v ", "<i>", ">", "NOTE ", "STYLE", "- ")
READ_AS_MARKUP = ("{\\an8}", "&lt;", "&#", ": ")
subtitles = damaged([render(CALL, "srt"), render(CALL, "vtt")], made_of(*CUE_WORDS, *READ_AS_MARKUP, longest=3))
documents = altered([json.loads(render(CALL, name)) for name in ("verbose_json", "diarized_json")]).map(json.dumps)


@fuzzed
@given(subtitles | documents)
@example(f"1\n00:00:01,000 --> 00:00:02,000\n&#{'9' * 5000};")
def test_a_file_that_opens_can_be_saved_in_every_format_and_opened_again(text):
    try:
        transcript, _ = parse_file(text.encode(), Limits())
    except BadInput as refusal:
        assert str(refusal).encode()
        return
    saved = {name: render(transcript, name).encode() for name in MEDIA_TYPES}
    reopened, _ = parse_file(json.dumps(json.loads(saved["verbose_json"])).encode(), Limits())
    assert reopened.text == transcript.text


@fuzzed
@given(st.lists(made_of(*CUE_WORDS, "word", " ", longest=6), min_size=1, max_size=3), st.sampled_from([srt, vtt]))
def test_what_was_said_stays_text_in_subtitles(texts, write):
    def letters(text):
        return re.sub(r"[\W_]", "", text)

    segments = [Segment(10 * at, 10 * at + 5, " ".join(f"So {text}".split())) for at, text in enumerate(texts)]
    read, notices = parse_subtitles(write(segments))
    assert not notices
    assert letters("".join(segment.text for segment in read)) == letters("".join(segment.text for segment in segments))
