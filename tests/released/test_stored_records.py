"""What commit 6c44362 left in IndexedDB opens whole."""

from playwright.sync_api import expect

from tests.support.conversation import Talk
from tests.support.speech_page import SpeechPage
from tests.support.storage import open_with, released_records


def test_every_conversation_attachment_transcript_and_recording_opens(server, page):
    open_with(page, server.url, released_records())
    chat = Talk(page)
    expect(chat.saved).to_have_count(3)
    chat.button("What is the capital of Japan?").click()
    expect(chat.questions).to_have_text(["What is the capital of Japan?", "And of Côte d'Ivoire?"])
    expect(chat.answers.first).to_contain_text("Tokyo")
    chat.root.get_by_role("button", name="Previous").click()
    expect(chat.answers).to_contain_text(["The capital of France is Paris."])
    chat.button("Sing").click()
    expect(chat.answers).to_contain_text(["la la la"])
    chat.button("hours.txt: When does it open?").click()
    expect(chat.answers).to_contain_text(["The café opens at nine"])
    [attachment] = chat.exported()["attachments"]
    assert attachment["pages"][0]["text"] == "The café opens at nine and closes at five."

    page.get_by_role("tab", name="Vision").click()
    vision = Talk(page, "vision")
    vision.saved.click()
    expect(vision.answers).to_contain_text(["Cat"])
    expect(vision.root.locator(".message.user img").first).to_have_js_property("naturalWidth", 96)

    page.get_by_role("tab", name="Speech").click()
    speech = SpeechPage(page)
    speech.button("interview").click()
    expect(speech.lines).to_have_text(["Hello Bob.", "Hello Ann."])
    assert "Bob: Hello Ann." in speech.text_of("SRT")
    speech.button("note").click()
    expect(speech.lines).to_contain_text(["The morning train leaves the station"])
    speech.play(0)
