import re

from playwright.sync_api import expect

from tests.support import EXAMPLES, wait_until
from tests.support.conversation import as_file


def given(answer):
    return answer.locator(".given img").evaluate_all("images => images.map(image => image.alt)")


def test_a_new_picture_is_a_new_subject_unless_it_is_compared(vision, server):
    vision.set(tokens=20)
    vision.attach(EXAMPLES / "coffee.jpg")
    expect(vision.files).to_contain_text("Ready for your question")
    expect(vision.ask("Describe this picture in one sentence.")).to_contain_text(re.compile("coffee|cup"))
    vision.transfer("paste", "rocket.jpg", (EXAMPLES / "rocket.jpg").read_bytes())
    expect(vision.ask("Describe this picture in one sentence.")).to_contain_text("rocket")
    assert given(vision.answers.last) == ["rocket.jpg"]

    vision.button("Look closer").click()
    expect(vision.answers.last).to_contain_text("looked closely at rocket.jpg")
    vision.button("Stop").click()
    expect(vision.button("Look closer")).to_be_enabled()
    vision.button("Previous version").click()
    expect(vision.answers.last.locator(".body")).to_contain_text("rocket")
    wait_until(lambda: not server.metric("quartet_requests_in_flight"), 60)

    # An exported conversation needs nothing that was uploaded.
    vision.import_file(as_file("pictures.json", vision.exported() | {"title": "Copy"}))
    expect(vision.saved).to_have_count(2)
    vision.page.reload()
    expect(vision.root.locator("img.photograph")).to_have_count(2)
    vision.set(tokens=1)
    vision.field("Compare with earlier pictures").check()
    vision.ask("What differs?")
    assert given(vision.answers.last) == ["coffee.jpg", "rocket.jpg"]


def test_a_picture_of_text_is_read_by_the_chat_model_and_shown_with_its_boxes(vision):
    vision.set(tokens=2)
    vision.button("What is the total on this receipt?").click()
    vision.answered()
    expect(vision.answers).to_contain_text(re.compile("SmolLM2.* read .* receipt.png"))
    expect(vision.root.locator(".read-text")).to_contain_text("TOTAL", ignore_case=True)
    expect(vision.root.locator(".scan .box").first).to_be_visible()
    download = vision.download("Download")
    assert download.suggested_filename == "receipt.txt"
    assert download.path().read_text(encoding="utf-8") == vision.root.locator(".read-text").text_content()
    expect(vision.button("Look closer")).to_be_enabled()


def test_a_photograph_in_the_chat_tab_names_who_looked_and_one_click_returns_to_the_document(chat):
    chat.set(tokens=1)
    chat.attach(as_file("lease.txt", b"The rent is 950 euros."))
    chat.ask("How much is the rent?")
    chat.attach(EXAMPLES / "cat.jpg")
    chat.ask("What animal is this?")
    expect(chat.answers.last).to_contain_text(re.compile("SmolVLM.* look.* at cat.jpg"))
    expect(chat.root.locator(".caution")).to_contain_text(re.compile("SmolVLM.* looks at pictures, and SmolLM2"))
    chat.button("Use lease.txt").click()
    expect(chat.answers.last.locator(".given")).to_contain_text(re.compile("SmolLM2.* read all of lease.txt$"))


def test_a_bad_file_is_named_and_removing_a_picture_stops_its_encoding(vision, server):
    vision.send("What is this?")
    expect(vision.errors).to_have_text("Attach a picture first.")
    vision.attach(as_file("bad.jpg", (EXAMPLES / "cat.jpg").read_bytes()[:200]))
    expect(vision.errors).to_contain_text("bad.jpg: ")
    expect(vision.box).to_have_value("What is this?")

    cancelled = server.metric("quartet_requests_total", outcome="cancelled")
    vision.field("Detail").select_option("Close")
    vision.button("Use the camera").click()
    vision.button("Take the picture").click()
    expect(vision.files).to_contain_text("tile")
    vision.button("Remove Camera.jpg").click()
    expect(vision.files).to_have_count(0)
    wait_until(lambda: server.metric("quartet_requests_total", outcome="cancelled") > cancelled, 60)
