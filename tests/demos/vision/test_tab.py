from playwright.sync_api import expect

from tests.support import EXAMPLES

PASTE = """(box, bytes) => {
  const clipboardData = new DataTransfer();
  clipboardData.items.add(new File([new Uint8Array(bytes)], "image.jpg", { type: "image/jpeg" }));
  box.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true }));
}"""


def test_a_picture_is_encoded_at_upload_then_discussed(open_tab):
    page = open_tab("Vision")
    page.locator("#vision input[type=file]").first.set_input_files(EXAMPLES / "cat.jpg")
    expect(page.locator("#vision .facts")).to_contain_text("Ready for your question")
    page.get_by_placeholder("Attach or paste").fill("What animal is this?")
    page.keyboard.press("Enter")
    expect(page.locator("#vision .message.bot")).to_contain_text("cat", ignore_case=True)
    expect(page.locator("#vision .facts")).to_contain_text("Detail: quick")
    page.get_by_role("button", name="Look closer").click()
    expect(page.locator("#vision .working")).to_contain_text("tile")
    page.locator("#vision .stop-button").click()
    expect(page.locator("#vision .facts")).to_contain_text("Detail: close")


def test_a_pasted_picture_and_one_from_the_webcam_go_into_one_question(open_tab):
    page = open_tab("Vision")
    box, attached = page.get_by_placeholder("Attach or paste"), page.locator("#vision .thumbnail-item")
    box.evaluate(PASTE, list((EXAMPLES / "cat.jpg").read_bytes()))
    expect(attached).to_have_count(1)
    page.get_by_role("button", name="Use the webcam").click()
    page.get_by_text("Click to Access Webcam").click()
    page.wait_for_function("document.querySelector('#vision video')?.currentTime > 0")
    page.get_by_label("capture photo").click()
    expect(attached).to_have_count(2)
    box.press("Enter")
    expect(page.locator("#vision .message.user img")).to_have_count(2)
    expect(page.locator("#vision .message.bot")).to_be_visible()


def test_a_bad_file_is_named_and_leaves_the_conversation_in_view(open_tab):
    page = open_tab("Vision")
    page.get_by_text("What animal is this?").click()
    expect(page.get_by_role("button", name="Look closer")).to_be_enabled()
    page.locator("#vision input[type=file]").first.set_input_files({"name": "bad.jpg", "mimeType": "", "buffer": b"no"})
    expect(page.locator(".toast-body")).to_contain_text("bad.jpg: ")
    page.get_by_placeholder("Attach or paste").press("Enter")
    expect(page.locator("#vision .conversation .error")).to_be_attached()
    expect(page.locator("#vision .conversation .error")).to_be_hidden()
    expect(page.locator("#vision .message.bot")).to_contain_text("cat", ignore_case=True)
