"""The actions that take an upload: reading an attachment, importing a conversation, and dictation."""

import asyncio
import base64
import io
from dataclasses import asdict
from pathlib import Path
from typing import Any

from PIL import Image

from demos.ui.conversation.calls import Call, Frame, Frames, progress_frame
from demos.ui.conversation.markdown import answer_html
from demos.ui.conversation.saved import Attachment, Box, SavedPage, read_conversation
from engines import (
    MEGABYTE,
    BadInput,
    Document,
    Limits,
    Page,
    Picture,
    Progress,
    Quartet,
    Segment,
    Stream,
    decode_text,
    parse_json,
)

JPEG_URL = "data:image/jpeg;base64,"


async def read(call: Call) -> Frames:
    """Turn a file into an attachment, for the browser to keep."""
    file = _example_file(call) or call.upload
    name = str(call.arguments.get("name") or "Unnamed file")
    stream = await asyncio.to_thread(call.quartet.documents.read, file, name=name, visitor=call.run.visitor)
    async for events in call.run.follow(stream):
        latest = events[-1]
        if isinstance(latest, Document):
            attachment = await asyncio.to_thread(_attachment, call.quartet, latest, file)
            yield {"attachment": attachment.model_dump()}
        else:
            yield progress_frame(latest)


async def prepare(call: Call) -> Frames:
    """Encode a picture, or index a document, while the visitor is still typing."""
    part = await asyncio.to_thread(as_part, call.quartet, Attachment.parse(call.arguments))
    async for events in call.run.follow(await asyncio.to_thread(_preparing, call, part)):
        if isinstance(events[-1], Progress):
            yield progress_frame(events[-1])


async def import_conversation(call: Call) -> Frames:
    yield {"conversation": await asyncio.to_thread(_imported, call.upload, call.quartet.settings.limits)}


async def dictate(call: Call) -> Frames:
    stream = await asyncio.to_thread(call.quartet.speech.transcribe, call.upload, visitor=call.run.visitor)
    heard = []
    async for events in call.run.follow(stream):
        heard += [event.text.strip() for event in events if isinstance(event, Segment)]
    yield {"text": " ".join(heard)}


def as_part(quartet: Quartet, attachment: Attachment) -> Picture | Document:
    """The browser sends a picture's pixels if the model is to look at it, and otherwise only its text."""
    if not attachment.picture:
        pages = tuple(Page(page.label, page.text) for page in attachment.pages)
        return Document(attachment.name, pages, notice=attachment.notice)
    try:
        return quartet.vision.load(base64.b64decode(attachment.picture.removeprefix(JPEG_URL)), attachment.detail)
    except (BadInput, ValueError) as error:
        raise BadInput(f"{attachment.name}: {error}") from None


def picture_url(picture: Picture, max_edge: int | None = None) -> str:
    """What the model sees, in a format that every browser shows; HEIC and TIFF are not."""
    image = Image.fromarray(picture.pixels)
    if max_edge:
        image.thumbnail((max_edge, max_edge))
    jpeg = io.BytesIO()
    image.save(jpeg, "JPEG", quality=90)
    return _jpeg_url(jpeg.getvalue())


def _preparing(call: Call, part: Picture | Document) -> Stream[Any]:
    if isinstance(part, Picture):
        return call.quartet.vision.prepare([part], visitor=call.run.visitor)
    return call.quartet.documents.prepare(part, visitor=call.run.visitor)


def _example_file(call: Call) -> Path | None:
    """The browser names an example by its place in the list, and never by a path."""
    index = call.arguments.get("example")
    if isinstance(index, int) and 0 <= index < len(call.tab.examples):
        return call.tab.examples[index].picture
    return None


def _attachment(quartet: Quartet, document: Document, file: Path) -> Attachment:
    attachment = Attachment(
        name=document.name,
        pages=[_saved_page(page) for page in document.pages],
        notice=document.notice,
        mostly_text=document.mostly_text,
    )
    try:
        picture = quartet.vision.load(file)
    except BadInput:  # it was read, so it is some other kind of document
        return attachment
    attachment.picture = picture_url(picture)
    attachment.detail = picture.detail
    if not document.text:
        attachment.notice = ""  # that none was found, which is no fault in a photograph
    return attachment


def _saved_page(page: Page) -> SavedPage:
    boxes = [Box(**asdict(box)) for box in page.boxes]
    return SavedPage(label=page.label, text=page.text, boxes=boxes, image=_jpeg_url(page.image) if boxes else "")


def _jpeg_url(jpeg: bytes) -> str:
    return JPEG_URL + base64.b64encode(jpeg).decode()


def _imported(file: Path, limits: Limits) -> Frame:
    limits.check("body_mb", file.stat().st_size / MEGABYTE, "The file has {} MB")
    value = parse_json(decode_text(file.read_bytes()), limits, "The conversation")
    conversation = read_conversation(value).model_dump()
    for message in conversation["messages"]:
        if message["role"] == "assistant":
            message["html"] = answer_html(message["content"])  # never the file's own
    return conversation
