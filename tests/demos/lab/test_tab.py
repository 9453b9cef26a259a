import re

from playwright.sync_api import expect


def test_the_labs_first_example_its_sweep_and_its_rows(open_tab):
    page = open_tab("Embedding lab")
    page.get_by_role("button", name="Blend two countries").click()
    expect(page.get_by_label("With the rows")).to_have_value(re.compile("Tokyo"))
    with page.expect_download() as download:
        page.locator("#lab a[download='a.npy']").click()
    page.get_by_role("button", name="Sweep w").click()
    expect(page.locator(".sweep figcaption")).to_contain_text(re.compile("France.*Japan"))

    page.get_by_role("button", name="Formulas and files").click()
    rows = {"name": "mine.npy", "mimeType": "", "buffer": download.value.path().read_bytes()}
    page.locator("#lab input[type=file]").first.set_input_files(rows)
    expect(page.locator("#lab a[download='mine.npy']")).to_be_visible()
    page.get_by_label("Slots, one on each line").fill('b = file("mine.npy")')
    page.get_by_label("Prompt", exact=True).fill("What is the capital of {b}?")
    page.get_by_role("button", name="Run", exact=True).click()
    expect(page.locator("#lab .rows")).to_contain_text("b[0]")
    expect(page.get_by_label("With the rows")).to_have_value(re.compile("Tokyo"))
