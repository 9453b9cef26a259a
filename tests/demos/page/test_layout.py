import re

import gradio as gr
import httpx2
import pytest
from PIL import Image
from playwright.sync_api import expect

from demos.page import login_message
from demos.server.launch import greeting
from engines import Settings
from tests.support import CHAT, VISION
from tests.support.conversation import Talk
from tests.support.server import serving


def test_gradios_queue_still_has_the_pauses_that_the_page_lengthens():
    assert {"sleep_when_free", "progress_update_sleep_when_free"} <= vars(gr.Blocks()._queue).keys()


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_every_tab_fits_a_phone(server, page, scheme):
    page.set_viewport_size({"width": 375, "height": 740})
    page.emulate_media(color_scheme=scheme)
    page.goto(server.url)
    for name, panel in {"Chat": "#chat", "Speech": "#speech", "Vision": "#vision", "Embedding lab": "#lab"}.items():
        page.get_by_role("tab", name=name, exact=True).click()
        expect(page.locator(panel)).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= 375


def test_logging_in_then_using_a_remote_model_which_the_lab_leaves_out(server, page):
    with serving("--auth", "owner:secret", chat=f"openai:{server.url}/v1#{CHAT}", vision=VISION) as locked:
        page.goto(locked.url)
        page.get_by_label("username").fill("owner")
        page.get_by_label("password").fill("secret")
        page.get_by_role("button", name="Login").click()
        (talk := Talk(page)).set()
        expect(talk.ask("What is the capital of France?")).to_contain_text("Paris")
        page.get_by_role("tab", name="Embedding lab").click()
        picker = page.locator("#lab").get_by_label("Model", exact=True)
        expect(picker).to_have_value(VISION)
        page.get_by_role("button", name="Blend two countries").click()
        expect(page.locator("#findings .rows")).to_contain_text("a[0]")
        page.goto("about:blank")


def test_a_busy_port_is_named_as_the_place_of_saved_work():
    assert "Port 7860 is busy" in greeting(Settings(), "http://127.0.0.1:7861/", None)
    assert "busy" not in greeting(Settings(), "http://127.0.0.1:7860/", None)
    assert "busy" not in greeting(Settings(port=7861), "http://127.0.0.1:7861/", None)


def test_the_login_form_in_a_spaces_frame_links_to_its_own_address(monkeypatch):
    assert "_blank" not in login_message(Settings(auth="owner:secret"))
    monkeypatch.setenv("SPACE_ID", "owner/demo")
    assert '<a href="./" target="_blank">' in login_message(Settings(auth="owner:secret"))


BACKGROUND = r"(button) => getComputedStyle(button).backgroundColor.match(/\d+/g).map(Number)"
OWN_PAGE = """
title = "Tern <b>${1 + 1}</b>"
description = "A **small** model. <script>throw 'run'</script>"
accent = "crimson"
logo = "logo.png"
tabs = ["chat"]
auth = "owner:secret"
examples.chat = ["Name a sea bird."]
"""


def test_an_owners_page_and_its_login_form(page, tmp_path):
    (tmp_path / "quartet.toml").write_text(OWN_PAGE)
    Image.new("RGB", (900, 900), "crimson").save(tmp_path / "logo.png")

    def assert_owners():
        expect(page.locator(".masthead h1")).to_have_text("Tern <b>${1 + 1}</b>")
        expect(page.locator(".description strong")).to_have_text("small")
        expect(page.locator(".description")).to_contain_text("<script>")
        expect(page.locator(".masthead .logo")).to_have_js_property("naturalHeight", 128)
        expect(page).to_have_title("Tern <b>${1 + 1}</b>")

    with serving("--config", tmp_path / "quartet.toml", chat=CHAT, vision=None, speech=None) as own:
        assert [model["id"] for model in own.health()["models"]] == [CHAT]
        preview = re.findall(r'<meta\s+\w+="((?:og|twitter):\w+)"\s+content="([^"]*)', httpx2.get(own.url).text)
        assert preview == [
            ("og:type", "website"),
            ("og:title", "Tern &lt;b&gt;${1 + 1}&lt;/b&gt;"),
            ("og:description", "A small model. &lt;script&gt;throw &#x27;run&#x27;&lt;/script&gt;"),
            ("og:image", f"{own.url}/favicon.ico"),
            ("twitter:card", "summary"),
        ]
        assert httpx2.get(f"{own.url}/favicon.ico").headers["content-type"] == "image/png"
        page.goto(own.url)
        assert_owners()
        red, green, _ = page.get_by_role("button", name="Login").evaluate(BACKGROUND)
        assert red > 4 * green
        page.get_by_label("username").fill("owner")
        page.get_by_label("password").fill("secret")
        page.get_by_role("button", name="Login").click()
        expect(page.get_by_role("link", name="Sign out")).to_be_visible()
        assert_owners()
        expect(page.get_by_role("button", name="Name a sea bird.")).to_be_visible()
        expect(page.get_by_role("tab")).to_have_count(0)
        (second := page.context.new_page()).goto(own.url)
        expect(Talk(second).box).to_be_visible()
        page.get_by_role("link", name="Sign out").click()
        for each in (page, second):
            expect(each.get_by_role("button", name="Login")).to_be_visible()
        second.close()
        page.goto("about:blank")
