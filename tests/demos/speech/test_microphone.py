"""Record and live captions. The browser's microphone plays the example clip, over and over."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.speech_page import CALLS, call_of

WATCH_MICROPHONE = """() => {
  const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
  navigator.mediaDevices.getUserMedia = async (wanted) => (window.microphone = await open(wanted));
}"""
REFUSE_MICROPHONE = """() => {
  navigator.mediaDevices.getUserMedia = () => Promise.reject(new DOMException("", "NotAllowedError"));
}"""


def test_stop_closes_the_microphone_and_transcribes_the_recording(speech):
    speech.page.evaluate(WATCH_MICROPHONE)
    speech.button("Record").click()
    expect(speech.button("Stop recording")).to_be_visible()
    speech.page.wait_for_timeout(4000)
    speech.button("Stop").click()
    expect(speech.lines.first).to_contain_text("train")
    assert not speech.page.evaluate("microphone.active")
    speech.play(0)


def test_captions_lose_nothing_while_the_link_is_down(speech):
    pieces = []

    def hold_the_first_piece(route):
        if call_of(route)[0] == "hear":
            pieces.append(route)
        if route not in pieces[:1]:
            route.fallback()

    speech.page.route(CALLS, hold_the_first_piece)
    speech.button("Live captions").click()
    expect(speech.button("Stop captions")).to_be_visible()
    speech.page.wait_for_timeout(7000)
    speech.button("Stop captions").click()
    expect(speech.button("Finishing…")).to_be_visible()
    pieces[0].abort()
    speech.wait_until_done()
    expect(speech.page.locator("#transcript")).to_contain_text(re.compile("station.*bring", re.DOTALL))
    assert [call_of(piece)[1]["number"] for piece in pieces] == [0, 0, 1]
    speech.play(0)


def test_captions_outlive_a_reload_and_an_example(speech):
    speech.button("Live captions").click()
    expect(speech.lines.filter(has_text="station").first).to_be_visible()
    speech.reload()
    expect(speech.tab.locator(".facts")).to_contain_text("ended when the page was reloaded")
    speech.button("A short note").click()
    expect(speech.saved).to_have_count(2)
    speech.saved.last.get_by_role("button").first.click()
    name, path = speech.download("TXT")
    assert name.startswith("Captions 20")
    assert "station" in path.read_text()
    speech.play(0)


@pytest.mark.parametrize("label", ["Record", "Live captions"])
def test_a_blocked_microphone_is_explained(speech, label):
    speech.page.evaluate(REFUSE_MICROPHONE)
    speech.button(label).click()
    expect(speech.tab.locator(".sources .notice")).to_contain_text("not allowed to use the microphone")
    expect(speech.button(label)).to_be_enabled()
