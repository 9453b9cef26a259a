"""Files: the queue, playback, and what outlives a reload, a break and a restart."""

import re
import time
import zipfile

import numpy as np
import pytest
from playwright.sync_api import expect

from engines.media.audio import wav_bytes
from engines.types.limits import MEGABYTE
from tests.support import EXAMPLES, SPEECH
from tests.support.audio import encoded, meeting, note
from tests.support.server import free_port, serving
from tests.support.speech_page import CALLS, SpeechPage, call_of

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
    speech.button("Transcribe again").click()
    expect(speech.saved.first).to_contain_text("0 badFailed")
    expect(speech.tab.locator(".zip")).to_be_visible()
    expect(speech.tab.locator(".zip")).to_contain_text("2 of 3")


def test_a_file_past_the_limit_is_refused_before_it_is_sent(speech, tmp_path):
    huge = tmp_path / "huge.wav"
    with huge.open("wb") as file:
        file.truncate(2001 * MEGABYTE)  # sparse
    speech.picker.set_input_files(huge)
    expect(speech.tab.locator(".notices")).to_contain_text("the limit (upload_mb) is 2000")


def test_a_queue_outlives_a_break_and_a_reload_and_is_locked_in_a_second_tab(speech):
    speech.page.route(CALLS, lambda route: route.abort() if call_of(route)[1].get("known") else route.fallback())
    speech.add({"1.wav": wav_bytes(np.tile(meeting(), 2)), "2.wav": NOTE})
    expect(speech.tab.locator(".working")).to_contain_text("Waiting for the connection")
    speech.reload()
    expect(speech.tab.locator(".working")).to_contain_text("Waiting for the connection")

    other = speech.second_tab()
    other.button("1").click()
    expect(other.tab.locator(".working")).to_contain_text("in another tab")
    other.lines.first.click()
    expect(other.tab.locator("[contenteditable=plaintext-only]")).to_have_count(0)
    expect(other.button("Delete 1")).to_be_disabled()
    other.enter("Name of the transcript", "Renamed")

    speech.page.unroute(CALLS)
    expect(speech.tab.locator(".zip")).to_be_visible()
    expect(speech.tab.locator(".zip")).to_contain_text("all 2")
    name, path = other.download("TXT")
    assert (name, path.read_text().count("Good morning")) == ("Renamed.txt", 2)


def test_the_queue_of_a_closed_tab_is_taken_up_by_another(speech):
    other = speech.second_tab()
    speech.page.route(CALLS, lambda route: route.abort())
    speech.add({"note.wav": NOTE})
    other.button("note").click()
    expect(other.tab.locator(".working")).to_contain_text("in another tab")
    speech.page.close()
    other.page.clock.set_system_time(time.time() + 60)
    expect(other.lines.first).to_contain_text("train")


def test_stop_keeps_the_lines_so_far_names_them_partial_and_can_be_resumed(speech, long_meeting):
    speech.picker.set_input_files([long_meeting, EXAMPLES / "speech.wav"])
    expect(speech.lines.first).to_contain_text("Good morning")
    speech.button("Stop").click()
    expect(speech.saved).to_contain_text(["Stopped", "Partial"])
    expect(speech.tab.locator(".zip")).to_contain_text("Zip of 1 of 2 (1 partial)")
    with zipfile.ZipFile(speech.download("TXT", row=".zip")[1]) as archive:
        text = archive.read("long (partial).txt").decode()
    assert re.fullmatch(r"Good morning.*\[The transcript stops before the end.*", text, re.DOTALL)
    speech.button("Resume the queue").click()
    expect(speech.saved).to_contain_text(["Waiting", "Transcribing", "Partial"])
    speech.button("Stop").click()


def test_an_open_page_carries_on_after_a_restart(page):
    speech = SpeechPage(page)
    port = free_port()
    with serving(speech=SPEECH, port=port) as server:
        page.goto(server.url)
        page.route(CALLS, lambda route: route.abort() if call_of(route)[1].get("known") else route.fallback())
        speech.add({"1.wav": wav_bytes(np.tile(meeting(), 2)), "2.wav": NOTE})
        expect(speech.lines.first).to_contain_text("Good morning")
    page.unroute(CALLS)
    with serving(speech=SPEECH, port=port, wait=False):
        expect(speech.tab.locator(".zip")).to_be_visible()
        expect(speech.tab.locator(".zip")).to_contain_text("all 2")
        assert speech.text_of("SRT").count("Good morning") == 2
        speech.play(0)
