"""Export everything, and Import."""

import io
import json
import zipfile

import pytest
from playwright.sync_api import expect

from demos.transcripts.records import TranscriptRecord
from tests.released import STORED
from tests.support.conversation import Talk, as_file
from tests.support.storage import open_with, released_records, stored_records

EVERYTHING = "4 conversations, 2 transcripts and 1 recording"


@pytest.fixture(scope="module")
def exported(server, browser):
    """The zip of what a release stored."""
    with browser.new_context() as context:
        open_with(page := context.new_page(), server.url, released_records())
        data = Talk(page).download("Export everything").path().read_bytes()
        expect(page.locator("#chat .saved .outcome")).to_have_text(f"Exported {EVERYTHING}.")
    return data


def entries_of(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(entries):
    """As a file manager would: compressed, inside a folder, and with its clutter."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in entries.items():
            archive.writestr(f"Työ/{name}", data)
        archive.writestr("Työ/chat/", "")
        archive.writestr("__MACOSX/Työ/._quartet.json", "")
    return buffer.getvalue()


def import_files(chat, files, outcome):
    chat.import_file([as_file(name, data) for name, data in files.items()])
    expect(chat.root.locator(".saved .outcome")).to_have_text(outcome)
    return chat.root.locator(".saved .failed").text_content().splitlines()


def conversations_in(databases, tab):
    """What a visitor would miss, with each attachment in place of its id."""
    held = {
        each["id"]: (each["name"], each["pages"], each["picture"]) for each in databases[f"quartet.{tab}.attachments"]
    }

    def kept(message):
        fields = [message.get(key) or None for key in ("id", "parent", "content", "html", "facts", "model")]
        return [*fields, [held[each] for each in message["attachments"]]]

    return [
        (
            each["id"],
            each["title"],
            each["updated"],
            each["leaf"],
            each["settings"]["sampling"],
            [*map(kept, each["messages"])],
        )
        for each in databases[f"quartet.{tab}.conversations"]
    ]


def transcripts_in(databases):
    return [TranscriptRecord.model_validate(record) for record in databases["quartet.transcripts"]]


def test_everything_arrives_in_another_browser_and_never_twice(exported, open_tab):
    chat = Talk(open_tab("Chat"))
    expect(chat.root.locator(".saved")).to_contain_text("another address or port")
    assert not import_files(chat, {"all.zip": exported}, f"Imported {EVERYTHING}.")
    expect(chat.saved).to_have_count(3)
    arrived, released = stored_records(chat.page), released_records()
    for tab in ("chat", "vision"):
        assert conversations_in(arrived, tab) == conversations_in(released, tab)
    assert arrived["quartet.recordings"] == released["quartet.recordings"]
    assert transcripts_in(arrived) == transcripts_in(released)

    again = chat.download("Export everything").path().read_bytes()
    assert not import_files(chat, {"a.zip": again, "b.zip": zipped(entries_of(exported))}, "12 were here already.")
    singles = {name: data for name, data in entries_of(exported).items() if name.startswith("chat/")}
    assert not import_files(chat, singles, "3 were here already.")
    assert stored_records(chat.page) == arrived

    chat.page.get_by_role("tab", name="Speech").click()
    speech = Talk(chat.page, "speech")
    expect(speech.saved).to_have_count(2)
    subtitles = b"1\n00:00:01,000 --> 00:00:02,000\nHello.\n"
    assert not import_files(
        speech, {"a.srt": subtitles, "a.txt": subtitles}, "Imported 1 transcript. 1 was here already."
    )


def test_work_that_went_on_here_is_not_overwritten(exported, server, page):
    here = released_records()
    conversation = here["quartet.chat.conversations"][2]
    conversation["messages"][2:] = [conversation["messages"][0] | {"id": "new", "content": "And of Peru?"}]
    conversation |= {"leaf": "new", "title": "Renamed"}
    here["quartet.transcripts"][1]["transcript"]["segments"][0] |= {"text": "Corrected.", "words": []}
    open_with(page, server.url, here)
    outcome = "Imported 1 conversation, 1 transcript and 1 recording. 4 were here already."
    assert not import_files(Talk(page), {"all.zip": exported}, outcome)
    assert not import_files(Talk(page), {"all.zip": exported}, "6 were here already.")
    merged = stored_records(page)
    conversation = merged["quartet.chat.conversations"][2]
    assert (conversation["title"], conversation["leaf"], len(conversation["messages"])) == ("Renamed", "new", 7)
    first_words = {
        each["name"]: each["transcript"]["segments"][0]["text"][:9] for each in merged["quartet.transcripts"]
    }
    assert first_words == {"interview": "Hello Bob", "note": "Corrected", "note (imported)": "The morni"}


def test_whatever_cannot_be_read_is_named_and_the_rest_arrives(exported, open_tab):
    entries = entries_of(exported)
    sung, asked, _ = (name for name in entries if name.startswith("chat/"))
    marked_up = json.loads(entries[asked])
    marked_up["messages"][1]["html"] = "<b id='planted'></b>"
    entries |= {sung: b"{", asked: json.dumps(marked_up), "transcripts/odd.json": "[]", "notes.txt": ""}
    entries = {name: data for name, data in entries.items() if not name.startswith("recordings/")}
    files = {
        "cut.zip": exported[:-100],
        "newer.zip": zipped({"quartet.json": '{"format": "quartet-archive", "version": 2}'}),
        "photos.zip": zipped({"a.jpg": ""}),
        "edited.zip": zipped(entries),
        "flipped.zip": exported.replace(b"OpusHead", b"OpusHeaD"),
        "one chat.json": (STORED / "chat-export.json").read_bytes(),
    }
    chat = Talk(open_tab("Chat"))
    problems = import_files(chat, files, "Imported 5 conversations and 2 transcripts. 5 were here already.")
    expected = [
        "cut.zip: The zip is cut short",
        "newer.zip: It has version 2",
        "photos.zip: The zip was not made by",
        f"edited.zip, {sung}: The conversation is not valid JSON",
        "The recording of note: It is not in the zip",
        "edited.zip, transcripts/odd.json: ",
        "edited.zip, notes.txt: It is no part of an export",
        "The recording of note: It is damaged",
    ]
    assert [problem[: len(start)] for problem, start in zip(problems, expected, strict=True)] == expected
    assert "planted" not in json.dumps(stored_records(chat.page))
