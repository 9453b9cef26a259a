"""The actions that take a file: reading an attachment, importing a conversation, and dictation."""

import asyncio
import base64
import io
from collections.abc import AsyncIterator, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from PIL import Image
from pydantic import Field

from demos.conversations.importing import import_file
from demos.conversations.saved import Attachment, SavedBox, SavedPage
from demos.ui.actions import Upload
from demos.ui.conversation.subject import Question, route_of
from demos.ui.conversation.tab import ConversationTab
from demos.ui.runs import Run
from demos.web.async_stream import result_of
from demos.web.base64_data import from_data_url
from demos.web.work import work_on
from engines import BadInput, Document, Page, Picture, Progress, Quartet, Segment, Stream
from engines.internal import NO_TEXT, Detail

JPEG_URL = "data:image/jpeg;base64,"

PageNumber = Annotated[int, Field(ge=1, lt=2**31)]  # as PDFium can count


async def read(quartet: Quartet, name: str, file: Upload, run: Run) -> AsyncIterator[Progress | Attachment]:
    """Turn a file into an attachment, for the browser to keep."""
    stream = await asyncio.to_thread(quartet.documents.read, file, name=name or "Unnamed file", visitor=run.visitor)
    async for events in run.follow(stream):
        latest = events[-1]
        if isinstance(latest, Document):
            yield await asyncio.to_thread(_attachment, latest, await _picture_in(quartet, file, run))
        else:
            yield latest


async def read_example(
    quartet: Quartet, tab: ConversationTab, index: int, run: Run
) -> AsyncIterator[Progress | Attachment]:
    """The browser names an example by its place in the list, and never by a path."""
    file = tab.examples[index].file if 0 <= index < len(tab.examples) else None
    if not file:
        raise BadInput("The server no longer has this example. Reload the page.")
    async for frame in read(quartet, file.name, str(file), run):
        yield frame


async def prepare(quartet: Quartet, tab: ConversationTab, question: Question, run: Run) -> AsyncIterator[Progress]:
    """Encode the pictures of a question that is still being typed, and index its documents."""
    route = await asyncio.to_thread(route_of, quartet, tab, question, run.visitor)
    for attachment in question.attachments:
        stream: Stream[Any]
        if not attachment.is_picture:
            stream = await asyncio.to_thread(quartet.documents.prepare, attachment.document, visitor=run.visitor)
        elif route.model.spec.role == "vision":
            pictures = await as_pictures(quartet, [attachment], [question.detail_of(attachment)], run)
            stream = await asyncio.to_thread(quartet.vision.prepare, pictures, visitor=run.visitor)
        else:
            continue
        async for progress in _progress_of(stream, run):
            yield progress


async def _progress_of(stream: Stream[Any], run: Run) -> AsyncIterator[Progress]:
    async for events in run.follow(stream):
        if isinstance(events[-1], Progress):
            yield events[-1]


async def render_page(quartet: Quartet, file: Upload, number: PageNumber, visitor: str) -> SavedPage:
    """A page of a PDF that the browser has kept, with a box for each word."""
    stream = await asyncio.to_thread(quartet.documents.render_page, file, number, visitor=visitor)
    return _saved_page(await result_of(stream, Page))


async def import_conversation(quartet: Quartet, file: Upload, visitor: str) -> dict[str, Any]:
    task = partial(import_file, Path(file), quartet.settings.limits)
    return await result_of(quartet.pool.media.submit(task, visitor), dict)


async def dictate(quartet: Quartet, file: Upload, run: Run) -> str:
    events = await run.results(await asyncio.to_thread(quartet.speech.transcribe, file, visitor=run.visitor))
    if heard := " ".join(event.text.strip() for event in events if isinstance(event, Segment)):
        return heard
    raise BadInput("No speech was heard.")


async def as_pictures(
    quartet: Quartet, attachments: Sequence[Attachment], details: Sequence[Detail], run: Run
) -> list[Picture]:
    if not attachments:
        return []
    size = sum(len(attachment.picture) for attachment in attachments)
    try:
        files = await work_on(size, lambda: [from_data_url(attachment.picture, "it") for attachment in attachments])
        return await run.results(quartet.vision.read(list(zip(files, details, strict=True)), visitor=run.visitor))
    except BadInput as error:
        raise BadInput(f"{' or '.join(attachment.name for attachment in attachments)}: {error}") from None


def picture_url(picture: Picture, max_edge: int | None = None) -> str:
    """What the model sees, in a format that every browser shows; HEIC and TIFF are not."""
    image = Image.fromarray(picture.pixels)
    if max_edge:
        image.thumbnail((max_edge, max_edge))
    jpeg = io.BytesIO()
    image.save(jpeg, "JPEG", quality=90)
    return _jpeg_url(jpeg.getvalue())


async def _picture_in(quartet: Quartet, file: str, run: Run) -> Picture | None:
    try:
        return await result_of(quartet.vision.read([(file, "auto")], visitor=run.visitor), Picture)
    except BadInput:  # it was read, so it is some other kind of document
        return None


def _attachment(document: Document, picture: Picture | None) -> Attachment:
    attachment = Attachment(
        name=document.name,
        pages=[_saved_page(page if page.boxes else replace(page, image=b"")) for page in document.pages],
        notice=document.notice,
        mostly_text=document.mostly_text,
    )
    if picture is None:
        return attachment
    attachment.picture = picture_url(picture)
    attachment.detail = picture.detail
    if document.notice == NO_TEXT:
        attachment.notice = ""  # which is no fault in a photograph
    return attachment


def _saved_page(page: Page) -> SavedPage:
    boxes = [SavedBox(**asdict(box)) for box in page.boxes]
    return SavedPage(label=page.label, text=page.text, boxes=boxes, image=_jpeg_url(page.image) if page.image else "")


def _jpeg_url(jpeg: bytes) -> str:
    return JPEG_URL + base64.b64encode(jpeg).decode()
