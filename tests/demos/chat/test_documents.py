import base64
import re

from playwright.sync_api import expect

from engines.media.audio import wav_bytes
from tests.support import wait_until
from tests.support.audio import silence
from tests.support.conversation import Talk, as_file
from tests.support.documents import pdf_of, printed, saved

ASK = "(detail) => dispatchEvent(new CustomEvent('quartet:ask', { detail }))"
STORE_RECORDING = """async (url) => {
  const original = await (await fetch(url)).blob();
  const opening = indexedDB.open("quartet.recordings", 1);
  opening.onupgradeneeded = () => opening.result.createObjectStore("records", { keyPath: "id" });
  await new Promise((resolve) => (opening.onsuccess = resolve));
  const writing = opening.result.transaction("records", "readwrite");
  writing.objectStore("records").put({ id: "memo", original });
  await new Promise((resolve) => (writing.oncomplete = resolve));
}"""
PORTER = "The night porter is called Ingrid Halvorsen."
MARKUP = "<img src=x onerror=alert(1)>"


def long_report():
    pages = [
        "\n".join(f"Shelf {page}-{line} holds spare bolts and washers." for line in range(20)) for page in range(24)
    ]
    pages[16] = PORTER
    return pdf_of(pages)


def test_a_dropped_pdf_is_quoted_and_opened_at_its_place_and_its_summary_can_be_stopped(granite, page):
    page.goto(granite.url)
    chat = Talk(page)
    chat.set(tokens=20)
    chat.transfer("drop", "report.pdf", long_report())
    expect(chat.ask("Who is the night porter?")).to_contain_text("Ingrid")
    expect(chat.answers.locator(".given")).to_have_text(
        re.compile(r"granite\S* read \d+ of \d+ passages of report.pdf")
    )
    expect(chat.answers.locator(".quote blockquote")).to_have_text(PORTER)

    page.reload()
    chat.button("report.pdf, page 17").click()
    marks = page.locator(".viewer .marked")
    expect(marks).to_have_count(len(PORTER.split()))
    assert marks.evaluate_all("marks => marks.map(mark => mark.title)") == PORTER.split()
    chat.button("Close").click()
    assert "pdf" not in chat.exported()["attachments"][0]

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


def data_url(kind, data):
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"


def cited_conversation():
    """An answer that cites each kind of file, with markup in every text that an imported file can set."""
    rows = [f"{MARKUP} | Count", "Bolt | 4", "Hinge | 7"]
    boxes = [{"text": "Paid 8,83", "left": 0, "right": 1, "top": top, "bottom": top + 0.1} for top in (0.2, 0.6)]
    image = data_url("image/jpeg", saved(printed({}), "JPEG"))
    cues = [{"text": "Hello.", "start": 0, "end": 1}, {"text": "The sale is in April.", "start": 2.5, "end": 3}]
    pages = {
        "stock": {"label": 'sheet "A"', "text": "\n".join(rows)},
        "scan": {"text": "Paid 8,83\nPaid 8,83", "boxes": boxes, "image": image},
        "memo": {"label": "0:00", "text": "Hello. The sale is in April."},
        MARKUP: {"label": "Rent", "text": f"🏠🏠 {MARKUP} It is 950. It is 950."},
    }
    files = [{"id": name, "name": name, "pages": [page]} for name, page in pages.items()]
    files[2] |= {"recording": "memo", "cues": cues}

    def passage(file, text):
        name, page = list(pages.items())[file]
        place = {"file": file, "start": page["text"].rindex(text)}
        return {"document": name, "label": page.get("label", ""), "text": text, **place}

    cited = {
        "**Hinges** number 17, not 117.": passage(0, "Hinge | 7") | {"header": rows[0]},
        "It cost 8,83.": passage(1, "Paid 8,83"),
        "Rent is due.": passage(3, "It is 950."),
    }
    sources = {
        "passages": [],
        "whole": True,
        "quote": passage(2, "The sale is in April.") | {"header": MARKUP},
        "unsupported": ["17", MARKUP],
        "points": [{"text": text, "passage": each} for text, each in cited.items()],
    }
    messages = [
        {"id": "q", "role": "user", "content": "Well?", "attachments": list(pages)},
        {"id": "a", "parent": "q", "role": "assistant", "content": " ".join(cited), "sources": sources},
    ]
    return {"format": "quartet-chat", "version": 2, "messages": messages, "leaf": "a", "attachments": files}


def test_each_kind_of_file_opens_at_its_place_and_imported_evidence_stays_text(chat):
    page = chat.page
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.evaluate(STORE_RECORDING, data_url("audio/wav", wav_bytes(silence(4))))
    chat.import_file(as_file("cited.json", cited_conversation()))
    body = chat.answers.locator(".body")
    expect(body).to_have_text(
        f'Hinges number 17, not 117. stock, sheet "A" It cost 8,83. scan Rent is due. {MARKUP}, Rent'
    )
    expect(body.locator("mark")).to_have_text(["17"])
    expect(chat.answers.locator("p.unsupported")).to_contain_text(f"“17” and “{MARKUP}” are not in")
    chat.button("Copy quote").click()
    wait_until(lambda: page.evaluate("navigator.clipboard.readText()") == "“The sale is in April.” (memo, 0:02)", 30)

    def marked_by(link):
        page.keyboard.press("Escape")
        expect(page.locator(".viewer")).to_have_count(0)
        chat.button(link).click()
        marked = page.locator(".viewer :is(mark, .marked)")
        expect(marked).to_be_in_viewport()
        assert not page.locator("img[src=x]").count()
        return marked

    expect(marked_by('stock, sheet "A"').locator("th, td")).to_have_text(["3", "Hinge", "7"])
    assert marked_by("scan").evaluate("box => box.style.top") == "60%"
    assert marked_by(f"{MARKUP}, Rent").evaluate("mark => mark.previousSibling.data").endswith("It is 950. ")
    expect(marked_by("memo, 0:02")).to_have_text("The sale is in April.")
    page.wait_for_function("document.querySelector('.viewer audio')?.currentTime >= 2.5")
    assert page.locator(".viewer audio").evaluate("audio => !audio.played.length || audio.played.start(0) >= 2.4")
