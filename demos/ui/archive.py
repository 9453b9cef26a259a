"""The records in a zip from "Export everything", checked before the page saves them.

assets/js/kit/archive.js writes and reads the zip itself, and docs/saved-work.md describes it.
"""

from typing import Any, Literal, TypeVar

from pydantic import BaseModel, Field, FiniteFloat, ValidationError

from demos.conversations.importing import page_records
from demos.transcripts.records import TranscriptRecord
from engines import BadInput, Limits
from engines.internal import parse_json

Json = dict[str, Any]
M = TypeVar("M", bound=BaseModel)


class RecordingFile(BaseModel):
    """Where a recording is in the zip, and what it was called in the browser."""

    path: str
    name: str
    type: str


class _Conversation(BaseModel):
    id: str = Field(min_length=1)
    updated: FiniteFloat


class _Transcript(TranscriptRecord):
    recording: dict[Literal["original", "copy"], RecordingFile] = Field({})


def archived_conversation(text: str, limits: Limits) -> Json:
    """The `conversation` and its `attachments`, as the page stores them."""
    value = parse_json(text, limits, "The conversation")
    records = page_records(value)
    records["conversation"] |= _checked(_Conversation, value).model_dump()
    return records


def archived_transcript(text: str, limits: Limits) -> Json:
    """The `record` as the page stores it, and the files of its `recording`."""
    entry = _checked(_Transcript, parse_json(text, limits, "The transcript"))
    return {"record": entry.model_dump(exclude={"recording"}), "recording": entry.recording}


def _checked(model: type[M], value: object) -> M:
    try:
        return model.model_validate(value)
    except ValidationError as error:
        fault = error.errors()[0]
        raise BadInput(f"It is not valid at {'.'.join(map(str, fault['loc']))[:100]}: {fault['msg']}.") from None
