import io
import json
import re

import av
import numpy as np
import pytest
from playwright.sync_api import expect

from engines import Segment, srt
from engines.internal import NO_SPEAKERS, UNCLEAR
from engines.media.audio import wav_bytes
from tests.released import STORED
from tests.support.audio import note
from tests.support.speech_page import two_sided_call

INTERVIEW = b"""WEBVTT

00:00.500 --> 00:02.500
<v A>Hello Anne, how is the planned trip?

00:03.000 --> 00:04.000
<v B>Fine.

00:04.000 --> 00:06.000
<v B>Ask anne &lt;b&gt;again&lt;/b&gt;.
"""

STORE_OLD_RECORDS = """async (records) => {
  const opening = indexedDB.open("quartet.transcripts", 1);
  opening.onupgradeneeded = () => opening.result.createObjectStore("records", { keyPath: "id" });
  await new Promise((resolve) => (opening.onsuccess = resolve));
  const writing = opening.result.transaction("records", "readwrite");
  for (const record of records) writing.objectStore("records").put(record);
  await new Promise((resolve) => (writing.oncomplete = resolve));
}"""


@pytest.fixture
def interview(speech):
    speech.add({"Interview.vtt": INTERVIEW})
    expect(speech.lines).to_have_count(3)
    return speech


def webm():
    buffer = io.BytesIO()
    with av.open(buffer, "w", format="webm") as file:
        pictures = file.add_stream("libvpx", 1, width=320, height=180)
        sound = file.add_stream("libopus", 16_000, layout="mono")
        samples = av.AudioFrame.from_ndarray(note()[None], "flt", "mono")
        samples.sample_rate = 16_000
        samples.pts = 0
        file.mux([*sound.encode(samples), *sound.encode(None)])
        for _ in range(7):
            file.mux(pictures.encode(av.VideoFrame.from_ndarray(np.full((180, 320, 3), 90, np.uint8))))
        file.mux(pictures.encode(None))
    return buffer.getvalue()


def test_downloads_follow_every_kind_of_edit(interview):
    interview.put_cursor(0, len("Hello Anne,"))
    interview.page.keyboard.type(" dear,")
    interview.button("Split at cursor").click()
    expect(interview.lines).to_have_count(4)
    interview.enter("Speaker", "C")
    interview.enter("To", "2,75")
    interview.lines.nth(2).click()
    interview.button("Merge with next").click()
    interview.enter("Rename speaker B", "Ben")
    interview.button("Find and replace").click()
    interview.field("Find").fill("ANNE")
    expect(interview.tab.locator("output")).to_have_text("1 of 3")
    interview.tab.get_by_label("Whole words").check()
    interview.field("Replace with").fill("$& Ann")
    interview.button("Replace all").click()

    name, path = interview.download("SRT")
    assert name == "Interview.srt"
    blocks = [block.splitlines() for block in path.read_text().strip().split("\n\n")]
    assert [text for _, _, text in blocks] == [
        "A: Hello $& Ann, dear,",
        "C: how is the planned trip?",
        "Ben: Fine. Ask $& Ann ‹b›again‹/b›.",
    ]
    assert blocks[1][1].endswith("00:00:02,750")
    assert blocks[2][1] == "00:00:03,000 --> 00:00:06,000"

    while interview.button("Undo").is_enabled():
        interview.button("Undo").click()
    expect(interview.lines).to_have_text(["Hello Anne, how is the planned trip?", "Fine.", "Ask anne <b>again</b>."])


def test_mistakes_change_nothing(interview):
    interview.lines.first.click()
    interview.enter("To", "0:00.2")
    expect(interview.tab.locator(".fault")).to_contain_text("must end after it starts")
    interview.enter("From", "soon")
    expect(interview.tab.locator(".fault")).to_contain_text("not a time")
    interview.put_cursor(1, 0)
    interview.page.keyboard.type("Oops")
    interview.page.keyboard.press("Escape")
    expect(interview.lines.nth(1)).to_have_text("Fine.")
    expect(interview.button("Undo")).to_be_disabled()
    interview.add({"chat.json": b'{"messages": []}'})
    expect(interview.tab.locator(".sources .notice")).to_contain_text("chat.json: The JSON is not a transcript")
    expect(interview.saved).to_have_count(1)


def test_typing_is_saved_at_once_and_reaches_a_second_page(interview):
    other = interview.second_tab()
    other.button("Interview").click()
    interview.put_cursor(1, 4)
    interview.page.keyboard.type(", thanks")
    expect(other.lines.nth(1)).to_have_text("Fine, thanks.")
    interview.reload()
    expect(interview.lines.nth(1)).to_have_text("Fine, thanks.")
    other.page.on("dialog", lambda dialog: dialog.accept())
    other.button("Delete Interview").click()
    expect(interview.saved).to_have_count(0)


def test_the_first_release_s_json_opens_and_a_video_shows_the_edited_subtitles(speech):
    stored = (STORED / "transcript.json").read_bytes()
    speech.add({"transcript.json": stored})
    assert json.loads(speech.text_of("JSON"))["words"] == json.loads(stored)["words"]
    for recording, shown in [(wav_bytes(note()), "audio"), (b"junk" * 500, ".fault"), (webm(), "video")]:
        speech.tab.locator(".attach").set_input_files({"name": "recording", "mimeType": "", "buffer": recording})
        expect(speech.tab.locator(shown)).to_be_visible()
        expect(speech.tab.locator("audio:visible, video:visible")).to_have_count(1)
    speech.play(0)
    speech.put_cursor(0, 4)
    speech.page.keyboard.type("early ")
    subtitles = "document.querySelector('#speech video')?.textTracks[0]"
    speech.page.wait_for_function(f"{subtitles}?.cues?.[0]?.text.startsWith('The early morning')")
    assert speech.page.evaluate(f"{subtitles}.mode") == "showing"


def test_the_speakers_of_a_call_are_found_and_renamed(speech):
    speech.tab.get_by_text("Speakers, language and options").click()
    speech.tab.locator("[name=speakers]").select_option("find")
    speech.add({"call.wav": two_sided_call()})
    speech.wait_until_done()
    speech.enter("Rename speaker A", "Ann")
    assert re.fullmatch(r"Ann: The morning.*\n\nB: Good morning.*\n", speech.text_of("TXT"))


def test_ask_about_this_hands_over_the_lines_with_their_times(interview):
    interview.page.evaluate("addEventListener('quartet:ask', ({ detail }) => (window.asked = detail))")
    interview.button("Ask about this").click()
    asked = interview.page.wait_for_function("window.asked").json_value()
    text = "A: Hello Anne, how is the planned trip?\n\nB: Fine. Ask anne <b>again</b>."
    assert (asked["name"], asked["pages"]) == ("Interview", [{"label": "0:00", "text": text}])
    assert [cue["text"] for cue in asked["cues"]] == interview.lines.all_text_contents()
    expect(interview.page.locator("#chat .files li")).to_contain_text("Interview")


def test_a_missed_sentence_and_an_added_line_can_be_read(interview):
    interview.put_cursor(2, 0)
    interview.page.keyboard.press("End")
    interview.page.keyboard.type(" She will know the way.")
    interview.button("Add line").click()
    interview.page.keyboard.type("Thank you both.")
    *_, longer, added = interview.cues()
    assert longer[2].endswith("know the way.")
    assert longer[1] > 7
    assert added == (longer[1], pytest.approx(longer[1] + 1, abs=0.1), "Thank you both.")


def test_a_click_counts_when_it_also_ends_the_typing_of_a_name(interview):
    interview.lines.nth(2).click()
    interview.field("Speaker").fill("Cy")
    assert interview.cues()[2][2].startswith("Cy: Ask")
    interview.field("Speaker").fill("B")
    interview.lines.nth(2).locator("..").get_by_role("button").click()
    interview.field("Rename speaker A").fill("B")
    interview.lines.nth(1).click()
    expect(interview.field("From")).to_have_value("0:03.00")


def test_merging_two_speakers_asks_and_a_second_split_needs_a_place(interview):
    questions = []
    interview.page.on("dialog", lambda dialog: (questions.append(dialog.message), dialog.dismiss()))
    interview.put_cursor(0, len("Hello Anne,"))
    interview.button("Split at cursor").dblclick()
    expect(interview.tab.locator(".fault")).to_contain_text("where it should be split")
    interview.button("Merge with next").click()
    expect(interview.lines).to_have_text(["Hello Anne,", "how is the planned trip?", "Fine.", re.compile("Ask")])
    assert questions == ["The next line is B's. Give its words to A?"]


def test_an_inaudible_line_is_corrected_and_notices_stay_out_of_the_subtitles(speech):
    notices = [
        {"text": "Sound that was not taken for speech was left out.", "start": 0, "end": 6},
        {"text": UNCLEAR, "start": 7, "end": 9},
        {"text": f"{NO_SPEAKERS}. There is no model."},
    ]
    speech.add({"song.json": json.dumps({"segments": [], "notices": notices}).encode()})
    expect(speech.lines).to_have_text(["[inaudible]"])
    speech.lines.first.click()
    speech.button("Delete line").click()
    speech.button("Undo").click()
    speech.lines.first.fill("Hello there.")
    speech.enter("Speaker", "Ann")
    expect(speech.tab.locator(".notices p")).to_have_text([re.compile("not taken for speech")])
    assert speech.text_of("VTT") == "WEBVTT\n\n00:00:07.000 --> 00:00:09.000\n<v Ann>Hello there.\n\n"
    speech.button("Dismiss this notice").click()
    assert speech.text_of("TXT with times") == "[0:07] Ann: Hello there.\n"


def test_the_last_release_s_records_open_whole(speech):
    stored = json.loads((STORED / "transcript.json").read_text())
    words = [{**word, "word": f" {word['word']}"} for word in stored["words"]]
    line = {**stored["segments"][0], "speaker": "Ann", "language": "en", "words": words}
    transcript = {"version": 1, "task": "translate", "language": "german", "duration": 6.385, "segments": [line]}
    record = {"id": "a" * 16, "version": 1, "name": "Old", "created": 2, "transcript": transcript, "tracks": []}
    stopped = {**record, "id": "b" * 16, "name": "Never heard", "transcript": {"segments": []}, "outcome": "Stopped"}
    speech.page.evaluate(STORE_OLD_RECORDS, [record, stopped])
    speech.reload()
    speech.button("Never heard").click()
    expect(speech.tab.locator(".facts")).to_have_text("Stopped")
    speech.button("Old").click()
    expect(speech.tab.locator(".facts")).to_contain_text("Translated into English from German")
    name, path = speech.download("JSON")
    assert name == "Old (English).json"
    assert json.loads(path.read_text())["words"] == stored["words"]
    speech.lines.first.click()
    speech.enter("From", "7")
    expect(speech.tab.locator(".fault")).to_have_text("The recording ends at 0:06.38.")


def test_long_subtitles_open_and_their_words_are_timed(speech):
    lines = [Segment(3 * at, 3 * at + 2, f"This is the line with the number {at}.") for at in range(600)]
    speech.add({"film.srt": srt(lines).encode()})
    speech.lines.last.click()
    speech.button("Delete line").click()
    speech.lines.first.click()
    speech.button("Merge with next").click()
    expect(speech.lines).to_have_count(598)
    assert json.loads(speech.text_of("JSON"))["words"][-1]["end"] == 3 * 598 + 2
