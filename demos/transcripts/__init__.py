"""Transcripts as files: the formats of the page's downloads, the API and the `transcribe` command."""

from demos.transcripts.reading import from_json, parse_file
from demos.transcripts.writing import (
    EXTENSIONS,
    MEDIA_TYPES,
    check_format,
    diarized_segment,
    notice_fields,
    render,
)

__all__ = [
    "EXTENSIONS",
    "MEDIA_TYPES",
    "check_format",
    "diarized_segment",
    "from_json",
    "notice_fields",
    "parse_file",
    "render",
]
