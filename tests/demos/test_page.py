import pytest
from playwright.sync_api import expect

from tests.support import CHAT, VISION
from tests.support.server import serving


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
        page.get_by_text("What is the capital of Australia?").click()
        expect(page.locator("#chat .message.bot")).to_contain_text("Australia")
        page.get_by_role("tab", name="Embedding lab").click()
        picker = page.locator("#lab").get_by_label("Model", exact=True)
        expect(picker).to_have_value("SmolVLM-256M-Instruct")
        page.get_by_role("button", name="Blend two countries").click()
        expect(page.locator("#lab .rows")).to_contain_text("a[0]")
        page.goto("about:blank")
