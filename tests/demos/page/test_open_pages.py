"""The page in several browser tabs, and on a phone."""

from playwright.sync_api import expect

from tests.support import wait_until
from tests.support.conversation import Talk


def test_six_open_tabs_hold_no_connection_and_all_work(server, page):
    running = set()
    page.context.on("request", lambda request: running.add(request))
    for event in ("requestfinished", "requestfailed"):
        page.context.on(event, lambda request: running.discard(request))
    for each in [page, *(page.context.new_page() for _ in range(5))]:
        each.goto(server.url)
        expect(Talk(each).box).to_be_visible()
    wait_until(lambda: page.evaluate("true") and not running)
    (chat := Talk(page)).set()
    expect(chat.ask("What is the capital of France?")).to_contain_text("Paris")


def test_the_message_box_is_in_view_under_a_long_title_on_a_phone(server, page):
    page.set_viewport_size({"width": 375, "height": 667})
    page.goto(server.url)
    title = "The Northern Seabird Observatory's assistant for questions about ringing, counts and tides"
    page.locator(".masthead h1").evaluate("(heading, title) => heading.textContent = title", title)
    expect(page.locator("#chat .composer")).to_be_in_viewport(ratio=1)
