"""An exported conversation, as the page takes it."""

from pathlib import Path
from typing import Any

from engines.internal import MEGABYTE, decode_text, parse_json

from demos.conversations.markdown import answer_html
from demos.conversations.saved import read_conversation
from engines import Limits


def imported_conversation(file: Path, limits: Limits) -> dict[str, Any]:
    limits.check("body_mb", file.stat().st_size / MEGABYTE, "The file has {} MB")
    value = parse_json(decode_text(file.read_bytes()), limits, "The conversation")
    conversation = read_conversation(value).model_dump()
    for message in conversation["messages"]:
        if message["role"] == "assistant":
            message["html"] = answer_html(message["content"])  # never the file's own
    return conversation
