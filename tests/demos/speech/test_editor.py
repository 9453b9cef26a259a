import io
import json
import os
import re

import av
import numpy as np
import pytest
from playwright.sync_api import expect

from demos.ui.scripts import bundle
from tests.released import STORED
from tests.support import ROOT
from tests.support.audio import note
from tests.support.speech_page import SpeechPage, two_sided_call

INTERVIEW = b"""WEBVTT

00:00.500 --> 00:02.500
<v A>Hello Anne, how is the planned trip?

00:03.000 --> 00:04.000
<v B>Fine.

00:04.000 --> 00:06.000
<v B>Ask anne &lt;b&gt;again&lt;/b&gt;.
"""

# Random edits, after each of which the words must spell the text and lie in order within their segment.
RANDOM_EDITS = """
let seed = 1;
const random = (below) => (seed = (seed * 48271) % 2147483647) % below;
const KEYS = ["a", "word,", " ", "  ", "日本", "😀"];
const typed = () => Array.from({ length: random(4) }, () => KEYS[random(KEYS.length)]).join("");
for (let round = 0; round < 300; round++) {
  let segment = { start: 1, end: 9, text: "One two, three 語の文 four.", words: [] };
  for (let step = 0; step < 6; step++) {
    const letters = [...segment.text];
    const head = letters.slice(0, random(letters.length)).join("");
    const tail = segment.text.slice(head.length);
    const wanted = tidy(head + typed() + [...tail].slice(random(3)).join("")) || "x";
    const halves = head.trim() ? split(segment, head.length) : [];
    const edited = withText(segment, wanted);
    if (edited.text !== wanted) return edited;
    const results = [edited, withTimes(edited, 2, 3 + random(9)), ...halves];
    if (halves.length) results.push(merged(...halves));
    for (const result of results.filter(({ words }) => words.length)) {
      const times = [result.start, ...result.words.flatMap(({ start, end }) => [start, end]), result.end];
      if (times.some((time, at) => !(time >= (times[at - 1] ?? 0) - 1e-9))) return result;
      if (result.words.map(({ word }) => word).join("").trim() !== result.text) return result;
    }
    segment = results[random(results.length)];
  }
}
return "sound";
"""


@pytest.fixture
def interview(speech):
    speech.add({"Interview.vtt": INTERVIEW})
    expect(speech.lines).to_have_count(3)
    return speech


def put_cursor(speech, line, offset):
    speech.lines.nth(line).click()
    speech.lines.nth(line).click()
    for key in ["Home", *["ArrowRight"] * offset]:
        speech.page.keyboard.press(key)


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
    put_cursor(interview, 0, len("Hello Anne,"))
    interview.page.keyboard.type(" dear,")
    interview.button("Split at cursor").click()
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
    put_cursor(interview, 1, 0)
    interview.page.keyboard.type("Oops")
    interview.page.keyboard.press("Escape")
    expect(interview.lines.nth(1)).to_have_text("Fine.")
    expect(interview.button("Undo")).to_be_disabled()
    interview.add({"chat.json": b'{"messages": []}'})
    expect(interview.tab.locator(".sources .notice")).to_contain_text("chat.json: The JSON is not a transcript")
    expect(interview.saved).to_have_count(1)


def test_typing_is_saved_at_once_and_reaches_a_second_page(interview):
    other = SpeechPage(interview.page.context.new_page())
    other.page.goto(interview.page.url)
    other.page.get_by_role("tab", name="Speech", exact=True).click()
    other.button("Interview").click()
    put_cursor(interview, 1, 4)
    interview.page.keyboard.type(", thanks")
    expect(other.lines.nth(1)).to_have_text("Fine, thanks.")
    other.page.on("dialog", lambda dialog: dialog.accept())
    other.button("Delete Interview").click()
    expect(interview.saved).to_have_count(0)


def test_the_first_release_s_json_opens_and_a_video_shows_the_edited_subtitles(speech):
    stored = (STORED / "transcript.json").read_bytes()
    speech.add({"transcript.json": stored})
    assert json.loads(speech.text_of("JSON"))["words"] == json.loads(stored)["words"]
    speech.tab.locator(".attach").set_input_files({"name": "film.webm", "mimeType": "", "buffer": webm()})
    speech.play(0)
    put_cursor(speech, 0, 4)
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
    asked = interview.page.evaluate("asked")
    assert asked["name"] == "Interview"
    assert asked["pages"][1] == {"label": "0:03", "text": "B: Fine."}
    expect(interview.page.locator("#chat .files li")).to_contain_text("Interview")


def test_any_edit_leaves_words_that_spell_the_text(page, tmp_path):
    module = os.path.relpath(ROOT / "assets/js/speech/edits.js", tmp_path)
    entry = tmp_path / "edits.test.js"
    imports = f'import {{ merged, split, tidy, withText, withTimes }} from "{module}";'
    entry.write_text(imports + RANDOM_EDITS, encoding="utf-8")
    assert page.evaluate(f"() => {{ {bundle(entry)} }}") == "sound"
