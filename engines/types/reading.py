"""What the reader of documents is asked."""

from dataclasses import dataclass

from engines.types.capabilities import Capability
from engines.types.documents import Document
from engines.types.events import Progress
from engines.types.requests import Request


@dataclass(frozen=True)
class ReadDocument(Request[Progress | Document]):
    """Turn a file into text. Its kind is told by its content, so the answer has no name."""

    data: bytes

    def needs(self) -> set[Capability]:
        return set()
