import json

from playwright.sync_api import expect

from tests.released import STORED, assert_holds
from tests.support.conversation import Talk


def assert_open_whole(chat, stored):
    expect(chat.answers.last).to_contain_text(stored["messages"][-1]["content"])
    again = chat.exported()
    assert again["settings"]["system"] == stored["system"]
    assert [as_version_1(message) for message in again["messages"]] == stored["messages"]


def as_version_1(message):
    reasoning = f"<think>{message['reasoning']}</think>" if message["reasoning"] else ""
    return {"role": message["role"], "content": reasoning + message["content"]}


def test_an_exported_chat(server, page):
    page.goto(server.url)
    chat = Talk(page)
    chat.import_file(STORED / "chat-export.json")
    assert_open_whole(chat, json.loads((STORED / "chat-export.json").read_text(encoding="utf-8")))


def test_an_exported_chat_of_version_2(server, page):
    text = (STORED / "chat-export-2.json").read_text(encoding="utf-8")
    page.goto(server.url)
    chat = Talk(page)
    chat.import_file(STORED / "chat-export-2.json")
    expect(chat.answers.last).to_contain_text("The café closes at five.")
    again = chat.exported()
    # The conversation and its attachment get new ids, so that they replace nothing.
    stored = json.loads(text.replace(json.loads(text)["attachments"][0]["id"], again["attachments"][0]["id"]))
    for message in stored["messages"]:
        message.get("sources", {}).pop("notice", None)  # the message's own notice holds it too
    assert_holds(again, stored | {"id": again["id"]})


def test_a_chat_in_the_browsers_storage(server, page):
    [(key, entry)] = json.loads((STORED / "browser-storage.json").read_text(encoding="utf-8")).items()
    page.goto(f"{server.url}/health")
    page.evaluate("([key, entry]) => localStorage.setItem(key, entry)", [key, entry])
    page.evaluate("localStorage.setItem('quartet.chat.damaged', '{')")
    page.goto(server.url)
    chat = Talk(page)
    chat.button("What is the capital of Peru?").click()
    assert_open_whole(chat, json.loads(entry))
    assert page.evaluate("Object.keys(localStorage).filter(key => key.includes('chat'))") == ["quartet.chat.damaged"]
