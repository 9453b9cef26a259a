"""An exported conversation, as the records that the page stores."""

import hashlib
from pathlib import Path
from typing import Any

from demos.conversations.markdown import answer_html
from demos.conversations.saved import Attachment, SavedMessage, read_conversation
from engines import Limits
from engines.internal import MEGABYTE, parse_json

Json = dict[str, Any]


def import_file(file: Path, limits: Limits) -> Json:
    limits.check("body_mb", file.stat().st_size / MEGABYTE, "The file has {} MB")
    return page_records(parse_json(file.read_bytes(), limits, "The conversation"))


def page_records(value: object) -> Json:
    """The `conversation`, which still needs an id and a time, and its `attachments`."""
    conversation = read_conversation(value)
    stored_ids = {attachment.id: _stored_id(attachment) for attachment in conversation.attachments}
    messages = [_message_record(message, stored_ids) for message in conversation.messages]
    return {
        "conversation": conversation.model_dump(exclude={"messages", "attachments"}) | {"messages": messages},
        "attachments": [each.model_dump() | {"id": stored_ids[each.id]} for each in conversation.attachments],
    }


def _stored_id(attachment: Attachment) -> str:
    """Made from the content, since two files may use one id for different attachments."""
    return hashlib.sha256(attachment.model_dump_json(exclude={"id"}).encode()).hexdigest()[:32]


def _message_record(message: SavedMessage, stored_ids: dict[str, str]) -> Json:
    record = message.model_dump()
    record["attachments"] = [stored_ids[each] for each in message.attachments]
    record["given"] = [stored_ids[each] for each in message.given if each in stored_ids]
    if message.role == "assistant" and not message.verbatim:
        record["html"] = answer_html(message.content)  # never the file's own
    return record
