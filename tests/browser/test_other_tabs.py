import re

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.support import ASSETS
from tests.support.audio import encoded, meeting, note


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


def test_live_captions(open_tab):
    page = open_tab("Speech")
    page.get_by_role("tab", name="Live captions").click()
    page.locator("#live .record-button").click()
    expect(page.locator(".segment", has_text="good book").first).to_be_visible()
    page.locator("#live .stop-button").click()
    expect(page.get_by_role("link", name="VTT")).to_be_visible()
    expect(page.locator(".tentative")).to_have_count(0)


def test_a_picture_is_encoded_at_upload_then_discussed(open_tab):
    page = open_tab("Vision")
    page.locator("#vision input[type=file]").first.set_input_files(ASSETS / "cat.jpg")
    expect(page.locator("#vision .facts")).to_contain_text("Ready for your question")
    page.get_by_placeholder("Attach or paste").fill("What animal is this?")
    page.keyboard.press("Enter")
    expect(page.locator("#vision .message.bot")).to_contain_text("cat", ignore_case=True)
    expect(page.locator("#vision .facts")).to_contain_text("Detail: quick")
    page.get_by_role("button", name="Look closer").click()
    expect(page.locator("#vision .working")).to_contain_text("tile")
    page.locator("#vision .stop-button").click()
    expect(page.locator("#vision .facts")).to_contain_text("Detail: close")


def test_the_labs_first_example_its_sweep_and_its_rows(open_tab):
    page = open_tab("Embedding lab")
    page.get_by_role("button", name="Blend two countries").click()
    expect(page.get_by_label("With the rows")).to_have_value(re.compile("Tokyo"))
    with page.expect_download() as download:
        page.locator("#lab a[download='a.npy']").click()
    page.get_by_role("button", name="Sweep w").click()
    expect(page.locator(".sweep figcaption")).to_contain_text(re.compile("France.*Japan"))

    page.get_by_role("button", name="Formulas and files").click()
    rows = {"name": "mine.npy", "mimeType": "", "buffer": download.value.path().read_bytes()}
    page.locator("#lab input[type=file]").first.set_input_files(rows)
    expect(page.locator("#lab a[download='mine.npy']")).to_be_visible()
    page.get_by_label("Slots, one on each line").fill('b = file("mine.npy")')
    page.get_by_label("Prompt", exact=True).fill("What is the capital of {b}?")
    page.get_by_role("button", name="Run", exact=True).click()
    expect(page.locator("#lab .rows")).to_contain_text("b[0]")
    expect(page.get_by_label("With the rows")).to_have_value(re.compile("Tokyo"))


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_every_tab_fits_a_phone(server, page, scheme):
    page.set_viewport_size({"width": 375, "height": 740})
    page.emulate_media(color_scheme=scheme)
    page.goto(server.url)
    for name, panel in {"Chat": "#chat", "Speech": "#speech", "Vision": "#vision", "Embedding lab": "#lab"}.items():
        page.get_by_role("tab", name=name, exact=True).click()
        expect(page.locator(panel)).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
