"""The Speech tab, as a visitor uses it."""

import json

import numpy as np
from playwright.sync_api import expect

from engines.internal import parse_subtitles
from tests.support.audio import encoded, meeting, note, silence

CALLS = "**/component_server"


def call_of(route):
    """The action that a request calls, and its values."""
    data = route.request.post_data_json["data"]
    return data.get("action"), json.loads(data.get("values", "{}"))


def two_sided_call():
    first = note()
    second = meeting()[: len(first)]
    pause = silence(7.5)
    return encoded([np.concatenate([first, pause]), np.concatenate([pause, second])], "wav", "pcm_s16le", 16_000)


class SpeechPage:
    def __init__(self, page):
        self.page = page
        self.tab = page.locator("#speech")
        self.lines = page.locator("#transcript .segment > span")
        self.picker = self.tab.locator("input.files")
        self.saved = self.tab.locator(".saved li")

    def button(self, name):
        return self.tab.get_by_role("button", name=name, exact=True)

    def field(self, label):
        return self.tab.get_by_label(label, exact=True)

    def add(self, files):
        """`files` holds the bytes of each, by name."""
        chosen = [{"name": name, "mimeType": "", "buffer": data} for name, data in files.items()]
        self.picker.set_input_files(chosen)

    def enter(self, label, text):
        self.field(label).fill(text)
        self.field(label).press("Enter")

    def wait_until_done(self):
        expect(self.tab.locator(".downloads")).to_be_visible()

    def download(self, label, row=".downloads"):
        """The file's name, and its path."""
        with self.page.expect_download() as download:
            self.tab.locator(row).get_by_role("button", name=label, exact=True).click()
        return download.value.suggested_filename, download.value.path()

    def text_of(self, label):
        _, path = self.download(label)
        return path.read_text(encoding="utf-8")

    def put_cursor(self, line, offset):
        self.lines.nth(line).click()
        self.lines.nth(line).click()
        for key in ["Home", *["ArrowRight"] * offset]:
            self.page.keyboard.press(key)

    def cues(self):
        """The downloaded SRT, as a start, an end and a text for each cue."""
        segments, _ = parse_subtitles(self.text_of("SRT").replace(": ", ":_"))  # so that names stay in the text
        return [(segment.start, segment.end, segment.text.replace(":_", ": ")) for segment in segments]

    def second_tab(self):
        other = SpeechPage(self.page.context.new_page())
        other.page.goto(self.page.url)
        other.page.get_by_role("tab", name="Speech", exact=True).click()
        return other

    def play(self, line):
        """Click a line, and wait until one of its words is marked as being spoken."""
        expect(self.tab.locator("audio:visible, video:visible")).to_be_visible()
        self.lines.nth(line).click()
        expect(self.lines.nth(line).locator(".playing")).to_have_count(1)

    def reload(self):
        self.page.reload()
        self.page.get_by_role("tab", name="Speech", exact=True).click()
