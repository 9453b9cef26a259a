import json

import gradio as gr
import pytest
from playwright.sync_api import expect

from demos import chat as chat_tab
from engines import ModelSettings, Quartet, Sampling, Settings
from engines.types.page import Examples
from tests.support import tiny
from tests.support.conversation import Talk
from tests.support.server import free_port

THINKING_TEMPLATE = (
    "{% for message in messages %}{{ message.content }}\n{% endfor %}"
    "{% if enable_thinking is not false %}<think>{% endif %}"
)
FAULTY_CONTROLS = """(root) => [...root.querySelectorAll("button, summary, select, textarea, input")]
  .filter((control) => control.checkVisibility())
  .filter((control) => {
    const { width, height } = control.getBoundingClientRect();
    const name = control.ariaLabel || control.labels?.[0]?.textContent || control.textContent;
    return Math.min(width, height) < 24 || !name.trim();
  })
  .map((control) => control.outerHTML)"""


@pytest.fixture(scope="module")
def own_page(tmp_path_factory):
    """Someone's own Blocks, over a reasoning model and a base model. Their weights are random."""
    base = tiny.checkpoint(tmp_path_factory.mktemp("base"))
    tokenizer = json.loads((base / "tokenizer_config.json").read_text())
    (base / "tokenizer_config.json").write_text(json.dumps(tokenizer | {"chat_template": None}))
    thinker = tmp_path_factory.mktemp("thinker") / "thinker.gguf"
    tiny.text_gguf(thinker, "llama")
    options = ModelSettings(chat_template=THINKING_TEMPLATE, sampling=Sampling(temperature=0.7))
    settings = Settings(
        chat=(str(thinker), str(base)),
        tabs=("chat",),
        models={str(thinker): options},
        examples=Examples(chat=("Our own example",)),
    )
    with Quartet(settings) as quartet:
        with gr.Blocks(analytics_enabled=False) as blocks:
            chat_tab.build(quartet)
        blocks.launch(server_port=free_port(), prevent_thread_lock=True, quiet=True, ssr_mode=False)
        yield blocks.local_url
        blocks.close(verbose=False)


def test_a_model_brings_its_own_defaults_and_its_reasoning_switch(own_page, page):
    page.goto(own_page)
    chat = Talk(page)
    expect(chat.field("Temperature")).to_have_value("0.7")
    chat.set(tokens=40, grammar='root ::= "Hmm</think>Four"')
    chat.field("Reasoning").select_option("On")
    chat.button("Our own example").click()
    expect(chat.answered()).to_have_text("Four")
    expect(chat.answers.locator(".reasoning .typed")).to_have_text("Hmm")
    chat.field("Reasoning").select_option("Off")
    expect(chat.ask("Again")).to_have_text("Hmm</think>Four")


def test_a_base_model_continues_one_plain_text(own_page, page):
    page.goto(own_page)
    chat = Talk(page)
    chat.field("Model").select_option(index=1)
    expect(chat.root.locator(".welcome")).to_contain_text("base model")
    chat.set(grammar='root ::= " *a* time"')
    expect(chat.field("System prompt")).to_have_count(0)
    chat.ask("Once upon")
    chat.button("Continue").click()
    expect(chat.answers).to_have_count(2)
    chat.answered()
    assert chat.root.locator(".log").inner_text().startswith("Once upon *a* time *a* time")


def test_on_a_phone_controls_are_named_and_large_and_errors_come_into_view(chat):
    chat.page.set_viewport_size({"width": 360, "height": 640})
    chat.set(tokens=2)
    chat.ask("Hello")
    assert chat.root.evaluate(FAULTY_CONTROLS) == []
    chat.import_file({"name": "chat.json", "mimeType": "", "buffer": b"{"})
    expect(chat.root.locator(".saved .failed")).to_contain_text("not valid JSON")
    chat.attach({"name": "empty.txt", "mimeType": "", "buffer": b""})
    expect(chat.errors.get_by_text("empty.txt: The file is empty")).to_be_in_viewport()
    chat.page.get_by_role("tab", name="Vision").click()
    chat.page.reload()
    expect(chat.page.locator("#vision .composer")).to_be_visible()
