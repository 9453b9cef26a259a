"""Ordinary Gradio components in a program's own tabs, behind the guard and the login."""

import sys
from pathlib import Path

import gradio as gr
import pytest
from playwright.sync_api import expect

from demos.embed import chat_tab
from demos.page import build_page
from engines import BadInput
from tests.support import ROOT
from tests.support.conversation import Talk
from tests.support.server import serving


def test_components_work_beside_a_tab_of_quartets(page):
    def open_tab(name):
        page.get_by_role("tab", name=name).click()

    program = Path(__file__).with_name("own_tabs.py")
    with serving(command=[sys.executable, program], env={"PYTHONPATH": str(ROOT)}) as server:
        page.goto(server.url)
        page.get_by_label("username").fill("me")
        page.get_by_label("password").fill("secret")
        page.get_by_role("button", name="Login").click()
        page.get_by_role("button", name="Measure").wait_for()
        refused = []
        page.on("response", lambda response: response.status < 400 or refused.append(response.url))

        page.locator("#file input[type=file]").set_input_files({"name": "a.txt", "mimeType": "", "buffer": b"abc"})
        expect(page.locator("#file a[download]")).to_be_visible()
        page.get_by_role("button", name="Measure").click()
        expect(page.get_by_text("Sizes: [3]")).to_be_visible()
        page.get_by_role("button", name="note.txt").click()
        expect(page.locator("#file")).to_contain_text("note")
        page.get_by_role("button", name="Measure").click()
        expect(page.get_by_text("Sizes: [3, 5]")).to_be_visible()

        open_tab("Media")
        page.get_by_role("button", name="Describe").click()
        expect(page.get_by_text("Drawn: 4 channels")).to_be_visible()
        page.get_by_role("button", name="Record", exact=True).click()
        expect(page.get_by_text("Heard 3 pieces")).to_be_visible()
        page.get_by_role("button", name="Stop", exact=True).click()

        open_tab("Question")
        page.get_by_placeholder("Name a model").fill("no-such-model")
        page.keyboard.press("Enter")
        expect(page.locator(".toast-body")).to_contain_text("no-such-model")

        open_tab("Chat")
        chat = Talk(page)
        chat.set()
        expect(chat.ask("What is the capital of France?")).to_contain_text("Paris")
        assert refused == []
        page.goto("about:blank")
    assert server.process.returncode == 0


@pytest.mark.parametrize("tabs", [lambda: [chat_tab], lambda: {"Mine": gr.Blocks(analytics_enabled=False)}])
def test_tabs_of_another_kind_are_explained(quartet, tabs):
    with pytest.raises(BadInput, match="maps each label to a function"):
        build_page(quartet, tabs())
