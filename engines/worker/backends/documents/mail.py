"""E-mail, as MIME or as Outlook saves it: the message, and then each attachment by its name."""

import email
import email.policy
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from email.message import EmailMessage
from typing import cast

import oxmsg

from engines.media.text import decode_text
from engines.types.documents import Document, Page
from engines.types.errors import BadInput, TooLarge
from engines.worker.backends.documents.notation import one_line
from engines.worker.backends.documents.omissions import MAX_LABEL_CHARS, noting
from engines.worker.backends.documents.steps import READING, ReadInner, Steps
from engines.worker.backends.documents.web import read_html

Attachment = tuple[str, bytes]  # its name and its content

SHOWN_HEADERS = ("From", "To", "Cc", "Bcc", "Date", "Subject")
HEADER_BLOCK = re.compile(rb"(?:From [^\n]*\n)?(?:[!-9;-~]+:[^\n]*\n(?:[ \t][^\n]*\n)*+)++\r?\n")
# A memo that was typed with "From:" and "To:" has none of these, and is plain text already.
MACHINE_HEADER = re.compile(rb"(?im)^(?:mime-version|message-id|received|content-type):")
NEXT_MESSAGE = re.compile(rb"(?m)^(?=From \S+ .*\d{4}\r?\n[!-9;-~]+:)")  # in a mailbox
SIGNATURES = ("application/pkcs7-signature", "application/x-pkcs7-signature", "application/pgp-signature")
BYTE_ORDER_MARK = b"\xef\xbb\xbf"


def is_mail(data: bytes) -> bool:
    headers = HEADER_BLOCK.match(data[:200_000].removeprefix(BYTE_ORDER_MARK))
    return bool(headers and MACHINE_HEADER.search(headers[0]))


def read_mail(data: bytes, read_inner: ReadInner) -> Steps[Document]:
    data = data.removeprefix(BYTE_ORDER_MARK)
    messages = list(filter(None, NEXT_MESSAGE.split(data))) if data.startswith(b"From ") else [data]
    if len(messages) > 1:
        numbered = ((f"message {number}", message) for number, message in enumerate(messages, 1))
        return (yield from with_attachments(Document("", ()), numbered, read_inner))
    yield READING
    message = email.message_from_bytes(data, policy=email.policy.default)
    texts = [_header_lines({name: message.get(name) for name in SHOWN_HEADERS})]
    notices = []
    attachments: list[Attachment] = []
    for part in _parts(message):
        yield READING
        if part.get_filename() or part.get_content_type() not in ("text/plain", "text/html"):
            attachments.append((part.get_filename() or f"attachment {len(attachments) + 1}", _content(part)))
        elif part.get_content_subtype() == "html":
            body = yield from read_html(_text(part))
            texts.append(body.text)
            notices.append(body.notice)
        else:
            texts.append(_text(part))
    if any(part.defects for part in message.walk() if part.get_content_maintype() == "multipart"):
        notices.append("The message is cut short or damaged, so a part of it may be missing.")
    return (yield from with_attachments(_message(texts, notices), attachments, read_inner))


def read_outlook(data: bytes, read_inner: ReadInner) -> Steps[Document]:
    yield READING
    message = oxmsg.Message.load(data)
    sent = {name.title(): value for name, value in message.message_headers.items()}
    headers = {
        "From": message.sender,
        "To": sent.get("To") or ", ".join(f"{each.name} <{each.email_address}>" for each in message.recipients),
        "Cc": sent.get("Cc"),
        "Date": sent.get("Date") or message.sent_date,
        "Subject": message.subject,
    }
    decoded = {
        name: email.policy.default.header_factory("Subject", one_line(str(value or "")))
        for name, value in headers.items()
    }
    if html := message.html_body:
        body = yield from read_html(html)
    else:
        notice = "The message has no text or HTML body." if message.body is None else ""
        body = Document("", (Page("", message.body or ""),), notice)
    attachments = [
        (each.file_name or f"attachment {number}", each.file_bytes or b"")
        for number, each in enumerate(message.attachments, 1)
    ]
    document = _message([_header_lines(decoded), body.text], [body.notice])
    return (yield from with_attachments(document, attachments, read_inner))


def with_attachments(document: Document, attachments: Iterable[Attachment], read_inner: ReadInner) -> Steps[Document]:
    """One that cannot be read is named in the notice, and the rest is still given."""
    pages = list(document.pages)
    notices = []
    for full_name, data in attachments:
        yield READING
        name = _clean(one_line(full_name))[-MAX_LABEL_CHARS:]
        try:
            inner = yield from read_inner(data)
        except TooLarge:
            raise
        except BadInput as error:
            notices.append(f"{name} was not read. {error}")
            continue
        pages += (replace(page, label=f"{name}, {page.label}" if page.label else name) for page in inner.pages)
        notices.append(inner.notice and f"In {name}: {inner.notice}")
    return noting(replace(document, pages=tuple(pages)), *notices)


def _message(texts: list[str], notices: list[str]) -> Document:
    text = "\n\n".join(filter(None, (text.replace("\r\n", "\n").strip() for text in texts)))
    return noting(Document("", (Page("message", _clean(text)),)), *notices)


def _header_lines(headers: dict[str, object]) -> str:
    return "\n".join(f"{name}: {value}" for name, value in headers.items() if value)


def _parts(part: EmailMessage) -> Iterator[EmailMessage]:
    """The texts and attachments that a mail program shows."""
    if part.get_content_maintype() != "multipart" or not part.is_multipart():
        if part.get_content_type() not in SIGNATURES:
            yield part
        return
    children = cast("list[EmailMessage]", part.get_payload())
    if part.get_content_subtype() == "alternative":  # the same text, from its plainest form to its richest
        bodies = [
            child for child in children if child.is_multipart() or child.get_content_subtype() in ("plain", "html")
        ]
        children = [child for child in children if child not in bodies[:-1]]
    elif part.get_content_subtype() == "related":  # a page, and the pictures and styles that it uses
        children = children[:1] + [child for child in children[1:] if child.is_attachment()]
    for child in children:
        yield from _parts(child)


def _content(part: EmailMessage) -> bytes:
    if part.is_multipart():  # a forwarded message
        return b"".join(inner.as_bytes() for inner in cast("list[EmailMessage]", part.get_payload()))
    return cast("bytes", part.get_payload(decode=True))


def _text(part: EmailMessage) -> str:
    """In the charset that the part names, unless it names none, or the wrong one."""
    data = _content(part)
    with suppress(ValueError, LookupError):
        charset = part.get_content_charset("ascii")
        return data.decode("cp1252" if charset == "iso-8859-1" else charset)  # as browsers do
    return decode_text(data)


def _clean(text: str) -> str:
    """Python keeps a header's raw bytes as surrogates. They are nearly always UTF-8."""
    return re.sub(
        "[\udc80-\udcff]+", lambda raw: raw[0].encode(errors="surrogateescape").decode(errors="replace"), text
    )
