"""Web pages, EPUB books and e-mail."""

from contextlib import closing
from email.message import EmailMessage

import pytest

from engines import BadInput, Limits, Quartet, Settings, TooLarge
from tests.support.documents import members_of, opendocument, pages_of, pdf_of, zip_of

STYLE = "<style>.old { text-decoration: line-through } @media print { .a {} .menu { display: none } }</style>"


@pytest.mark.parametrize(
    ("body", "shown"),
    [
        ("<script>var a = 1</script><div>One</div><div class=menu>T<b>w</b>o<br>&euro;3", "One\nTwo\n€3"),
        ("10<sup>6</sup> H<sub>2</sub>O 50 <font face=Symbol>m</font>g", "10⁶ H₂O 50 μg"),
        ("<math><mfrac><mn>1</mn><mn>2</mn></mfrac></math>", "(1)/(2)"),
        ("Now <del>9</del><span class=old>8</span><i hidden>7</i><i style='display: none'>6</i>5", "Now 5"),
        ("<ol start=7><li>Rent<li><p>Pets</ol><ol type=a><li value=3>Cats</ol>", "7. Rent\n8. Pets\nc. Cats"),
        ("<input type=checkbox checked>Tent <input value=3><select><option>A<option selected>B</select>", "☒ Tent 3 B"),
        ("<pre>if a:\n    b</pre>", "if a:\n    b"),
        (
            "<table><tr><th colspan=2>Tea<th>€<tr><td rowspan=2>Hot<td><td>2<tr><td>big<td>3</table>",
            "Tea | | €\nHot | | 2\nHot | big | 3",
        ),
        ("<table><tr><td>Menu<td><table><tr><td>Tea<td>2</table></table>", "Menu\nTea | 2"),
        ("In</body></html>side" + "<div>" * 400 + "Deep", "Inside\nDeep"),
    ],
)
def test_a_web_page_is_read_as_a_browser_shows_it(documents, body, shown):
    assert documents.load(f"<!-- saved -->\n<!DOCTYPE html><html>{STYLE}<body>{body}".encode()).text == shown


def test_a_web_page_is_cited_by_its_headings(documents):
    document = documents.load(b"<h1>Ferry</h1><p>At 7.</p><h2>Map</h2><img src=a.png alt='The pier'>")
    assert pages_of(document) == [("Ferry", "Ferry\nAt 7."), ("Map", "Map\n[Picture: The pier]")]
    assert document.notice == "Pictures were not read: Map."


@pytest.mark.parametrize("text", ["<p align=center>Logo</p>\n\n# Title\n\n    code", "From: Ann\nTo: Bo\n\nA=3D"])
def test_typed_text_stays_as_it_is(documents, text):
    assert pages_of(documents.load(text.encode())) == [("", text)]


@pytest.mark.parametrize("name", ["photo.jpg", "Report.PDF"])
def test_an_error_page_is_not_taken_for_the_file_that_was_wanted(documents, name):
    with pytest.raises(BadInput, match="failed download"):
        documents.load(b"\n<html><h1>404 Not Found</h1></html>", name=name)


def book(**more):
    items = "".join(f'<item id="{name}" href="{name}%201.xhtml"/>' for name in "abc")
    spine = "".join(f'<itemref idref="{name}"/>' for name in "bac")
    members = {
        "mimetype": "application/epub+zip",
        "META-INF/container.xml": '<container><rootfile full-path="text/book.opf"/></container>',
        "text/book.opf": f"<package><manifest>{items}</manifest><spine>{spine}</spine></package>",
        "text/a 1.xhtml": '<html><head><title/></head><body><h1>Storm</h1>10<span class="up">6</span></body></html>',
        "text/b 1.xhtml": "<html><body><p>For Zoë</p></body></html>",
        "text/style.css": "span.up { vertical-align: super }",
    }
    return zip_of(members | more)


def test_a_book_is_read_in_the_order_of_its_spine(documents):
    document = documents.load(book())
    assert pages_of(document) == [("section 1", "For Zoë"), ("Storm", "Storm\n10⁶")]
    assert document.notice == "Damaged, and left out: section 3."
    with pytest.raises(BadInput, match="DRM"):
        documents.load(book(**{"META-INF/encryption.xml": '<e><CipherReference URI="text/a%201.xhtml"/></e>'}))


def mail(text="See these.", attachments=(), **options):
    message = EmailMessage()
    message["Subject"] = "Café"
    message.set_content(text, **options)
    for name, data in attachments:
        message.add_attachment(data, "application", "octet-stream", filename=name)
    return message


@pytest.mark.parametrize(
    ("encoding", "charset"), [("base64", "utf-8"), ("quoted-printable", "latin-1"), ("8bit", "utf-8")]
)
def test_a_message_is_decoded(documents, encoding, charset):
    document = documents.load(mail("Zoë opens at 9.", cte=encoding, charset=charset).as_bytes())
    assert pages_of(document) == [("message", "Subject: Café\n\nZoë opens at 9.")]


def test_a_message_in_two_forms_is_read_once(documents):
    message = mail("Open this in a browser.")
    message.add_alternative("<table><tr><td>Tea<td><td>2</table>", subtype="html")
    assert documents.load(message.as_bytes()).text == "Subject: Café\n\nTea | | 2"


def test_attachments_are_read_or_named(documents):
    message = mail(attachments=[("bill.pdf", pdf_of(["Pay 20"])), ("all.zip", zip_of({"a": "b"}))])
    message.add_attachment(mail("Earlier.", [("a.txt", b"Deep")]))
    document = documents.load(message.as_bytes())
    assert pages_of(document) == [
        ("message", "Subject: Café\n\nSee these."),
        ("bill.pdf, page 1", "Pay 20"),
        ("attachment 3, message", "Subject: Café\n\nEarlier."),
        ("attachment 3, a.txt", "Deep"),
    ]
    assert document.notice.startswith("all.zip was not read. The file is a ZIP archive.")
    assert "cut short" in documents.load(message.as_bytes()[:-90]).notice


def test_each_message_of_a_mailbox_is_read(documents):
    box = b"".join(b"From a@example.com Mon Jan  6 10:00:00 2031\n" + mail(text).as_bytes() for text in ("One", "Two"))
    assert [page.text.split()[-1] for page in documents.load(box).pages] == ["One", "Two"]


def test_attachments_share_the_limits():
    swollen = zip_of(members_of(opendocument("text", "<text:p>a</text:p>")) | {"padding.xml": " " * 600_000})
    limits = Limits(document_mb=1, document_chars=100)
    with closing(Quartet(Settings(chat=(), vision=None, speech=None, limits=limits))) as quartet:
        for limit, data in (("document_mb", swollen), ("document_chars", b"a" * 60)):
            assert quartet.documents.load(mail(attachments=[("a", data)]).as_bytes()).notice == ""
            with pytest.raises(TooLarge, match=limit):
                quartet.documents.load(mail(attachments=[("a", data), ("b", data)]).as_bytes())
