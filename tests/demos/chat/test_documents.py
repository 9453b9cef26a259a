import re

from playwright.sync_api import expect

from tests.support import wait_until
from tests.support.conversation import Talk
from tests.support.documents import pdf_of

ASK = "(detail) => dispatchEvent(new CustomEvent('quartet:ask', { detail }))"


def long_report():
    pages = [
        "\n".join(f"Shelf {page}-{line} holds spare bolts and washers." for line in range(20)) for page in range(60)
    ]
    pages[16] = "The night porter is called Ingrid Halvorsen."
    return pdf_of(pages)


def test_a_dropped_pdf_is_answered_from_passages_and_its_summary_can_be_stopped(granite, page):
    page.goto(granite.url)
    chat = Talk(page)
    chat.set(tokens=20)
    chat.transfer("drop", "report.pdf", long_report())
    expect(chat.ask("Who is the night porter?")).to_contain_text("Ingrid")
    chat.answers.get_by_text(re.compile(r"read .* passages? of report.pdf")).click()
    expect(chat.answers.locator(".given .quote", has_text="page 17")).to_contain_text("Ingrid Halvorsen")

    chat.button("Summarise").click()
    expect(chat.answers.last.locator("progress")).to_be_visible()
    chat.button("Stop").click()
    expect(chat.answers.last).to_contain_text("Stopped")
    wait_until(lambda: not granite.metric("quartet_requests_in_flight"), 60)


def test_a_transcript_arrives_as_a_document_under_the_draft(chat):
    chat.box.fill("When is the sale?")
    chat.page.get_by_role("tab", name="Speech").click()
    pages = [{"label": "0:00", "text": "Good morning."}, {"label": "1:02:03", "text": "The sale is in April."}]
    chat.page.evaluate(ASK, {"name": "Memo 3", "pages": pages})
    expect(chat.files).to_be_visible()
    expect(chat.files).to_contain_text("Ready for your question")
    chat.page.reload()
    expect(chat.box).to_have_value("When is the sale?")
    chat.set(tokens=1)
    chat.button("Send").click()
    chat.answered()
    chat.answers.get_by_text("read all of Memo 3").click()
    expect(chat.answers.locator("cite").last).to_have_text("Memo 3, 1:02:03")
