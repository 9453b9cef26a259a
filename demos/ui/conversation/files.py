"""The actions that take an upload: reading an attachment, importing a conversation, and dictation."""

import asyncio
import base64
import io
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from PIL import Image

from demos.conversations.importing import import_file
from demos.conversations.saved import Attachment, SavedBox, SavedPage
from demos.ui.conversation.calls import Call, Frames, progress_frame
from demos.web.async_stream import gather, result_of
from demos.web.base64_data import from_data_url
from demos.web.large_work import work_on
from engines import (
    BadInput,
    Document,
    Page,
    Picture,
    Progress,
    Segment,
    Stream,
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
            attachment = await asyncio.to_thread(_attachment, latest, await _as_picture(call, file))
            yield {"attachment": attachment.model_dump()}
        else:
            yield progress_frame(latest)


async def prepare(call: Call) -> Frames:
    """Encode a picture, or index a document, while the visitor is still typing."""
    [part] = await as_parts(call, [await asyncio.to_thread(Attachment.parse, call.arguments)])
    async for events in call.run.follow(await asyncio.to_thread(_preparing, call, part)):
        if isinstance(events[-1], Progress):
            yield progress_frame(events[-1])


async def import_conversation(call: Call) -> Frames:
    task = partial(import_file, call.upload, call.quartet.settings.limits)
    records = await result_of(call.quartet.pool.media.submit(task, call.run.visitor), dict)
    yield {"conversation": records["conversation"] | {"attachments": records["attachments"]}}


async def dictate(call: Call) -> Frames:
    stream = await asyncio.to_thread(call.quartet.speech.transcribe, call.upload, visitor=call.run.visitor)
    heard = []
    async for events in call.run.follow(stream):
        heard += [event.text.strip() for event in events if isinstance(event, Segment)]
    yield {"text": " ".join(heard)}


async def as_parts(call: Call, attachments: Sequence[Attachment]) -> list[Picture | Document]:
    """The browser sends a picture's pixels if the model is to look at it, and otherwise only its text."""
    pictures = iter(await _pictures(call, [attachment for attachment in attachments if attachment.picture]))
    return [next(pictures) if attachment.picture else _document(attachment) for attachment in attachments]


async def _pictures(call: Call, attachments: Sequence[Attachment]) -> list[Picture]:
    if not attachments:
        return []
    size = sum(len(attachment.picture) for attachment in attachments)
    try:
        images = await work_on(size, lambda: [(from_data_url(each.picture, "it"), each.detail) for each in attachments])
        return await gather(call.quartet.vision.read(images, visitor=call.run.visitor))
    except BadInput as error:
        raise BadInput(f"{' or '.join(attachment.name for attachment in attachments)}: {error}") from None


def _document(attachment: Attachment) -> Document:
    pages = tuple(Page(page.label, page.text) for page in attachment.pages)
    return Document(attachment.name, pages, notice=attachment.notice)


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


async def _as_picture(call: Call, file: Path) -> Picture | None:
    try:
        return await result_of(call.quartet.vision.read([(file, "auto")], visitor=call.run.visitor), Picture)
    except BadInput:  # it was read, so it is some other kind of document
        return None


def _attachment(document: Document, picture: Picture | None) -> Attachment:
    attachment = Attachment(
        name=document.name,
        pages=[_saved_page(page) for page in document.pages],
        notice=document.notice,
        mostly_text=document.mostly_text,
    )
    if picture is None:
        return attachment
    attachment.picture = picture_url(picture)
    attachment.detail = picture.detail
    if not document.text:
        attachment.notice = ""  # that none was found, which is no fault in a photograph
    return attachment


def _saved_page(page: Page) -> SavedPage:
    boxes = [SavedBox(**asdict(box)) for box in page.boxes]
    return SavedPage(label=page.label, text=page.text, boxes=boxes, image=_jpeg_url(page.image) if boxes else "")


def _jpeg_url(jpeg: bytes) -> str:
    return JPEG_URL + base64.b64encode(jpeg).decode()
