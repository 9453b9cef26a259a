import json

from playwright.sync_api import expect

from tests.released import STORED


def exported(page):
    with page.expect_download() as download:
        page.locator("#chat").get_by_role("button", name="Export").click()
    return json.loads(download.value.path().read_text(encoding="utf-8"))


def assert_open_whole(page, stored):
    expect(page.locator("#chat .conversation")).to_contain_text(stored["messages"][-1]["content"])
    again = exported(page)
    assert (again["system"], again["messages"]) == (stored["system"], stored["messages"])


def test_an_exported_chat(server, page):
    page.goto(server.url)
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Import a conversation").click()
    chooser.value.set_files(STORED / "chat-export.json")
    assert_open_whole(page, json.loads((STORED / "chat-export.json").read_text(encoding="utf-8")))


def test_a_chat_in_the_browsers_storage(server, page):
    [(key, entry)] = json.loads((STORED / "browser-storage.json").read_text(encoding="utf-8")).items()
    page.goto(f"{server.url}/health")
    page.evaluate("([key, entry]) => localStorage.setItem(key, entry)", [key, entry])
    page.goto(server.url)
    page.get_by_role("button", name="What is the capital of Peru?", exact=True).click()
    assert_open_whole(page, json.loads(entry))
