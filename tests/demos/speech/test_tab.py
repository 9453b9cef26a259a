"""Files: the queue, playback, and what outlives a reload, a break and a restart."""

import re
import zipfile

import httpx2
import numpy as np
import pytest
from playwright.sync_api import expect

from demos.transcripts.page_files import file_stems
from engines.media.audio import wav_bytes
from engines.types.limits import MEGABYTE
from tests.support import EXAMPLES, SPEECH
from tests.support.audio import encoded, meeting, note
from tests.support.server import free_port, serving
from tests.support.speech_page import CALLS, SpeechPage

NOTE = (EXAMPLES / "speech.wav").read_bytes()


@pytest.fixture(scope="module")
def long_meeting(tmp_path_factory):
    path = tmp_path_factory.mktemp("recordings") / "long.wav"
    path.write_bytes(wav_bytes(np.tile(meeting(), 15)))
    return path


def test_a_file_that_browsers_cannot_play_is_played_named_and_kept(speech):
    speech.add({"Memo <b>3.m4a": encoded([note()], "ipod", "alac")})
    expect(speech.tab.locator(".facts")).to_contain_text("English (detected")
    speech.play(0)
    speech.field("Name of the transcript").fill("Memo 3")
    name, path = speech.download("SRT")
    assert name == "Memo 3.srt"
    assert re.match(r"1\n00:00:00,\d+ --> .*\nThe morning", path.read_text(), re.IGNORECASE)

    speech.reload()
    speech.play(0)


def test_transcribe_again_takes_the_recording_that_is_shown(speech):
    speech.add({"mine.wav": encoded([meeting()[:56_000]], "wav", "pcm_s16le")})
    speech.wait_until_done()
    speech.button("A short note").click()
    expect(speech.lines.first).to_contain_text("train")
    speech.button("mine").click()
    speech.button("Transcribe again").click()
    expect(speech.saved).to_have_count(3)
    assert speech.download("TXT")[0] == "mine.txt"
    expect(speech.lines.first).to_contain_text("Good morning")


def test_a_queue_goes_on_past_a_bad_file_and_ends_in_one_zip(speech):
    speech.add({"a.wav": NOTE, "a.flac": encoded([note()], "flac", "flac"), "0 bad.mp3": b"junk" * 500})
    expect(speech.tab.locator(".notices")).to_contain_text("corrupt")
    expect(speech.tab.locator(".zip")).to_contain_text("2 of 3")
    _, path = speech.download("VTT", row=".zip")
    with zipfile.ZipFile(path) as archive:
        assert archive.namelist() == ["a.vtt", "a (2).vtt"]
        assert b"station" in archive.read("a (2).vtt")


def test_a_file_past_the_limit_is_refused_before_it_is_sent(speech, tmp_path):
    huge = tmp_path / "huge.wav"
    with huge.open("wb") as file:
        file.truncate(2001 * MEGABYTE)  # sparse
    speech.picker.set_input_files(huge)
    expect(speech.tab.locator(".notices")).to_contain_text("the limit (upload_mb) is 2000")


def test_names_in_a_zip_are_plain_and_distinct():
    assert file_stems(["../a", "x", "X", "x (2)", ""]) == ["_a", "x", "X (2)", "x (2) (2)", "Untitled"]


def test_a_queue_outlives_a_break_and_a_reload(speech):
    speech.page.route(CALLS, lambda route: route.abort() if '"follow"' in route.request.post_data else route.fallback())
    speech.add({"1.wav": wav_bytes(meeting()), "2.wav": NOTE})
    expect(speech.tab.locator(".working")).to_contain_text("Waiting for the connection")
    speech.reload()
    expect(speech.tab.locator(".working")).to_contain_text("Waiting for the connection")
    speech.page.unroute(CALLS)
    expect(speech.tab.locator(".zip")).to_be_visible()
    expect(speech.tab.locator(".zip")).to_contain_text("all 2")
    assert speech.text_of("TXT").count("Good morning") == 1


def test_stop_keeps_the_segments_so_far_and_says_so(speech, long_meeting):
    speech.picker.set_input_files([long_meeting, EXAMPLES / "speech.wav"])
    expect(speech.lines.first).to_contain_text("Good morning")
    speech.button("Stop").click()
    expect(speech.saved).to_contain_text(["Stopped", "Stopped"])
    assert re.fullmatch(r"Good morning.*\[The transcript stops before the end.*", speech.text_of("TXT"), re.DOTALL)


def test_a_transcript_and_its_downloads_outlive_the_server(page, long_meeting):
    speech = SpeechPage(page)
    port = free_port()
    with serving(speech=SPEECH, port=port) as server:
        page.goto(server.url)
        expect(speech.button("A meeting")).to_be_visible()
        speech.picker.set_input_files(long_meeting)
        expect(speech.lines.first).to_contain_text("Good morning")
    with serving(speech=SPEECH, port=port, wait=False):
        expect(speech.tab.locator(".notices")).to_contain_text("stops before the end")
        assert "Good morning" in speech.text_of("SRT")
        speech.play(0)


def test_the_page_s_functions_open_only_uploads(server):
    components = httpx2.get(f"{server.url}/config").json()["components"]
    (tab,) = (each["id"] for each in components if each["props"].get("elem_id") == "speech")
    call = {"component_id": tab, "fn_name": "open_transcript", "session_hash": "test"}
    answer = httpx2.post(
        f"{server.url}/gradio_api/component_server/", json={**call, "data": {"path": str(EXAMPLES / "speech.wav")}}
    )
    assert "no longer has the file" in answer.json()["error"]
