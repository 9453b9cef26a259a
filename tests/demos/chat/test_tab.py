import json
import re

from playwright.sync_api import expect

from tests.support import CHAT, tiny, wait_until
from tests.support.conversation import CALLS, Talk, as_file
from tests.support.server import free_port, serving

AS_TYPED = '2*3*4 __init__ C:\\new\\_dir $$5$$ <img src="x" onerror="throw 1">\n  # two spaces'


def assert_idle(server):
    wait_until(lambda: not server.metric("quartet_requests_in_flight"), 20)


def is_question(call):
    return call.request.post_data_json["data"].get("action") == "answer"


def test_retry_edit_and_undo_each_keep_what_was_there(chat):
    expect(chat.root.locator(".caution")).to_contain_text(re.compile("SmolLM2-135M.*can be wrong"))
    chat.set()
    expect(chat.ask("What is the capital of France?")).to_contain_text("Paris")

    chat.set(tokens=2)
    chat.button("Retry").click()
    expect(chat.answers).to_contain_text("cut off")
    chat.button("Previous version").click()
    expect(chat.answers).to_contain_text("Paris")

    chat.set()
    chat.button("Edit").click()
    chat.field("Edited message").fill(" ")
    expect(chat.button("Send the edit")).to_be_disabled()
    chat.field("Edited message").fill("What is the capital of Japan?")
    chat.button("Send the edit").click()
    expect(chat.answers).to_contain_text("Tokyo")
    expect(chat.saved).to_have_text("What is the capital of Japan?")
    chat.answered()

    chat.box.fill("A draft")
    chat.button("Undo").click()
    expect(chat.box).to_have_value("What is the capital of Japan?\nA draft")
    expect(chat.answers).to_have_count(0)
    chat.button("Bring back what was undone").click()
    expect(chat.answers).to_contain_text("Tokyo")
    chat.button("Previous version").click()
    expect(chat.questions).to_have_text("What is the capital of France?")


def test_questions_are_shown_as_typed_and_answers_as_markdown(chat):
    chat.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    answer = "**Bold** <b>tag</b> ![a](/x.png) ends with </think> too\n\n```python\nif a < b: pass\n```"
    messages = [{"role": "user", "content": AS_TYPED}, {"role": "assistant", "content": f"<think>Hmm</think>{answer}"}]
    chat.import_file(as_file("chat.json", messages))
    expect(chat.questions).to_have_js_property("textContent", AS_TYPED)
    expect(chat.answers.locator("strong")).to_have_text("Bold")
    expect(chat.answers).to_contain_text("<b>tag</b>")
    expect(chat.answers).to_contain_text("ends with </think> too")
    expect(chat.root.locator(".message :is(img, b)")).to_have_count(0)
    expect(chat.answers.get_by_text("Hmm")).to_be_hidden()
    chat.answers.get_by_text("Reasoning").click()
    expect(chat.answers.get_by_text("Hmm")).to_be_visible()
    chat.button("Copy the code").click()
    assert chat.page.evaluate("navigator.clipboard.readText()") == "if a < b: pass\n"


def test_an_answers_latex_is_typeset_unless_it_is_code_a_price_or_faulty(chat):
    answer = r"$$\frac{a_1}{b_1}$$ and \(x*y*z\) cost $5 or $6, unlike `$$k$$` and \[\nonsense{<b>}\]"
    messages = [{"role": "user", "content": "Sums"}, {"role": "assistant", "content": answer}]
    chat.import_file(as_file("chat.json", messages))
    expect(chat.answers.locator(".katex annotation")).to_have_text([r"\frac{a_1}{b_1}", "x*y*z"])
    expect(chat.answers.locator(".katex-display .katex")).to_have_css("font-family", re.compile("KaTeX_Main"))
    expect(chat.answers).to_contain_text(r"cost $5 or $6, unlike $$k$$ and \nonsense{<b>}")


def test_a_tokens_rivals_show_on_a_tap_or_an_arrow_key(chat):
    chat.set(tokens=3)
    chat.field("Colour tokens by probability").check()
    chat.ask("What is the capital of France?")
    chat.root.locator(".tokens p span").first.click()
    expect(chat.root.locator(".rivals")).to_contain_text(re.compile(r'^"The" \d+%. Most likely: "The"'))
    chat.page.keyboard.press("ArrowRight")
    expect(chat.root.locator(".rivals")).to_contain_text(re.compile('^" capital"'))

    chat.start_endless_answer()
    expect(chat.answers.last.locator(".tokens")).to_contain_text("la la")
    expect(chat.button("Stop")).to_be_visible()


def test_a_double_click_is_one_action_and_a_question_that_was_stopped_is_not_answered_later(chat):
    expect(chat.box).to_be_focused()
    chat.set()
    held = []
    chat.page.route(CALLS, lambda call: held.append(call) if is_question(call) else call.fallback())
    chat.box.fill("What is the capital of France?")
    chat.button("Send").dblclick(delay=50)
    expect(chat.answers).to_contain_text("Thinking")
    chat.box.fill("What is the capital of Japan?")
    chat.button("Stop").dblclick(delay=50)
    expect(chat.answers).to_contain_text("Stopped")
    expect(chat.box).to_have_value("What is the capital of Japan?")
    assert len(held) == 1

    chat.page.unroute(CALLS)
    expect(chat.ask("What is the capital of Japan?")).to_contain_text("Tokyo")
    expect(chat.answers.last).not_to_contain_text("Paris")


def test_a_schemas_answer_is_shown_as_written_and_the_defaults_keep_the_schema(chat):
    value = {"__init__": "*a* C:\\new"}
    chat.set(tokens=40)
    chat.field("JSON schema for the answer").fill(schema := json.dumps({"const": value}))
    assert json.loads(chat.ask("Go").text_content()) == value
    chat.button("Back to the model's defaults").click()
    expect(chat.field("Temperature")).to_have_value("0.5")
    expect(chat.field("JSON schema for the answer")).to_have_value(schema)


def test_stop_new_delete_and_a_reload_each_end_the_work_and_keep_the_text(chat, server):
    chat.start_endless_answer()
    chat.button("Stop").click()
    expect(chat.answers).to_contain_text(re.compile("la la.*Stopped", re.DOTALL))
    assert_idle(server)

    chat.button("Retry").click()
    expect(chat.answers).to_contain_text(re.compile("la la.*2 / 2", re.DOTALL))
    chat.box.fill("A draft")
    chat.page.reload()
    expect(chat.answers).to_contain_text(re.compile("la la.*(Interrupted|was lost)", re.DOTALL))
    expect(chat.box).to_have_value("A draft")
    assert_idle(server)

    chat.button("Retry").click()
    expect(chat.answers).to_contain_text(re.compile("la la.*3 / 3", re.DOTALL))
    chat.button("New").click()
    assert_idle(server)
    expect(chat.answers).to_have_count(0)

    chat.saved.click()
    chat.button("Retry").click()
    expect(chat.answers).to_contain_text(re.compile("la la.*4 / 4", re.DOTALL))
    chat.page.once("dialog", lambda dialog: dialog.accept())
    chat.button("Delete Sing").click()
    assert_idle(server)
    expect(chat.saved).to_have_count(0)


def test_two_pages_stay_in_step_and_a_deleted_conversation_stays_deleted(chat, server):
    other = Talk(chat.page.context.new_page())
    other.page.goto(server.url)
    chat.set(tokens=2)
    chat.ask("One")
    other.saved.click()
    other.answered()
    other.ask("Two")
    expect(chat.answers).to_have_count(2)
    chat.ask("Three")
    expect(other.questions).to_have_text(["One", "Two", "Three"])

    chat.start_endless_answer()
    expect(other.answers.last).to_contain_text("la la")
    other.button("Stop").click()
    expect(chat.answers.last).to_contain_text("Stopped")
    expect(chat.button("Stop")).to_be_hidden()

    chat.button("Retry").last.click()
    expect(other.button("Stop")).to_be_visible()
    other.page.once("dialog", lambda dialog: dialog.accept())
    other.button("Delete One").click()
    expect(chat.answers).to_have_count(0)
    assert_idle(server)
    expect(chat.saved).to_have_count(0)


def test_settings_belong_to_one_conversation_which_can_be_renamed_found_and_moved(chat):
    chat.unfold("Settings")
    expect(chat.field("Temperature")).to_have_value("0.5")
    chat.field("System prompt").fill("Be brief.")
    chat.field("Longest answer, in tokens").fill("2")
    chat.page.reload()
    chat.ask("Where is Côte d'Ivoire?")
    chat.button("Rename Where is Côte d'Ivoire?").click()
    chat.page.keyboard.type("Maps\n")
    expect(chat.saved).to_have_text("Maps")
    exported = chat.exported()
    assert (exported["settings"]["system"], exported["settings"]["sampling"]) == ("Be brief.", {"max_tokens": 2})

    exported["settings"]["model"] = "gone/model"
    chat.import_file(as_file("chat.json", exported | {"title": "Copy"}))
    expect(chat.saved).to_have_text(["Copy", "Maps"])
    expect(chat.root.locator(".model-status")).to_contain_text("gone/model, which this server does not have")
    expect(chat.field("System prompt")).to_have_value("Be brief.")
    chat.button("New").click()
    expect(chat.field("System prompt")).to_have_value("")
    chat.field("Search conversations").fill("cote maps")
    expect(chat.saved).to_have_text(["Maps"])


def test_an_adapter_from_the_lab_is_sent_until_it_is_removed(chat):
    expect(chat.box).to_be_visible()
    detail = {"model": CHAT, "label": "Pirate", "steering": [], "lora": [{"name": "pirate", "scale": 1}]}
    chat.page.evaluate("(detail) => document.dispatchEvent(new CustomEvent('quartet:steer', { detail }))", detail)
    chat.set(tokens=1)
    chat.send("Hello")
    expect(chat.errors).to_contain_text(re.compile("pirate|lora"))  # this server has no such adapter
    chat.button("Remove Pirate").click()
    chat.ask("Hello")


def test_a_failed_send_keeps_what_was_typed(chat):
    chat.send(typed := "word " * 5000)
    expect(chat.errors).to_contain_text("context holds 4,096")
    expect(chat.box).to_have_value(typed)
    expect(chat.saved).to_have_count(0)

    chat.page.route(CALLS, lambda route: route.abort())
    chat.send("Keep me")
    expect(chat.errors).to_have_text("The connection to the server was lost.")
    expect(chat.box).to_have_value("Keep me")


def test_blocked_storage_is_named_and_the_conversation_goes_on(server, page):
    page.add_init_script("IDBFactory.prototype.open = () => { throw new DOMException('', 'SecurityError'); }")
    page.goto(server.url)
    chat = Talk(page)
    chat.set(tokens=2)
    chat.ask("One")
    expect(chat.root.locator(".saved")).to_contain_text("full or blocked")
    assert len(chat.exported()["messages"]) == 2


def test_a_mistyped_model_stays_in_its_box_with_the_cause(chat, server):
    chat.unfold("Load another model")
    chat.field("Hub model").fill("not a name")
    chat.button("Load").click()
    expect(chat.root.locator(".loader .failed")).to_be_in_viewport()
    expect(chat.field("Hub model")).to_have_value("not a name")
    expect(chat.field("Model").locator("option")).to_have_count(1)
    assert server.health()["ready"]


def test_a_page_that_is_left_open_outlives_a_killed_server_a_change_of_model_and_a_new_login(page, tmp_path):
    port = free_port()
    chat = Talk(page)
    with serving("--tabs", "chat", chat=CHAT, port=port) as first:
        page.goto(first.url)
        chat.start_endless_answer()
        first.process.kill()
        expect(chat.answers).to_contain_text(re.compile("la la.*connection to the server was lost", re.DOTALL))

    late = tmp_path / "late.gguf"
    late.write_text("not yet a model")
    with serving("--tabs", "chat", chat=late, port=port):
        chat.send("Keep me")
        expect(chat.root.locator(".model-status")).to_contain_text(
            re.compile("answered by SmolLM2.*late.gguf answers.*not in GGUF format")
        )
        expect(chat.box).to_have_value("Keep me")
        load_again = chat.button("Load it again").element_handle()
        tiny.text_gguf(tmp_path / "whole.gguf", "llama").replace(late)
        load_again.evaluate("button => button.click()")  # a request under way may load it first, and remove the button
        chat.set(tokens=2)
        chat.button("Retry").click()
        chat.answered()

    with serving("--auth", "owner:secret", "--tabs", "chat", chat=late, port=port):
        chat.button("Send").click()
        page.get_by_label("username").fill("owner")
        page.get_by_label("password").fill("secret")
        page.get_by_role("button", name="Login").click()
        expect(chat.box).to_have_value("Keep me")
        expect(chat.questions).to_have_text(["Sing"])
        page.goto("about:blank")


def test_dictation_adds_to_what_is_typed_meanwhile(chat):
    chat.button("Dictate").click()
    chat.box.fill("Typed.")
    chat.page.wait_for_timeout(5000)  # the fake microphone plays the example clip
    chat.button("Dictate").click()
    expect(chat.box).to_have_value(re.compile("^Typed. .*(station|coat)"))
