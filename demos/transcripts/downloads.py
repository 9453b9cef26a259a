"""The files that the page opens and saves."""

import base64
import io
import re
import zipfile
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel
from typing_extensions import TypedDict

from demos.transcripts.reading import from_json, parse_file
from demos.transcripts.records import SavedNotice, SavedSegment, SavedTranscript, Text
from demos.transcripts.writing import EXTENSIONS, language_fields, render, timed_text
from engines import Limits, Notice, Segment, Transcript
from engines.internal import DAMAGED, MEGABYTE, UNCLEAR, with_inaudible

UNFINISHED = Notice("The transcript stops before the end of the recording.")
MAX_NAME_CHARS = 120
_NOT_IN_FILE_NAMES = re.compile(r'[\x00-\x1f<>:"/\\|?*\ud800-\udfff]')

DownloadFormat = Literal["txt", "timed.txt", "srt", "vtt", "json"]


class NamedTranscript(BaseModel):
    name: Text
    transcript: dict[str, Any]  # checked where it is written, since that takes a while


class Download(TypedDict):
    name: str
    base64: str


def for_page(transcript: Transcript, *, translated: bool) -> SavedTranscript:
    return SavedTranscript.model_construct(
        segments=[SavedSegment.of(segment) for segment in transcript.segments],
        duration=transcript.finished.duration if transcript.finished else None,
        notices=[SavedNotice(**asdict(notice)) for notice in transcript.notices],
        **language_fields(transcript, translated=translated),
    )


def with_inaudible_lines(transcript: Transcript) -> Transcript:
    """Lost speech as lines, which can be corrected. A notice of damage loses its times, or it would be a cue too."""
    kept = [notice for notice in transcript.notices if notice.text != UNCLEAR]
    notices = [Notice(str(notice)) if notice.text == DAMAGED else notice for notice in kept]
    return replace(transcript, segments=with_inaudible(transcript.segments, transcript.notices), notices=notices)


def open_file(path: Path, limits: Limits) -> SavedTranscript:
    limits.check("document_mb", path.stat().st_size / MEGABYTE, "The file has {} MB")
    transcript, translated = parse_file(path.read_bytes(), limits)
    return for_page(with_inaudible_lines(transcript), translated=translated)


def segments_of(saved: dict[str, Any]) -> list[Segment]:
    transcript, _ = from_json(saved)
    return transcript.segments


def write_file(file: NamedTranscript, format: DownloadFormat) -> Download:
    stem, text = _written(file, format)
    return _download(f"{stem}.{_extension(format)}", text.encode())


def write_zip(files: list[NamedTranscript], format: DownloadFormat) -> Download:
    written = [_written(file, format) for file in files]
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for stem, (_, text) in zip(file_stems([stem for stem, _ in written]), written, strict=True):
            archive.writestr(f"{stem}.{_extension(format)}", text)
    return _download("Transcripts.zip", buffer.getvalue())


def file_stems(names: list[str]) -> list[str]:
    """Each name with a number if it is taken, on a disk that ignores case too."""
    stems = []
    copies: dict[str, int] = {}  # by stem in lower case: the last number given to a copy of it
    for name in names:
        stem = name
        while stem.casefold() in copies:
            copies[name.casefold()] += 1
            stem = f"{name} ({copies[name.casefold()]})"
        copies[stem.casefold()] = 1
        stems.append(stem)
    return stems


def _written(file: NamedTranscript, format: DownloadFormat) -> tuple[str, str]:
    """A file's name without its extension, as any system takes it, and its text."""
    transcript, translated = from_json(file.transcript)
    stem = _NOT_IN_FILE_NAMES.sub("_", file.name)[:MAX_NAME_CHARS].strip(". ") or "Untitled"
    for applies, mark in ((translated, " (English)"), (UNFINISHED in transcript.notices, " (partial)")):
        if applies and mark not in stem:
            stem += mark
    if format == "timed.txt":
        return stem, timed_text(transcript)
    if format == "vtt":  # the page shows the notices, so the subtitles need not carry them
        transcript = replace(with_inaudible_lines(transcript), notices=[])
    return stem, render(transcript, EXTENSIONS[format], translated=translated)


def _extension(format: DownloadFormat) -> str:
    return format.removeprefix("timed.")


def _download(name: str, content: bytes) -> Download:
    return {"name": name, "base64": base64.b64encode(content).decode()}
