import json
import re

from playwright.sync_api import expect

from tests.support import CHAT, tiny, wait_until
from tests.support.server import free_port, serving


def send(page, text):
    page.get_by_placeholder("Type a message").fill(text)
    page.keyboard.press("Enter")


def answered(page):
    expect(page.locator("#chat .facts")).to_contain_text("first token in")
    expect(page.locator("#chat .submit-button")).to_be_visible()
    return page.locator("#chat .message.bot").last


def settings(page, **numbers):
    page.get_by_role("button", name="Settings").click()
    for label, value in ({"Temperature": 0, "Longest": 16} | numbers).items():
        page.get_by_label(f"number input for {label}").fill(str(value))


def test_answer_retry_edit_and_undo(open_tab):
    page = open_tab("Chat")
    settings(page)
    page.get_by_label("Colour tokens by probability").check()
    send(page, "What is the capital of France?")
    expect(answered(page)).to_contain_text("Paris")
    expect(page.locator("#chat .facts")).to_contain_text("tokens/s")
    expect(page.locator(".tokens p")).to_contain_text("Paris")

    page.get_by_label("number input for Longest").fill("2")
    page.get_by_label("Retry").last.click()
    expect(page.locator("#chat .facts")).to_contain_text("cut off")

    page.get_by_label("number input for Longest").fill("16")
    page.get_by_label("Edit").click()
    page.locator("#chat .message textarea").fill("What is the capital of Japan?")
    page.locator("#chat .conversation").get_by_label("Submit").click()
    expect(page.locator("#chat .message.bot")).to_contain_text("Tokyo")
    answered(page)

    page.get_by_role("button", name="Undo").click()
    expect(page.get_by_placeholder("Type a message")).to_have_value("What is the capital of Japan?")
    expect(page.locator("#chat .message.bot")).to_have_count(0)


def test_stop_keeps_the_text_and_a_closed_page_frees_the_model(open_tab, server):
    page = open_tab("Chat")
    settings(page, Longest=4000)
    page.get_by_role("button", name="More sampling").click()
    page.get_by_label("GBNF grammar").fill('root ::= "la " root')
    send(page, "Sing")
    expect(page.locator("#chat .message.bot")).to_contain_text("la la")
    page.locator("#chat .stop-button").click()
    expect(page.locator("#chat .facts")).to_have_text("Stopped")
    expect(page.locator("#chat .message.bot")).to_contain_text("la la")
    send(page, "Again")
    expect(page.locator("#chat .message.bot").nth(1)).to_contain_text("la la")
    page.close()
    wait_until(lambda: not server.metric("quartet_requests_in_flight"), 20)


def test_a_failed_send_keeps_what_was_typed(open_tab):
    page = open_tab("Chat")
    send(page, typed := "word " * 5000)
    expect(page.locator(".toast-body")).to_contain_text("context holds 4,096")
    expect(page.get_by_placeholder("Type a message")).to_have_value(typed)


def test_what_was_typed_outlives_a_broken_connection(open_tab):
    page = open_tab("Chat")
    page.route(
        "**/queue/join*", lambda route: route.abort() if "Keep me" in route.request.post_data else route.fallback()
    )
    with page.expect_event("load", timeout=90_000):
        send(page, "Keep me")
    expect(page.get_by_placeholder("Type a message")).to_have_value("Keep me")


def test_import_shows_markup_as_text_folds_reasoning_and_exports_the_same(open_tab, tmp_path):
    markup = '<img src="x" onerror="throw 1"> ![a](/x.png) <b>bold</b>'
    messages = [{"role": "user", "content": markup}, {"role": "assistant", "content": f"<think>Hmm</think>{markup}"}]
    (path := tmp_path / "chat.json").write_text(json.dumps(messages), "utf-16")
    page = open_tab("Chat")
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Import a conversation").click()
    chooser.value.set_files(path)
    expect(page.locator("#chat details.reasoning summary")).to_be_visible()
    expect(page.get_by_text("Hmm")).to_have_js_property("open", False)
    expect(page.locator("#chat .message :is(img, b)")).to_have_count(0)
    with page.expect_download() as download:
        page.get_by_role("button", name="Export").click()
    exported = json.loads(download.value.path().read_text())
    assert (exported["version"], exported["messages"]) == (1, messages)


def test_conversations_survive_a_restart_and_a_failed_model_can_be_retried(open_tab, tmp_path):
    port, late = free_port(), tmp_path / "late.gguf"
    with serving(chat=CHAT, port=port) as first:
        page = open_tab("Chat", first.url)
        page.get_by_text("What is the capital of Australia?").click()
        answered(page)
        expect(page.locator("#conversations li")).to_have_count(1)
        expect(page.get_by_role("button", name="Load another model")).to_be_visible()
        page.goto("about:blank")
    late.write_text("not yet a model")
    with serving("--chat", CHAT, chat=late, port=port, env={"QUARTET_TRUSTED_PROXIES": "1"}) as second:
        page.goto(second.url)
        expect(page.locator("#chat .message.user")).to_contain_text("Australia")
        expect(page.locator(".notice.failed").first).to_contain_text("not in GGUF format")
        expect(page.get_by_role("button", name="Load another model")).to_be_hidden()
        tiny.text_gguf(late, "llama")
        page.locator(".model-status").first.get_by_role("button", name="Retry").click()
        expect(page.locator(".notice.failed").first).to_be_hidden()
        page.locator("#chat").get_by_label("Model", exact=True).click()
        page.get_by_role("option", name="SmolLM2").click()
        page.get_by_role("button", name="About this model").click()
        expect(page.locator("dl.card")).to_contain_text("135 million")
        assert wait_until(second.settled) and second.health()["ready"]
        page.goto("about:blank")


def test_dictation(open_tab):
    page = open_tab("Chat")
    page.get_by_role("button", name="Dictate").click()
    page.locator("#chat .record-button").click()
    page.wait_for_timeout(7000)  # the fake microphone plays the example clip
    page.locator("#chat .stop-button:visible").click()
    expect(page.get_by_placeholder("Type a message")).to_have_value(re.compile("station|coat"))
