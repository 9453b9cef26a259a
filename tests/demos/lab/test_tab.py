import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.support import CHAT, ROOT, wait_until


@pytest.fixture
def lab(open_tab):
    return open_tab("Embedding lab")


def press(page, name):
    page.locator("#lab").get_by_role("button", name=name, exact=True).click()


def field(page, label):
    return page.locator("#lab").get_by_label(label, exact=True)


def answers(page):
    return page.locator("#findings .answers p")


def downloaded(page, name, folder=None):
    """By the text of its link or button."""
    with page.expect_download() as download:
        page.locator("#lab").get_by_text(name, exact=True).first.click()
    if not folder:
        return Path(download.value.path())
    download.value.save_as(path := folder / download.value.suggested_filename)
    return path


def add_files(page, *files):
    page.locator("#lab summary", has_text="Formulas and files").click()
    page.locator("#lab .own-files input").set_input_files(files)


def test_an_injection_its_download_a_sweep_and_an_error_beside_its_field(lab):
    press(lab, "Blend two countries")
    expect(answers(lab).first).to_contain_text("Tokyo")
    expect(lab.locator("#findings")).to_contain_text("the prompt is “What is the capital of?”")
    expect(lab.locator("#findings .source")).to_contain_text("at Q8_0")
    expect(lab.locator("#findings .rows")).to_contain_text("␣Japan")
    assert np.load(downloaded(lab, "a.npy")).shape == (1, 576)

    press(lab, "Sweep w")
    expect(lab.locator("#lab .python")).to_contain_text("lab.sweep(")
    expect(lab.locator("[data-plot=sweep]")).to_contain_text("Japan")
    expect(answers(lab)).to_have_count(0)

    expect(lab.locator("#lab .hint")).to_be_visible()
    field(lab, "Slots, one on each line").fill("a = blend(France")
    expect(lab.locator("#lab .hint")).to_be_hidden()
    press(lab, "Run")
    expect(lab.locator("[data-field=slots] .failed")).to_contain_text("brackets")
    expect(lab.locator("[data-plot=sweep]")).to_be_visible()


def test_two_uploads_of_one_name_are_told_apart_and_a_cut_answer_is_marked(lab, quartet):
    files = [
        {"name": "rows.json", "mimeType": "application/json", "buffer": json.dumps(rows.values.tolist()).encode()}
        for rows in map(quartet.inject.rows, (" cats", " trains"))
    ]
    add_files(lab, *files)
    expect(lab.locator("#lab .own-files li")).to_have_text(['"rows.json"', '"rows (2).json"'])
    field(lab, "Prompt").fill("Write a long essay about {a}.")
    field(lab, "Slots, one on each line").fill('a = file("rows (2).json")')
    press(lab, "Run")
    expect(answers(lab).first).to_contain_text(re.compile("train.*cut off at the length", re.DOTALL | re.IGNORECASE))


def test_a_lens_is_pinned_by_a_click_saved_opened_and_repeated_in_python(lab, tmp_path):
    press(lab, "Watch Tokyo appear")
    followed = lab.locator("[data-plot=followed-token]")
    expect(followed).to_contain_text("with the slots left out")
    expect(lab.locator("#findings .source")).to_contain_text("no chat template")
    answer = re.search(r"with ␣?(\S+)", lab.locator("#findings .headline").inner_text())[1]
    lab.locator("[data-plot=lens] [data-set]").first.click()
    expect(field(lab, "Token to follow, with its space")).not_to_have_value(" Tokyo")
    expect(followed).not_to_contain_text("Tokyo")
    title = followed.locator("figcaption span").inner_text()

    saved = downloaded(lab, "Save experiment")
    lab.reload()
    lab.get_by_role("tab", name="Embedding lab").click()
    with lab.expect_file_chooser() as chooser:
        press(lab, "Open experiment")
    chooser.value.set_files(saved)
    expect(followed).to_contain_text(title)

    (tmp_path / "repeat.py").write_text(lab.locator("#lab .python pre").text_content())
    printed = subprocess.check_output([sys.executable, tmp_path / "repeat.py"], cwd=ROOT, text=True)
    assert printed.strip().endswith(f"{answer}']")


def test_attention_follows_a_clicked_token_and_a_lens_lies_over_a_picture(lab):
    press(lab, "Who gets the ball?")
    expect(lab.locator("#findings .headline")).to_contain_text("Where ␣to looks, by the mean of block 24")
    lab.locator("#findings .strip").get_by_role("button", name="␣park").click()
    expect(lab.locator("#findings .headline")).to_contain_text("Where ␣park looks")
    press(lab, "Read a picture")
    expect(lab.locator("[data-plot=lens-picture] rect")).to_have_count(64)
    expect(lab.locator("[data-plot=lens-picture]")).to_contain_text("eye")


def test_a_head_is_found_by_patching_opened_ablated_compared_and_shared(lab, server, tmp_path):
    lab.get_by_role("radio", name="Patching").check()
    rest = " is a land" + " far," * 11 + " away. Its capital is"  # long, so that Stop comes well before the end
    field(lab, "Prompt").fill("France" + rest)
    field(lab, "The prompt to patch into").fill("Japan" + rest)
    field(lab, "First prompt's answer").fill(" Paris")
    field(lab, "The other's answer").fill(" Tokyo")
    field(lab, "Patch each").select_option("head")
    press(lab, "Run")
    head = lab.locator("""[data-plot=heads] [data-set='{"component": "0.3"}']""")
    expect(head).to_be_visible()
    press(lab, "Stop")
    expect(lab.locator("#lab .status")).to_have_text("Stopped")
    wait_until(lambda: not server.metric("quartet_requests_in_flight"), 20)

    head.click()
    expect(lab.locator("#findings .headline")).to_contain_text("by head 0.3")
    field(lab, "A click on a head").select_option("ablate")
    head.click()
    expect(lab.locator("#findings .source")).to_contain_text("ablated: 0.3")

    field(lab, "Beside").select_option(CHAT)
    field(lab, "Prompt").fill("=1 <script>document.write(1)</script>")
    press(lab, "Run")
    expect(lab.locator("#findings .headline").first).to_contain_text("changes at 0 of")
    page = downloaded(lab, "Download HTML", tmp_path)
    lab.context.set_offline(True)
    lab.goto(page.as_uri())
    expect(lab.locator("h1")).to_contain_text("<script>")
    expect(lab.locator("[data-plot=heads]")).to_have_count(2)
    expect(lab.locator("script")).to_have_count(0)


def test_a_vector_keeps_its_layer_in_its_file_and_is_carried_into_chat(lab, tmp_path):
    press(lab, "Steer to the sea")
    vector = downloaded(lab, "steering-layer-16.npz", tmp_path)
    steered, plain = answers(lab).all_inner_texts()
    assert steered != plain
    add_files(lab, vector)
    expect(lab.locator("#lab .own-files li")).to_have_count(1)
    field(lab, "Or the name of a vector's file that you added").fill(vector.name)
    field(lab, "Layer").fill("3")
    expect(lab.locator("#findings .notice")).to_contain_text("at layer 16. The examples were not used")
    press(lab, "Chat with these settings")
    expect(lab.locator("#chat").get_by_text("Steered at strength 0.7")).to_be_visible()
