"""Files to text, through the reader's worker."""

import os
import signal
from contextlib import closing

import docx
import pytest

from engines import BadInput, Document, Limits, Progress, Quartet, Segment, Settings, TooLarge, Unavailable
from tests.support import wait_for_rest
from tests.support.documents import office_file, pages_of, pdf_of, printed, saved, zip_of

PASSWORD = f"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O <{'1' * 64}> /U <{'2' * 64}> >> /ID [<00> <00>]"


def test_a_pdf_keeps_its_page_numbers(documents, tmp_path):
    path = tmp_path / "misnamed.txt"
    path.write_bytes(b"junk\n" + pdf_of(["Café on\ntwo lines", "", "A long agree-\nment"]))
    document = documents.load(path)
    assert document.name == "misnamed.txt"
    assert pages_of(document) == [("page 1", "Café on\ntwo lines"), ("page 2", ""), ("page 3", "A long agreement")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("text", ["BMW sold more cars in Köln this year than last.", "A PDF begins with %PDF-1.4."])
def test_text_is_not_taken_for_another_kind(documents, text, encoding):
    assert documents.load(f"{text}\r\n".encode(encoding)).text == text


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b" \n", "no text"),
        (pdf_of([""]), "no text"),
        (pdf_of(["Secret"], trailer=PASSWORD), "PDF is encrypted"),
        (pdf_of(["Cut"])[:90], "PDF is truncated"),
        (office_file(docx.Document())[:3000], "Word file is truncated"),
        (b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"), "encrypted"),
        (b"\xd0\xcf\x11\xe0" + bytes(500), "old Office format"),
        (zip_of({"xl/workbook.xml": ""}), "spreadsheet is truncated or damaged"),
        (zip_of({"notes.txt": "Hello"}), "ZIP archive"),
        (zip_of({"Index/Document.iwa": ""}), "Pages, Numbers or Keynote"),
        (bytes(range(256)) * 9, "not a PDF"),
        (saved(printed({(9, 9): "Cut"}))[:400], "image file is truncated"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_gets_its_cause(documents, data, cause):
    with pytest.raises(BadInput, match=cause):
        documents.load(data)


def test_each_limit_is_named():
    limits = Limits(document_mb=1, document_pages=3, document_chars=50, ocr_pages=1, document_seconds=1)
    scan = printed({(9, 9): "Scan"})
    past = [
        ("document_mb", b"a" * 1_000_001),
        ("document_mb", zip_of({"word/document.xml": " " * 2_000_000})),
        ("document_pages", pdf_of(["a"] * 4)),
        ("document_chars", pdf_of(["a" * 30] * 2)),
        ("document_chars", b"a" * 51),
        ("ocr_pages", saved(scan, "PDF", save_all=True, append_images=[scan])),
        ("ocr_pages", saved(scan, "TIFF", save_all=True, append_images=[scan])),
        ("ocr_pages", saved(printed({}, (500, 4000)))),
        ("document_seconds", saved(printed({(9, y): "word " * 60 for y in range(0, 1400, 14)}, (1400, 1400), 10))),
    ]
    with closing(Quartet(Settings(chat=(), vision=None, speech=None, limits=limits))) as quartet:
        for limit, data in past:
            with pytest.raises(TooLarge, match=limit):
                quartet.documents.load(data)


def test_a_file_is_read_once_whatever_its_name(documents):
    data = pdf_of(["Once"])
    assert any(isinstance(event, Progress) for event in list(documents.read(data, name="a.pdf")))
    [again] = documents.read(data, name="b\n.pdf")
    assert (again.name, again.text) == ("b .pdf", "Once")


def long_scan():
    return saved(printed({(9, y): f"Line {y} of a long screenshot" for y in range(0, 6000, 30)}, (640, 6000)))


def test_stop_ends_the_work_and_others_need_not_wait(documents, quartet):
    with documents.read(long_scan()) as slow:
        slow.take()
        assert documents.load(b"Quick").text == "Quick"
        assert not slow.ended
    wait_for_rest(quartet.pool.reader.pid)


def test_the_reader_comes_back_after_a_hang(documents, quartet):
    stream = documents.read(long_scan())
    while Progress("Finding the text") not in stream.take():
        pass
    os.kill(quartet.pool.reader.pid, signal.SIGALRM)
    with pytest.raises(Unavailable, match="crashed or hung"):
        stream.result(Document)
    assert isinstance(documents.load(b"After"), Document)


def test_a_transcript_has_times_for_page_numbers(documents):
    segments = [Segment(2.5, 9, "Hello."), Segment(50, 70, "Welcome."), Segment(3725, 3730, "Goodbye.")]
    assert pages_of(documents.from_transcript(segments)) == [("0:02", "Hello. Welcome."), ("1:02:05", "Goodbye.")]
