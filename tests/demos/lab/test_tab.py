import json
import re
import subprocess
import sys

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.support import ROOT, wait_until


@pytest.fixture
def lab(open_tab):
    return open_tab("Embedding lab")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def field(page, label):
    return page.locator("#lab").get_by_label(label, exact=True)


def downloaded(page, name):
    with page.expect_download() as download:
        page.locator(f"#lab a[download='{name}']").click()
    return download.value.path()


def test_an_injection_its_download_and_a_sweep_that_leaves_nothing_stale(lab):
    press(lab, "Blend two countries")
    expect(field(lab, "With the rows")).to_have_value(re.compile("Tokyo"))
    expect(lab.locator("#findings")).to_contain_text("the prompt is “What is the capital of?”")
    expect(lab.locator("#findings .rows")).to_contain_text("␣Japan")
    assert np.load(downloaded(lab, "a.npy")).shape == (1, 576)

    press(lab, "Sweep w")
    expect(lab.locator(".sweep figcaption")).to_contain_text("Japan")
    expect(field(lab, "With the rows")).to_be_hidden()
    expect(lab.locator("#lab a[download]")).to_have_count(0)

    field(lab, "Slots, one on each line").fill("a = blend(France")
    press(lab, "Run")
    expect(lab.locator(".toast-body")).to_contain_text("brackets")


def test_two_uploads_of_one_name_are_told_apart_and_a_cut_answer_is_marked(lab, quartet):
    lab.get_by_role("button", name="Formulas and files").click()
    files = [
        {"name": "rows.json", "mimeType": "application/json", "buffer": json.dumps(rows.values.tolist()).encode()}
        for rows in map(quartet.inject.rows, (" cats", " trains"))
    ]
    lab.locator("#lab input[type=file][multiple]").first.set_input_files(files)
    expect(lab.locator("#lab")).to_contain_text('"rows.json", "rows (2).json"')
    field(lab, "Prompt").fill("Write a long essay about {a}.")
    field(lab, "Slots, one on each line").fill('a = file("rows (2).json")')
    press(lab, "Run")
    expect(field(lab, "With the rows")).to_have_value(
        re.compile("train.*cut off at the length limit", re.DOTALL | re.IGNORECASE)
    )


def test_a_lens_is_pinned_by_a_click_saved_opened_and_repeated_in_python(lab):
    press(lab, "Watch Tokyo appear")
    expect(lab.locator("#findings .headline")).to_contain_text("The model goes on with")
    expect(lab.locator("#findings .sweep")).to_contain_text("with the slots left out")
    top_right = lab.locator("#findings .heat").first.locator("tr").nth(1).locator("td").last
    answer = top_right.inner_text()
    lab.locator("#findings .heat").first.get_by_role("cell", name="capital", exact=True).first.click()
    expect(lab.locator("#findings .sweep")).to_contain_text("capital at the last position")

    press(lab, "Save experiment")
    saved = downloaded(lab, "experiment.json")
    lab.reload()
    lab.get_by_role("tab", name="Embedding lab").click()
    with lab.expect_file_chooser() as chooser:
        press(lab, "Open experiment")
    chooser.value.set_files(saved)
    expect(lab.locator("#findings .sweep")).to_contain_text("capital at the last position")

    lab.get_by_role("button", name="Repeat it in Python").click()
    printed = subprocess.check_output(
        [sys.executable, "-c", lab.locator(".python pre").inner_text()], cwd=ROOT, text=True
    )
    assert printed.strip().endswith(f"{answer}']")


def test_attention_follows_a_clicked_token_and_a_lens_lies_over_a_picture(lab):
    press(lab, "Who gets the ball?")
    expect(lab.locator("#findings .headline")).to_contain_text("Where ␣to looks in layer 25")
    expect(lab.get_by_label("range slider for Layer")).to_have_attribute("max", "30")
    lab.locator("#findings .strip").get_by_role("button", name="␣park").click()
    expect(lab.locator("#findings .headline")).to_contain_text("Where ␣park looks")
    press(lab, "Read a picture")
    expect(lab.locator("#findings .overlay span")).to_have_count(64)
    expect(lab.locator("#findings .overlay")).to_contain_text("eye")


def test_stop_ends_a_patching_and_keeps_its_columns(lab, server):
    lab.get_by_role("radio", name="Patching").check()
    field(lab, "Leave out the chat template").check()
    field(lab, "The prompt to patch into").fill("Q: Japan is a land far away, so what is its capital?\nA: It is")
    field(lab, "Prompt").fill("Q: France is a land far away, so what is its capital?\nA: It is")
    press(lab, "Run")
    expect(lab.locator("#findings .heat")).to_contain_text("100%")
    lab.locator("#lab").get_by_role("button", name="Stop").click()
    expect(lab.locator("#lab .facts")).to_have_text("Stopped")
    expect(lab.locator("#findings .heat")).to_contain_text("100%")
    wait_until(lambda: not server.metric("quartet_requests_in_flight"), 20)


def test_steering_is_downloaded_and_carried_into_chat(lab):
    press(lab, "Steer to the sea")
    expect(lab.get_by_role("button", name="Chat with these settings")).to_be_visible()
    assert field(lab, "Steered").input_value() != field(lab, "Plain").input_value()
    assert np.load(downloaded(lab, "steering-layer-16.npy")).shape == (576,)
    press(lab, "Chat with these settings")
    expect(lab.locator("#chat").get_by_text("Steered at strength 0.7")).to_be_visible()
