import re

import numpy as np
from playwright.sync_api import expect

from tests.support.audio import encoded, meeting, note

EVENTS = "**/queue/join*"


def upload(page, name, data):
    page.locator("#speech input[type=file]").first.set_input_files({"name": name, "mimeType": "", "buffer": data})


def test_a_video_becomes_a_transcript_to_play_download_and_ask_about(open_tab):
    page = open_tab("Speech")
    upload(page, "my <b>talk #1.mp4", encoded([note()], "mp4", "aac", video=True))
    expect(page.locator("#speech .facts")).to_contain_text("English (detected")
    page.locator(".segment").last.click()
    page.wait_for_function("document.querySelector('#player audio').played.length")
    with page.expect_download() as download:
        page.get_by_role("link", name="SRT").click()
    assert re.match(r"1\n00:00:00,\d+ --> .*\nThe morning", download.value.path().read_text(), re.IGNORECASE)
    page.get_by_role("button", name="Ask about this").click()
    expect(page.get_by_placeholder("Type a message")).to_have_value(re.compile("good book"))
    expect(page.get_by_placeholder("Type a message")).to_be_visible()


def test_stop_keeps_the_segments_so_far(open_tab):
    page = open_tab("Speech")
    upload(page, "long.wav", encoded([np.tile(meeting(), 20)], "wav", "pcm_s16le", 16_000))
    expect(page.locator(".segment").first).to_contain_text("Good morning")
    expect(page.locator("#speech progress")).to_be_visible()
    page.locator("#speech").get_by_role("button", name="Stop").click()
    expect(page.locator("#speech .facts")).to_contain_text("Stopped")
    expect(page.get_by_role("link", name="TXT")).to_be_visible()


def captions_tab(open_tab):
    page = open_tab("Speech")
    page.get_by_role("tab", name="Live captions").click()
    return page


def test_live_captions(open_tab):
    page = captions_tab(open_tab)
    page.get_by_role("button", name="Start captions").click()
    expect(page.locator(".segment", has_text="station").first).to_be_visible()
    page.get_by_role("button", name="A meeting").click()
    expect(page.locator(".toast-body")).to_contain_text("Live captions are running")
    page.get_by_role("button", name="Stop captions").click()
    expect(page.get_by_role("link", name="VTT")).to_be_visible()
    expect(page.locator(".tentative")).to_have_count(0)

    questions = []
    page.on("dialog", lambda dialog: (questions.append(dialog.message), dialog.dismiss()))
    page.get_by_role("button", name="Start captions").click()
    assert questions == ["Replace the transcript with new captions?"]
    expect(page.get_by_role("link", name="VTT")).to_be_visible()


def test_captions_lose_nothing_while_the_link_stalls_or_the_server_refuses(open_tab):
    page, pieces = captions_tab(open_tab), []

    def hold_the_first_piece(route):
        pieces.extend([route] if '"wav"' in route.request.post_data else [])
        if pieces != [route]:
            route.fallback()

    page.route(EVENTS, hold_the_first_piece)
    page.get_by_role("button", name="Start captions").click()
    expect(page.get_by_role("button", name="Stop captions")).to_be_visible()
    page.wait_for_timeout(7000)  # the fake microphone plays the example clip
    page.get_by_role("button", name="Stop", exact=True).click()
    expect(page.get_by_role("button", name="Finishing")).to_be_visible()
    assert len(pieces) == 1
    pieces[0].fulfill(status=503, json={"detail": "The queue is full."})
    expect(page.get_by_role("link", name="VTT")).to_be_visible()
    expect(page.locator("#transcript")).to_contain_text(re.compile("station.*bring", re.DOTALL))
    assert [piece.request.post_data_json["event_data"]["number"] for piece in pieces] == [0, 0, 1]


def test_captions_survive_a_broken_connection(open_tab):
    page = captions_tab(open_tab)
    page.get_by_role("button", name="Start captions").click()
    expect(page.locator("#transcript")).to_contain_text("bring")
    page.route(EVENTS, lambda route: route.abort(), times=1)
    expect(page.get_by_text("Their transcript is in the Speech tab")).to_be_visible()
    page.get_by_role("tab", name="Speech").click()
    expect(page.locator(".segment", has_text="station").first).to_be_visible()
    expect(page.get_by_role("link", name="SRT")).to_be_visible()


def test_captions_say_when_the_microphone_is_refused(open_tab):
    page = captions_tab(open_tab)
    refuse = "() => Promise.reject(new DOMException('', 'NotAllowedError'))"
    page.evaluate(f"() => {{ navigator.mediaDevices.getUserMedia = {refuse}; }}")
    page.get_by_role("button", name="Start captions").click()
    expect(page.locator("#live .notice")).to_contain_text("not allowed to use the microphone")
    expect(page.get_by_role("button", name="Start captions")).to_be_enabled()
